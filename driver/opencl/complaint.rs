//! A broken dependency in `-cl-ext`, and the flags that mend it, in words.

use std::collections::BTreeSet;
use std::fmt;

use super::table::Id;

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
        let (on, off) = (flag(true, self.turn_on.clone()), flag(false, self.turn_off.clone()));
        write!(f, "add {on} or {off}")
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
