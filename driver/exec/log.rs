//! What `FATCC_EXPLAIN` and the trace say of the jobs that ran.

use std::time::{Duration, SystemTime};

use crate::graph::{Job, Target};
use crate::reason::Cause;

#[derive(Default)]
pub struct Row {
    pub verb: &'static str,
    pub target: Option<Target>,
    /// `None` for a job that never ran.
    pub start: Option<SystemTime>,
    /// Without its waits for a core, for memory and for other jobs.
    pub took: Duration,
    /// The CPU time of its tools.
    pub cpu: Duration,
    pub notes: Vec<String>,
    pub causes: Vec<Cause>,
    /// The most bytes of memory that one of its tools took.
    pub peak: u64,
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
        self.row.cpu += other.row.cpu;
        self.row.notes.extend(other.row.notes);
        self.row.causes.extend(other.row.causes);
        self.row.peak = self.row.peak.max(other.row.peak);
        self.parts.extend(other.parts);
    }

    pub fn cpu(&self) -> Duration {
        self.row.cpu + self.parts.iter().map(|row| row.cpu).sum::<Duration>()
    }

    pub fn add_part(&mut self, other: Self) {
        self.parts.extend(other.into_rows());
    }

    pub fn into_rows(self) -> impl Iterator<Item = Row> {
        [self.row].into_iter().chain(self.parts)
    }
}
