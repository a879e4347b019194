//! Adds to clang's errors the feature that they come from, and the flag that turns it on.

use anstream::adapter::strip_bytes;

use super::complaint::{flag, quoted};
use super::features::{Features, Reason};
use super::pattern::fits;
use super::table::{Id, Kind};

/// How clang begins an error about a name that it has not seen.
const UNKNOWN_NAME: [&str; 4] = [
    "use of undeclared identifier",
    "unknown type name",
    "implicit declaration of function",
    "call to undeclared function",
];
const UNKNOWN_OVERLOAD: &str = "no matching function for call to";

impl Features {
    /// Returns clang's `stderr` with a note after each error that something turned off explains.
    pub fn annotate(&self, stderr: &[u8]) -> Vec<u8> {
        let mut annotated = Vec::with_capacity(stderr.len());
        let mut said = Vec::new();
        let mut pending = String::new();
        for line in stderr.split_inclusive(|&byte| byte == b'\n') {
            let plain = strip_bytes(line).into_vec();
            let plain = String::from_utf8_lossy(&plain);
            let error = plain.split_once(": error: ");
            if error.is_some() || ends_diagnostic(&plain) {
                annotated.extend(std::mem::take(&mut pending).bytes());
            }
            annotated.extend(line);
            if let Some((place, message)) = error
                && let Some(note) = self.note(message)
                && !said.contains(&note)
            {
                pending = format!("{place}: note: {note}\n");
                said.push(note);
            }
        }
        annotated.extend(pending.bytes());
        annotated
    }

    fn note(&self, error: &str) -> Option<String> {
        let name = error.split('\'').nth(1).unwrap_or_default();
        let listed = |patterns: &[&str]| patterns.iter().any(|pattern| fits(pattern, name));
        let (subject, causes) = if UNKNOWN_NAME.iter().any(|it| error.starts_with(it)) {
            (format!("'{name}' needs"), self.causes(|id| listed(id.gates) || listed(id.overloads)))
        } else if error.starts_with(UNKNOWN_OVERLOAD) {
            (format!("some forms of '{name}' need"), self.causes(|id| listed(id.overloads)))
        } else {
            ("this needs".into(), self.causes(|id| id.errors.iter().any(|it| error.contains(it))))
        };
        let newest = causes.iter().map(|id| id.since).max()?;
        let names = quoted(&causes);
        Some(if self.standard.version < newest {
            let standard = self.standard.name;
            format!("{subject} {names}, which {standard} lacks; use -cl-std=CL{newest}")
        } else {
            let verb = if causes.len() == 1 { "is" } else { "are" };
            let flag = flag(true, self.path_to(causes));
            format!("{subject} {names}, which {verb} off; add {flag}")
        })
    }

    /// What is off and `explains` an error, under the name that suits the standard.
    fn causes(&self, explains: impl Fn(Id) -> bool) -> Vec<Id> {
        let mut causes: Vec<_> = Id::all().filter(|&id| explains(id)).collect();
        // Where a feature and an extension bring the same builtins, either is enough.
        let alternatives =
            |a: Id, b: Id| a.kind != b.kind && !a.gates.is_empty() && a.gates == b.gates;
        let preferred =
            if self.standard.has_optional_features() { Kind::Feature } else { Kind::Extension };
        let all = causes.clone();
        causes.retain(|&id| {
            let replaces = |&other: &Id| {
                alternatives(id, other) && (other.kind == preferred || self.is_on(other))
            };
            !self.is_on(id) && !all.iter().any(replaces)
        });
        for id in &mut causes {
            let exists = |&other: &Id| self.state(other).reason != Reason::TooNew;
            *id = id.equivalent.filter(exists).unwrap_or(*id);
        }
        causes
    }
}

/// Whether `line` is the first after a diagnostic, its excerpt and its notes.
fn ends_diagnostic(line: &str) -> bool {
    line.contains(": warning: ")
        || line.contains("fatal error: ")
        || line.starts_with("In file included from ")
        || line.trim_end().ends_with(" generated.")
}
