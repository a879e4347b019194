//! A plan, and the state of one in the making.

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::Path;

use crate::diagnostics::{Diagnostic, Level};
use crate::graph::{Graph, Job, JobId, Unit, UnitId};
use crate::invocation::{Invocation, Phase, quietly};
use crate::options::{Arg, Opt};
use crate::toolchain::{OffloadDriver, TargetId, Toolchain};

#[derive(Default)]
pub struct Plan {
    pub graph: Graph,
    /// What clang says of itself under `-v`.
    pub banner: Vec<u8>,
    /// What fatcc and clang's driver have to say before any job runs.
    pub diagnostics: Vec<Diagnostic>,
    pub clang_messages: Vec<u8>,
    /// Whether clang's driver refused the options.
    pub rejected: bool,
}

impl Plan {
    /// Whether the diagnostics so far forbid running it.
    pub fn has_failed(&self) -> bool {
        self.rejected || self.diagnostics.iter().any(|found| found.level == Level::Error)
    }
}

/// Why planning stopped.
pub enum Halt {
    /// The command is passed through to clang, for this reason.
    Unplannable(String),
    /// The same, since clang would run a program of this name.
    UnknownProgram(String),
    /// Clang's driver refuses the options, in these words.
    Rejected(Vec<u8>),
    Error(anyhow::Error),
}

impl From<anyhow::Error> for Halt {
    fn from(error: anyhow::Error) -> Self {
        Self::Error(error)
    }
}

pub struct Planner<'a> {
    pub invocation: &'a Invocation,
    pub toolchain: &'a Toolchain<'a>,
    pub color: bool,
    pub plan: Plan,
    /// The GPUs for which the command compiles relocatable code.
    pub rdc_gpus: Vec<TargetId>,
    /// Whether it compiles such code for the new offload driver's link.
    pub has_packages: bool,
    /// The messages that the plan has already.
    said: HashSet<Vec<u8>>,
}

impl<'a> Planner<'a> {
    pub fn new(invocation: &'a Invocation, toolchain: &'a Toolchain, color: bool) -> Self {
        let (rdc_gpus, has_packages, said) = Default::default();
        let names_output = |id| matches!(id, Opt::Output | Opt::Depfile | Opt::DepfileTarget);
        let typed = invocation.args.options().filter(|arg| !names_output(arg.id()));
        let graph = Graph { typed: typed.map(Arg::display).collect(), ..Graph::default() };
        let plan = Plan { graph, ..Plan::default() };
        Self { invocation, toolchain, color, plan, rdc_gpus, has_packages, said }
    }

    pub fn offload_driver(&self) -> OffloadDriver {
        OffloadDriver::of(&self.toolchain.clang, self.invocation)
    }

    /// What makes clang take the offload driver that can run, where its default cannot.
    pub fn driver_argv(&self) -> Vec<OsString> {
        match self.offload_driver() {
            OffloadDriver::OldForLackOf(_) => quietly(vec!["--no-offload-new-driver".into()]),
            _ => Vec::new(),
        }
    }

    /// Says so, if the code is not what this clang would make by default.
    pub fn note_driver(&mut self) {
        let (invocation, clang) = (self.invocation, self.toolchain.clang.path.display());
        if let OffloadDriver::OldForLackOf(tool) = self.offload_driver()
            && invocation.phase >= Phase::Assembly
            && !invocation.args.has(Opt::NoWarnings)
        {
            let message = format!(
                "{clang} has no {tool} of its own, so this uses its old offload driver; install \
                 that, or add --no-offload-new-driver"
            );
            self.diagnose(Level::Note, message);
        }
    }

    pub fn start_unit(&mut self, name: &Path) {
        self.plan.graph.units.push(Unit { name: name.display().to_string(), ..Unit::default() });
    }

    /// The latest unit.
    pub fn unit(&mut self) -> &mut Unit {
        let units = &mut self.plan.graph.units;
        let last = units.len() - 1;
        &mut units[last]
    }

    /// Adds a job to the latest unit.
    pub fn add(&mut self, job: Job) -> &mut Job {
        let (unit, JobId(index)) = (UnitId(self.plan.graph.units.len() - 1), self.next_id());
        self.plan.graph.jobs.push(Job { unit, ..job });
        &mut self.plan.graph.jobs[index]
    }

    pub fn next_id(&self) -> JobId {
        JobId(self.plan.graph.jobs.len())
    }

    pub fn ids_from(&self, first: JobId) -> Vec<JobId> {
        (first.0..self.next_id().0).map(JobId).collect()
    }

    pub fn jobs_from(&mut self, first: JobId) -> &mut [Job] {
        &mut self.plan.graph.jobs[first.0..]
    }

    /// Adds a diagnostic once, however many inputs cause it.
    pub fn diagnose(&mut self, level: Level, message: String) {
        if self.said.insert(message.clone().into()) {
            self.plan.diagnostics.push(Diagnostic { level, message });
        }
    }

    /// Adds each line that clang's driver printed once, however many inputs cause it.
    pub fn add_clang_messages(&mut self, messages: &[u8]) {
        for line in messages.split_inclusive(|&byte| byte == b'\n') {
            if self.said.insert(line.into()) {
                self.plan.clang_messages.extend(line);
            }
        }
    }
}
