//! Counts what becomes of a job for `fatctl cache stats` and the trace, and explains it.

use std::time::Duration;

use super::event::Lookup;
use super::launcher::JobLauncher;
use crate::cache::Cache;
use crate::graph::Launcher;
use crate::reason::Reason;
use crate::speedup::SPLIT;
use crate::store::Counter;

pub struct Tally<'a, 'l> {
    pub cache: Option<&'a Cache>,
    /// Whether the job counts as a hit or a miss, and is not a part of one that does.
    pub is_own: bool,
    pub launcher: &'a JobLauncher<'l>,
}

impl Tally<'_, '_> {
    pub fn count(&self, counter: Counter, lookup: Lookup) {
        if !self.is_own {
            return;
        }
        if let Some(cache) = self.cache {
            cache.store.count(counter);
            if let Lookup::Miss(reason) | Lookup::Bypass(reason) = &lookup {
                cache.store.count_cause(counter, reason.cause);
            }
        }
        self.launcher.log().row.lookup = Some(lookup);
    }

    /// For a stored result that took this long to make. Only the split has parts with results of their own.
    pub fn spare(&self, cost: Duration) {
        self.launcher.add_saving(if self.is_own { "cache" } else { SPLIT }, cost);
    }

    pub fn bypass(&self, reason: &Reason) {
        self.count(Counter::BYPASS, Lookup::Bypass(reason.clone()));
        self.launcher.explain_why("not cached", reason);
    }

    /// `spent` is the CPU time of the work that is thrown away.
    pub fn fall_back(&self, reason: &Reason, spent: Duration) {
        if let Some(cache) = self.cache {
            cache.store.count(Counter::FALLBACK);
        }
        self.launcher.add_loss(spent);
        self.launcher.explain_why("ran again plainly", reason);
    }
}
