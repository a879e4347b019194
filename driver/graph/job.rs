//! A job: a command or some work of fatcc's own, with its files.

use std::ffi::OsString;
use std::fmt;
use std::sync::Arc;

use anyhow::Result;

use super::file::File;
use super::launcher::Launcher;
use super::outcome::{Artifact, Content, Outcome};
use crate::toolchain::TargetId;
use crate::tools::{Cc1, Command, FileType, is_amd_gpu};

/// A job's place in the baseline graph, which is clang's order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct JobId(pub usize);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct UnitId(pub usize);

/// The side of an offloading compile that a job works for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    Host,
    Gpu(TargetId),
}

impl Target {
    /// The GPU of an AMD device's command line, and otherwise the host.
    pub fn of(cc1: &Cc1) -> Self {
        let triple = cc1.text("-triple");
        let processor = match cc1.text("-target-cpu") {
            _ if triple.starts_with("spirv") && cc1.is_for_device() => "amdgcnspirv".into(),
            _ if !is_amd_gpu(&triple) => return Self::Host,
            cpu if cpu.is_empty() => TargetId::processor_of(&triple).unwrap_or_default(),
            cpu => cpu.into(),
        };
        let mut id = TargetId { processor, features: Default::default() };
        for feature in ["sramecc", "xnack"] {
            for (prefix, is_on) in [("+", true), ("-m", true), ("-", false), ("-mno-", false)] {
                if cc1.argv().any(|word| word.is(&format!("{prefix}{feature}"))) {
                    id.features.insert(feature.into(), is_on);
                }
            }
        }
        Self::Gpu(id)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Host => f.write_str("host"),
            Self::Gpu(id) => id.fmt(f),
        }
    }
}

/// Work that fatcc does itself.
pub trait Builtin: Send + Sync {
    /// What it does, in a word or two.
    fn verb(&self) -> &'static str;

    /// What `-###` shows of it, beside its files.
    fn argv(&self) -> Vec<OsString> {
        Vec::new()
    }

    /// Returns the job's outputs, in their order.
    fn run(&self, inputs: &[Artifact], launcher: &dyn Launcher) -> Result<Vec<Content>>;
}

/// Changes what a job says, after the cache has stored it as it was.
pub trait DiagnosticFilter: Send + Sync {
    fn apply(&self, outcome: &mut Outcome);
}

#[derive(Clone)]
pub enum Op {
    Run(Arc<Command>),
    Builtin(Arc<dyn Builtin>),
}

#[derive(Clone)]
pub struct Job {
    pub op: Op,
    pub inputs: Vec<File>,
    pub outputs: Vec<File>,
    /// The jobs that must succeed first, beside those that make the inputs.
    pub after: Vec<JobId>,
    /// The jobs that must have ended, however they did, before it puts a file in place.
    pub follows: Vec<JobId>,
    pub unit: UnitId,
    /// `None` where there is only one pass, and for a job that joins the passes.
    pub target: Option<Target>,
    pub filter: Option<Arc<dyn DiagnosticFilter>>,
}

impl Job {
    pub fn run(command: Command, inputs: Vec<File>, outputs: Vec<File>) -> Self {
        Self::new(Op::Run(command.into()), inputs, outputs)
    }

    pub fn builtin(builtin: impl Builtin + 'static, inputs: Vec<File>, outputs: Vec<File>) -> Self {
        Self::new(Op::Builtin(Arc::new(builtin)), inputs, outputs)
    }

    pub fn new(op: Op, inputs: Vec<File>, outputs: Vec<File>) -> Self {
        let (after, follows, unit) = Default::default();
        Self { op, inputs, outputs, after, follows, unit, target: None, filter: None }
    }

    /// Makes it a job of the same unit and pass as `other`.
    pub fn beside(self, other: &Self) -> Self {
        Self { unit: other.unit, target: other.target.clone(), ..self }
    }

    pub fn command(&self) -> Option<&Command> {
        if let Op::Run(command) = &self.op { Some(command) } else { None }
    }

    /// Its command, if that is a front end which compiles HIP to an object or for lld.
    pub fn hip_compile(&self) -> Option<(&Command, &Cc1)> {
        let command = self.command()?;
        Some((command, command.frontend().filter(|cc1| cc1.hip_code_type().is_some())?))
    }

    /// The output of such a compile.
    pub fn code(&self) -> Option<&File> {
        self.output(FileType::Object).or(self.output(FileType::LtoInput))
    }

    pub fn output(&self, kind: FileType) -> Option<&File> {
        self.outputs.iter().find(|file| file.kind == kind)
    }

    /// A [`File::draft`] of each output.
    pub fn draft_outputs(&self) -> Vec<File> {
        self.outputs.iter().map(File::draft).collect()
    }

    pub fn verb(&self) -> &'static str {
        match &self.op {
            Op::Run(command) => command.verb(),
            Op::Builtin(builtin) => builtin.verb(),
        }
    }
}
