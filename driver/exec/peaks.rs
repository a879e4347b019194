//! Remembers how much memory each of a unit's tools took, to admit it by the next time.

use std::collections::BTreeMap;

use parking_lot::Mutex;

use crate::cache::Cache;
use crate::graph::{Job, Unit};
use crate::store::Key;
use crate::tools::Command;

/// For a unit that has never run. A small HIP pass takes about this much.
pub const UNKNOWN: u64 = 256 << 20;

/// By a label that outlasts any change of the source or the options.
type Peaks = BTreeMap<String, u64>;

pub struct Peak<'a> {
    cache: &'a Cache,
    key: Key,
    label: String,
}

impl<'a> Peak<'a> {
    /// Of `command`, which `job` runs.
    pub fn of(cache: &'a Cache, unit: &Unit, job: &Job, command: &Command) -> Self {
        let key = Key::of("peaks").text(cache.cwd.join(&unit.name)).finish();
        let target = job.target.as_ref().map(ToString::to_string).unwrap_or_default();
        let output = command.cc1().map_or(0, |cc1| cc1.output_type() as u8);
        Self { cache, key, label: format!("{} {target} {output}", job.verb()) }
    }

    /// A tool that is new to the unit is taken to be like its largest.
    pub fn expected(&self) -> u64 {
        let peaks: Peaks = self.cache.store.get(self.key).unwrap_or_default();
        peaks.get(&self.label).or(peaks.values().max()).copied().unwrap_or(UNKNOWN)
    }

    pub fn remember(self, bytes: u64) {
        static UPDATING: Mutex<()> = Mutex::new(());
        let _one_at_a_time = UPDATING.lock();
        let mut peaks: Peaks = self.cache.store.get(self.key).unwrap_or_default();
        // Most runs are like the last, and need no write.
        if peaks.insert(self.label, bytes).is_none_or(|old| old.abs_diff(bytes) > bytes / 16) {
            self.cache.store.put(self.key, &peaks);
        }
    }
}
