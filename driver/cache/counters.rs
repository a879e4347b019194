//! What the cache has done, for `fatctl cache stats`.

use std::collections::BTreeMap;
use std::io;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use super::key::Key;
use super::store::Store;

const FILE: &str = "counters.json";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Counter {
    Hit,
    Miss,
    SteppedAside,
    LoweringHit,
    LoweringMiss,
    PreambleBuilt,
    PreambleRefused,
    PreambleUsed,
    BackEndHit,
    BackEndMiss,
    Rerun,
    RemoteHit,
    RemoteMiss,
    RemoteUpload,
    RemoteJob,
    RemoteFailure,
}

impl Counter {
    /// Each with its name in JSON, and its words for people.
    pub const ALL: &[(Self, &str, &str)] = &[
        (Self::Hit, "hits", "Jobs found in the cache"),
        (Self::Miss, "misses", "Jobs run and stored"),
        (Self::SteppedAside, "stepped_aside", "Jobs that cannot be cached"),
        (Self::LoweringHit, "lowering_hits", "Lowerings remembered"),
        (Self::LoweringMiss, "lowering_misses", "Lowerings asked of clang"),
        (Self::PreambleBuilt, "preambles_built", "Preambles built"),
        (Self::PreambleRefused, "preambles_refused", "Preambles refused"),
        (Self::PreambleUsed, "preamble_uses", "Passes that used a preamble"),
        (Self::BackEndHit, "back_end_hits", "Passes that skipped LLVM"),
        (Self::BackEndMiss, "back_end_misses", "Passes cut at bitcode that ran LLVM"),
        (Self::Rerun, "reruns", "Jobs run again plainly"),
        (Self::RemoteHit, "remote_hits", "Jobs found on the server"),
        (Self::RemoteMiss, "remote_misses", "Jobs that the server lacked"),
        (Self::RemoteUpload, "remote_uploads", "Results uploaded"),
        (Self::RemoteJob, "remote_jobs", "Jobs run on a worker"),
        (Self::RemoteFailure, "remote_failures", "Failures of the server"),
    ];
}

/// Those of this process.
#[derive(Default)]
pub struct Counters(Mutex<Vec<Counter>>);

impl Counters {
    pub fn add(&self, counter: Counter) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push(counter);
    }

    pub fn save(&mut self, store: &Store) {
        let events = self.0.get_mut().unwrap_or_else(PoisonError::into_inner);
        let lock = || store.lock(Key::of(FILE).finish(), Duration::from_millis(200)).ok();
        let Some(_lock) = (!events.is_empty()).then(lock).flatten() else { return };
        let mut totals = store.counters();
        for (counter, name, _) in Counter::ALL {
            let total = totals.entry((*name).to_owned()).or_default();
            *total = total
                .saturating_add(events.iter().filter(|event| *event == counter).count() as u64);
        }
        let _ = store.overwrite(FILE, &serde_json::to_vec(&totals).unwrap_or_default());
    }
}

impl Store {
    /// The totals by name.
    pub fn counters(&self) -> BTreeMap<String, u64> {
        serde_json::from_slice(&self.dir.read(FILE).unwrap_or_default()).unwrap_or_default()
    }

    pub fn zero_counters(&self) -> io::Result<()> {
        self.overwrite(FILE, b"{}")
    }
}
