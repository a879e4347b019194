//! An [`Invocation`] and a [`Toolchain`] become a [`Plan`]: a graph of jobs.

pub mod depfile;
mod job;
mod launch;
mod link;
mod opencl;
mod order;
mod precompiled;
mod rdc;
mod render;
mod sides;
mod source;
mod steps;
mod unit_id;
mod whole;

use anyhow::Result;

use crate::invocation::{Diagnostic, Invocation, Language, Level, Phase, UNUSED};
use crate::toolchain::Toolchain;
pub use job::{Action, BundleFormat, Command, File, FileId, Job, Kind, Word};
pub use launch::{Artifact, Launcher, Outcome};
pub use render::{Quoting, command_line, escaped};
pub use sides::Sides;
pub use steps::PLACEHOLDER;

#[derive(Debug, Default)]
pub struct Plan {
    pub files: Vec<File>,
    /// Each job comes after those that it waits for.
    pub jobs: Vec<Job>,
    /// The names of the units: each source, then the link. A unit's jobs report together.
    pub units: Vec<String>,
    /// What clang says of itself under `-v`.
    pub banner: Vec<u8>,
    /// What fatcc and clang's driver have to say before any job runs.
    pub diagnostics: Vec<Diagnostic>,
    pub clang_messages: Vec<u8>,
    /// Whether clang's driver refused the options.
    pub rejected: bool,
    /// Why clang gets the command whole, if it does.
    pub left_whole: Option<String>,
}

impl Plan {
    pub fn new(invocation: &Invocation, toolchain: &Toolchain, color: bool) -> Result<Self> {
        let planner = || Planner { invocation, toolchain, color, plan: Self::default() };
        let reason = match invocation.reason_to_leave_whole() {
            Some(reason) => reason,
            None => match planner().plan_all() {
                Ok(plan) => return Ok(plan),
                Err(Halt::Unplannable(reason)) => reason,
                Err(Halt::Rejected(messages)) => {
                    let mut planner = planner();
                    planner.keep_messages(&messages);
                    return Ok(Self { rejected: true, ..planner.plan });
                }
                Err(Halt::Error(error)) => return Err(error),
            },
        };
        planner().plan_whole(reason)
    }

    /// Whether the diagnostics so far forbid running it.
    pub fn has_failed(&self) -> bool {
        self.rejected || self.diagnostics.iter().any(|found| found.level == Level::Error)
    }

    pub fn file(&self, id: FileId) -> &File {
        &self.files[id.0]
    }
}

/// Why planning stopped.
enum Halt {
    /// The command goes to clang whole, for this reason.
    Unplannable(String),
    /// Clang's driver refuses the options, in these words.
    Rejected(Vec<u8>),
    Error(anyhow::Error),
}

impl From<anyhow::Error> for Halt {
    fn from(error: anyhow::Error) -> Self {
        Self::Error(error)
    }
}

/// A plan in the making. Each file of this module adds the methods for one kind of work.
struct Planner<'a> {
    invocation: &'a Invocation,
    toolchain: &'a Toolchain<'a>,
    color: bool,
    plan: Plan,
}

impl Planner<'_> {
    fn plan_all(mut self) -> Result<Plan, Halt> {
        let invocation = self.invocation;
        invocation.check()?;
        self.check_rdc_is_plannable()?;
        self.check_device_only_is_plannable()?;
        self.plan.diagnostics = invocation.unused();
        let mut objects = Vec::new();
        let is_device_only = invocation.links_device_code_alone();
        for input in invocation.sources() {
            if is_device_only && input.language != Language::Hip {
                let message = format!("{}: input unused: it is not HIP", input.path.display());
                self.plan.diagnostics.extend(invocation.warning(UNUSED, &message));
                continue;
            }
            self.plan.units.push(input.path.display().to_string());
            let object = match input.language.is_opencl() {
                true => self.plan_opencl(input)?,
                false => self.plan_source(input)?,
            };
            objects.extend(object.map(|object| (input, object)));
        }
        let has_all_objects = objects.len() == invocation.sources().count();
        if is_device_only || (invocation.phase == Phase::Link && has_all_objects) {
            self.plan_link(&objects)?;
        }
        self.plan.order_outputs();
        Ok(self.plan)
    }

    fn add_file(&mut self, file: File) -> FileId {
        self.plan.files.push(file);
        FileId(self.plan.files.len() - 1)
    }

    /// Adds a job to the latest unit.
    fn add_job(&mut self, action: Action, inputs: Vec<FileId>, outputs: Vec<FileId>) -> &mut Job {
        let (unit, index) = (self.plan.units.len() - 1, self.plan.jobs.len());
        self.plan.jobs.push(Job {
            action,
            inputs,
            outputs,
            after: Vec::new(),
            unit,
            pass: None,
            review: None,
        });
        &mut self.plan.jobs[index]
    }

    /// Says a thing once, however many inputs give cause.
    fn diagnose(&mut self, diagnostic: Diagnostic) {
        if !self.plan.diagnostics.contains(&diagnostic) {
            self.plan.diagnostics.push(diagnostic);
        }
    }
}
