//! Adds to clang's errors the feature that they come from, and the flag that turns it on.

use anstream::adapter::strip_bytes;

use super::complaint::{flag, quoted};
use super::features::{Features, Reason};
use super::pattern::fits;
use super::table::{Id, Kind};
use crate::diagnostics::{Heading, Level, is_include_stack, is_tally};

/// How clang begins an error about a name that it has not seen.
const UNKNOWN_NAME: [&str; 4] = [
    "use of undeclared identifier",
    "unknown type name",
    "implicit declaration of function",
    "call to undeclared function",
];
const UNKNOWN_OVERLOAD: &str = "no matching function for call to";

/// Returns clang's `stderr` with a note after each error that something turned off explains.
pub fn annotate(features: &Features, stderr: &[u8]) -> Vec<u8> {
    let mut annotated = Vec::with_capacity(stderr.len());
    let mut said = Vec::new();
    let mut pending = String::new();
    for line in stderr.split_inclusive(|&byte| byte == b'\n') {
        let plain = strip_bytes(line).into_vec();
        let heading = Heading::parse(&plain).filter(|heading| heading.level != Level::Note);
        if heading.is_some() || is_include_stack(&plain) || is_tally(&plain) {
            annotated.extend(std::mem::take(&mut pending).bytes());
        }
        annotated.extend(line);
        if let Some(Heading { place, level: Level::Error, message }) = heading
            && let Some(note) = note(features, &message)
            && !said.contains(&note)
        {
            pending = format!("{place}: note: {note}\n");
            said.push(note);
        }
    }
    annotated.extend(pending.bytes());
    annotated
}

fn note(features: &Features, error: &str) -> Option<String> {
    let name = error.split('\'').nth(1).unwrap_or_default();
    let listed = |patterns: &[&str]| patterns.iter().any(|pattern| fits(pattern, name));
    let (subject, causes) = if UNKNOWN_NAME.iter().any(|start| error.starts_with(start)) {
        (
            format!("'{name}' needs"),
            causes_of(features, |id| listed(id.gates) || listed(id.overloads)),
        )
    } else if error.starts_with(UNKNOWN_OVERLOAD) {
        (format!("some forms of '{name}' need"), causes_of(features, |id| listed(id.overloads)))
    } else {
        (
            "this needs".into(),
            causes_of(features, |id| id.errors.iter().any(|text| error.contains(text))),
        )
    };
    let newest = causes.iter().map(|id| id.since).max()?;
    let names = quoted(&causes);
    Some(if features.standard.version < newest {
        let standard = features.standard.name;
        format!("{subject} {names}, which {standard} lacks; use -cl-std=CL{newest}")
    } else {
        let verb = if causes.len() == 1 { "is" } else { "are" };
        let flag = flag(true, features.path_to(causes));
        format!("{subject} {names}, which {verb} off; add {flag}")
    })
}

/// What is off and `explains` an error, under the name that suits the standard.
fn causes_of(features: &Features, explains: impl Fn(Id) -> bool) -> Vec<Id> {
    let mut causes: Vec<_> = Id::all().filter(|&id| explains(id)).collect();
    // Where a feature and an extension bring the same builtins, either is enough.
    let alternatives = |a: Id, b: Id| a.kind != b.kind && !a.gates.is_empty() && a.gates == b.gates;
    let preferred =
        if features.standard.has_optional_features() { Kind::Feature } else { Kind::Extension };
    let all = causes.clone();
    causes.retain(|&id| {
        let replaces = |&other: &Id| {
            alternatives(id, other) && (other.kind == preferred || features.is_on(other))
        };
        !features.is_on(id) && !all.iter().any(replaces)
    });
    for id in &mut causes {
        let exists = |&other: &Id| features.state(other).reason != Reason::TooNew;
        *id = id.equivalent.filter(exists).unwrap_or(*id);
    }
    causes
}
