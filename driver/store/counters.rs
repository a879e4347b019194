//! What the cache has done, for `fatctl cache stats`.

use crate::reason::Cause;

#[derive(Clone, Copy)]
pub struct Counter {
    /// Its key in JSON.
    pub name: &'static str,
    pub label: &'static str,
}

impl Counter {
    pub const HIT: Self = Self::new("hits", "Jobs found in the cache");
    pub const SERVED: Self = Self::new("served", "Jobs that the server had instead");
    pub const MISS: Self = Self::new("misses", "Jobs run and stored");
    pub const BYPASS: Self = Self::new("stepped_aside", "Jobs that cannot be cached");
    pub const FALLBACK: Self = Self::new("reruns", "Jobs run again without a speed-up");
    pub const PROBE_HIT: Self =
        Self::new("lowering_hits", "Answers of clang's driver (-###) remembered");
    pub const PROBE_MISS: Self = Self::new("lowering_misses", "Answers asked of it");
    pub const REMOTE_HIT: Self = Self::new("remote_hits", "Jobs found on the server");
    pub const REMOTE_MISS: Self = Self::new("remote_misses", "Jobs that the server lacked");
    pub const REMOTE_UPLOAD: Self = Self::new("remote_uploads", "Results uploaded");
    pub const REMOTE_JOB: Self = Self::new("remote_jobs", "Jobs run on a worker");
    pub const REMOTE_FAILURE: Self = Self::new("remote_failures", "Failures of the server");

    /// These two count milliseconds of CPU time.
    pub const SAVED: Self = Self::new("saved_ms", "Time that stored results have spared");
    pub const LOST: Self = Self::new("lost_ms", "Time of work that clang would not have done");

    /// All but those two and those of the speed-ups, which have their own.
    pub const GENERAL: &[Self] = &[
        Self::HIT,
        Self::SERVED,
        Self::MISS,
        Self::BYPASS,
        Self::FALLBACK,
        Self::PROBE_HIT,
        Self::PROBE_MISS,
        Self::REMOTE_HIT,
        Self::REMOTE_MISS,
        Self::REMOTE_UPLOAD,
        Self::REMOTE_JOB,
        Self::REMOTE_FAILURE,
    ];

    pub const fn new(name: &'static str, label: &'static str) -> Self {
        Self { name, label }
    }

    /// The name of its part that has this cause.
    pub fn name_for(self, cause: Cause) -> String {
        format!("{}.{}", self.name, cause.name())
    }
}
