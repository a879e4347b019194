//! What all the jobs of one run share.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::cpus::CpuSemaphore;
use super::scratch::Scratch;
use crate::cache::Cache;
use crate::graph::{Graph, JobId, UnitId};
use crate::invocation::Settings;
use crate::reason::Reason;
use crate::speedup::{self, Speedup};

pub struct Setup<'a> {
    pub graph: &'a Graph,
    pub settings: &'a Settings,
    /// `None` if it is turned off.
    pub cache: Option<&'a Result<Arc<Cache>, Reason>>,
    pub scratch: &'a Scratch,
    pub cpus: CpuSemaphore,
    pub(super) speedups: Vec<Box<dyn Speedup>>,
    /// For each unit, the first job in clang's order that has failed so far.
    first_failures: Vec<AtomicUsize>,
}

impl<'a> Setup<'a> {
    pub fn new(
        graph: &'a Graph,
        settings: &'a Settings,
        cache: Option<&'a Result<Arc<Cache>, Reason>>,
        scratch: &'a Scratch,
        cpus: CpuSemaphore,
    ) -> Self {
        let first_failures = graph.units.iter().map(|_| usize::MAX.into()).collect();
        Self { graph, settings, cache, scratch, cpus, speedups: speedup::all(), first_failures }
    }

    pub(super) fn open_cache(&self) -> Option<&'a Arc<Cache>> {
        self.cache?.as_ref().ok()
    }

    /// Cancels the unit's later jobs, which clang would not have come to.
    pub(super) fn record_failure(&self, unit: UnitId, job: JobId) {
        if !self.settings.all_errors {
            self.first_failures[unit.0].fetch_min(job.0, Ordering::Relaxed);
            self.cpus.wake_all();
        }
    }

    pub(super) fn is_cancelled(&self, unit: UnitId, job: JobId) -> bool {
        self.first_failures[unit.0].load(Ordering::Relaxed) < job.0
    }
}
