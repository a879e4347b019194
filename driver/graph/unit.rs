//! The baseline graph, which does what clang would, in units.

use std::path::PathBuf;

use super::job::{Job, JobId, UnitId};
use crate::tools::{Cc1, Command, Tool};

#[derive(Default)]
pub struct Graph {
    pub units: Vec<Unit>,
    /// Unit by unit, and each job after those that it waits for.
    pub jobs: Vec<Job>,
    /// The options as the user gave them, less those that name outputs. Only explanations use them.
    pub typed: Vec<String>,
}

/// A translation unit, or the link. Its jobs report together.
#[derive(Default)]
pub struct Unit {
    pub name: String,
    /// Why clang gets the whole command, if it does.
    pub passthrough: Option<String>,
    /// Under `--cuda-host-only`, the first GPU's front end as it would have been.
    pub omitted_pass: Option<Cc1>,
    /// The directory of the chosen ROCm's headers.
    pub rocm_headers: Option<PathBuf>,
    /// Whether the user asked for the forced includes to be precompiled.
    pub precompiles_includes: bool,
}

impl Graph {
    pub fn unit(&self, id: UnitId) -> &Unit {
        &self.units[id.0]
    }

    /// The lld that reads only the code of `compile`, a job of the baseline.
    pub fn device_link_of(&self, compile: &Job) -> Option<(JobId, &Job)> {
        let code = compile.code()?.id;
        self.jobs_of(compile.unit).find(|(_, job)| {
            job.command().and_then(Command::tool) == Some(&Tool::Lld)
                && matches!(&job.inputs[..], [input] if input.id == code)
        })
    }

    pub fn jobs_of(&self, unit: UnitId) -> impl Iterator<Item = (JobId, &Job)> {
        let first = self.jobs.partition_point(|job| job.unit < unit);
        let jobs = (first..).map(JobId).zip(&self.jobs[first..]);
        jobs.take_while(move |(_, job)| job.unit == unit)
    }
}
