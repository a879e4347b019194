//! Holds the outcome of a compile by fatcc to clang's.
//!
//! Clang prints each pass's diagnostics in turn, and fatcc merges them. So fatcc must show each
//! diagnostic as often as the pass that has it most, in the very words of some pass, and in the
//! order of some pass.

use super::case::PRECOMPILED;

#[derive(Clone)]
pub struct Outcome {
    pub status: Option<i32>,
    pub object: Option<Vec<u8>>,
    pub stderr: String,
}

pub struct Difference {
    pub kind: &'static str,
    pub detail: String,
}

/// One diagnostic, with its source lines and its notes.
#[derive(Default, PartialEq)]
struct Diagnostic {
    /// With its include stacks.
    text: String,
    /// Without them. Clang leaves out a stack that it has just shown, so passes may differ in that.
    gist: String,
}

/// `None` if fatcc did as clang did.
pub fn difference(fatcc: &Outcome, clang: &Outcome) -> Option<Difference> {
    let found = |kind, detail| Some(Difference { kind, detail });
    if fatcc.status != clang.status {
        return found("status", format!("{:?} against clang's {:?}", fatcc.status, clang.status));
    }
    if fatcc.object != clang.object {
        let [ours, theirs] = [fatcc, clang].map(|outcome| outcome.object.as_ref().map(Vec::len));
        return found("object", format!("{ours:?} bytes against clang's {theirs:?}"));
    }
    found("diagnostics", diagnostics_difference(&fatcc.stderr, &clang.stderr)?)
}

fn diagnostics_difference(fatcc: &str, clang: &str) -> Option<String> {
    let merged: Vec<_> = passes(fatcc).into_iter().flatten().collect();
    let passes = passes(clang);
    for diagnostic in &merged {
        if !passes.iter().any(|pass| pass.contains(diagnostic)) {
            return Some(format!("clang does not say:\n{}", diagnostic.text));
        }
    }
    for diagnostic in passes.iter().flatten() {
        let count =
            |list: &[Diagnostic]| list.iter().filter(|other| other.gist == diagnostic.gist).count();
        let most = passes.iter().map(|pass| count(pass)).max().unwrap_or(0);
        let shown = count(&merged);
        if shown != most {
            return Some(format!("shown {shown} times, not {most}:\n{}", diagnostic.text));
        }
    }
    if !passes.is_empty() && !passes.iter().any(|pass| keeps_order(&merged, pass)) {
        return Some("they come in another order".into());
    }
    None
}

fn keeps_order(merged: &[Diagnostic], pass: &[Diagnostic]) -> bool {
    let mut rest = merged.iter();
    pass.iter().all(|wanted| rest.any(|diagnostic| diagnostic.gist == wanted.gist))
}

/// The diagnostics of each pass that has any. A line such as "1 warning generated." ends a pass.
fn passes(stderr: &str) -> Vec<Vec<Diagnostic>> {
    let mut passes = Vec::new();
    let mut pass: Vec<Diagnostic> = Vec::new();
    let mut stack = String::new();
    for line in stderr.split_inclusive('\n').filter(|line| !is_fatccs_own(line)) {
        if is_tally(line) {
            passes.push(std::mem::take(&mut pass));
        } else if line.starts_with("In file included from ") {
            stack += line;
        } else {
            if pass.is_empty() || starts_a_diagnostic(line) {
                pass.push(Diagnostic::default());
            }
            let diagnostic = pass.last_mut().unwrap();
            diagnostic.text += &std::mem::take(&mut stack);
            diagnostic.text += line;
            diagnostic.gist += line;
        }
    }
    passes.push(pass);
    passes.retain(|pass| !pass.is_empty());
    passes
}

/// The note that names a diagnostic's passes, or the frame of a user's own precompiled header.
fn is_fatccs_own(line: &str) -> bool {
    let is_frame = line.starts_with("In file included from ") && line.contains(PRECOMPILED);
    is_frame || line.starts_with("fatcc: note: only when compiling for ")
}

fn is_tally(line: &str) -> bool {
    line.starts_with(|first: char| first.is_ascii_digit()) && line.contains(" generated")
}

fn starts_a_diagnostic(line: &str) -> bool {
    let is_severity = |part| ["warning", "error", "fatal error", "remark"].contains(&part);
    line.split(": ").take(2).any(is_severity)
}
