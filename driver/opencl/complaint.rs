//! What can be wrong with `-cl-ext`, in words.

use std::collections::BTreeSet;
use std::fmt;

use super::table::Id;

/// An item of `-cl-ext` that has no effect.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Warning {
    Unknown { name: String, nearest: Id },
    Unimplemented { name: String },
    FixedFeature { id: Id, on: bool, standard: &'static str },
    TooNew { id: Id, standard: &'static str },
    Core { id: Id, standard: &'static str },
    Disagreement { feature: Id, extension: Id, on: bool },
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unknown { name, nearest } => write!(
                f,
                "unknown OpenCL extension or feature '{name}' in -cl-ext; did you mean '{nearest}'?"
            ),
            Self::Unimplemented { name } => {
                write!(f, "clang does not implement '{name}', so it stays off")
            }
            Self::FixedFeature { id, on, standard } => {
                write!(f, "-cl-ext cannot change the feature '{id}' in {standard}; use ")?;
                match id.equivalent.or(id.part_of.first().copied()) {
                    Some(extension) => write!(f, "{} or -cl-std=CL3.0", flag(*on, [extension])),
                    None => write!(f, "-cl-std=CL3.0"),
                }
            }
            Self::TooNew { id, standard } => {
                write!(f, "'{id}' does not exist in {standard}; use -cl-std=CL{}", id.since)
            }
            Self::Core { id, standard } => {
                write!(f, "'{id}' is core in {standard}, so it stays on")
            }
            Self::Disagreement { feature, extension, on } => write!(
                f,
                "-cl-ext gives '{feature}' and its equivalent '{extension}' different signs; \
                 the feature wins, so both are {}",
                if *on { "on" } else { "off" }
            ),
        }
    }
}

/// Something is on, and what it needs is off.
#[derive(Debug)]
pub struct BrokenDependency {
    /// Each dependent, with what it lacks.
    pub(super) pairs: Vec<(Id, Id)>,
    /// Either of these mends it.
    pub(super) turn_on: BTreeSet<Id>,
    pub(super) turn_off: BTreeSet<Id>,
}

impl fmt::Display for BrokenDependency {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for missing in self.pairs.iter().map(|&(_, missing)| missing).collect::<BTreeSet<_>>() {
            let pairs = self.pairs.iter().filter(|pair| pair.1 == missing);
            let dependents: Vec<_> = pairs.map(|&(dependent, _)| dependent).collect();
            let verb = if dependents.len() == 1 { "needs" } else { "need" };
            write!(f, "{} {verb} '{missing}', which is off; ", quoted(&dependents))?;
        }
        write!(
            f,
            "add {} or {}",
            flag(true, self.turn_on.clone()),
            flag(false, self.turn_off.clone())
        )
    }
}

impl std::error::Error for BrokenDependency {}

/// The flag that turns `ids` on or off.
pub(super) fn flag(on: bool, ids: impl IntoIterator<Item = Id>) -> String {
    let sign = if on { '+' } else { '-' };
    let items: Vec<_> = ids.into_iter().map(|id| format!("{sign}{id}")).collect();
    format!("-cl-ext={}", items.join(","))
}

pub(super) fn quoted(ids: &[Id]) -> String {
    ids.iter().map(|id| format!("'{id}'")).collect::<Vec<_>>().join(" and ")
}
