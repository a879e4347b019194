//! Counts what becomes of a job for `fatctl cache stats`, and explains it.

use std::time::Duration;

use crate::cache::Cache;
use crate::graph::Launcher;
use crate::reason::{Cause, Reason};
use crate::store::Counter;

pub struct Tally<'a> {
    pub cache: Option<&'a Cache>,
    /// Whether the job counts as a hit or a miss, and is not a part of one that does.
    pub is_own: bool,
    pub launcher: &'a dyn Launcher,
}

impl Tally<'_> {
    pub fn count(&self, counter: Counter, cause: Option<Cause>) {
        if let Some(cache) = self.cache.filter(|_| self.is_own) {
            cache.store.count(counter);
            cause.inspect(|&cause| cache.store.count_cause(counter, cause));
        }
    }

    pub fn add_time(&self, counter: Counter, time: Duration) {
        if let Some(cache) = self.cache {
            cache.store.add_time(counter, time);
        }
    }

    pub fn bypass(&self, reason: &Reason) {
        self.count(Counter::BYPASS, Some(reason.cause));
        self.launcher.explain_why("not cached", reason);
    }

    /// `spent` is the CPU time of the work that is thrown away.
    pub fn fall_back(&self, reason: &Reason, spent: Duration) {
        if let Some(cache) = self.cache {
            cache.store.count(Counter::FALLBACK);
        }
        self.add_time(Counter::LOST, spent);
        self.launcher.explain_why("ran again plainly", reason);
    }
}
