//! What `FATCC_EXPLAIN` and the trace say of the jobs that ran.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use super::event::Lookup;
use crate::graph::{Job, Target};
use crate::reason::Cause;
use crate::tools::Activity;

#[derive(Default)]
pub struct Row {
    pub verb: &'static str,
    pub target: Option<Target>,
    /// `None` for a job that never ran.
    pub start: Option<SystemTime>,
    /// Without its waits for a core, for memory and for other jobs.
    pub took: Duration,
    /// The CPU time of its tools.
    pub activities: BTreeMap<Activity, Duration>,
    pub notes: Vec<String>,
    pub causes: Vec<Cause>,
    /// The most bytes of memory that one of its tools took.
    pub peak: u64,
    pub lookup: Option<Lookup>,
    /// The CPU time that each speed-up has spared, and that of work which clang would not have done.
    pub saved: BTreeMap<&'static str, Duration>,
    pub lost: Duration,
    pub time_trace: Option<PathBuf>,
}

impl Row {
    pub fn cpu(&self) -> Duration {
        self.activities.values().sum()
    }
}

#[derive(Default)]
pub struct Log {
    pub row: Row,
    /// The jobs that speed-ups ran for this one, less those that `row` has taken in.
    pub parts: Vec<Row>,
}

impl Log {
    pub fn new(job: &Job) -> Self {
        let row = Row { verb: job.verb(), target: job.target.clone(), ..Row::default() };
        Self { row, parts: Vec::new() }
    }

    /// Adds one stretch of work. The row starts with its longest.
    pub fn add_time(&mut self, start: Option<SystemTime>, took: Duration) {
        if took > self.row.took {
            self.row.start = start;
        }
        self.row.took += took;
    }

    /// Takes in the log of a job that has done this one's work.
    pub fn merge(&mut self, other: Self) {
        self.add_time(other.row.start, other.row.took);
        add_each(&mut self.row.activities, other.row.activities);
        add_each(&mut self.row.saved, other.row.saved);
        self.row.lost += other.row.lost;
        self.row.lookup = self.row.lookup.take().or(other.row.lookup);
        self.row.time_trace = self.row.time_trace.take().or(other.row.time_trace);
        self.row.notes.extend(other.row.notes);
        self.row.causes.extend(other.row.causes);
        self.row.peak = self.row.peak.max(other.row.peak);
        self.parts.extend(other.parts);
    }

    pub fn cpu(&self) -> Duration {
        self.row.cpu() + self.parts.iter().map(Row::cpu).sum::<Duration>()
    }

    pub fn add_part(&mut self, other: Self) {
        self.parts.extend(other.into_rows());
    }

    pub fn into_rows(self) -> impl Iterator<Item = Row> {
        [self.row].into_iter().chain(self.parts)
    }
}

fn add_each<K: Ord>(sums: &mut BTreeMap<K, Duration>, times: BTreeMap<K, Duration>) {
    times.into_iter().for_each(|(key, time)| *sums.entry(key).or_default() += time);
}
