//! Plans the compile of one OpenCL source.

use anyhow::Result;

use super::{Artifact, FileId, Halt, Launcher, Outcome, Planner};
use crate::invocation::Input;

impl Planner<'_> {
    /// Returns the object for the host link, if there is to be one.
    pub(super) fn plan_opencl(&mut self, _input: &Input) -> Result<Option<FileId>, Halt> {
        Err(Halt::Unplannable("fatcc does not plan OpenCL".into()))
    }
}

#[derive(Clone, Debug)]
pub enum Step {}

impl Step {
    pub fn verb(&self) -> &'static str {
        match *self {}
    }

    pub fn run(&self, _inputs: &[Artifact], _launcher: &dyn Launcher) -> Result<Outcome> {
        match *self {}
    }
}

#[derive(Clone, Debug)]
pub enum Review {}

impl Review {
    pub fn apply(&self, _outcome: &mut Outcome) {
        match *self {}
    }
}
