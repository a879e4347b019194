//! The strategies that spare a job its run. The plain run is always the fallback.

use anyhow::Result;

use crate::invocation::{Environment, Settings};
use crate::plan::{Artifact, Command, Launcher, Outcome};
use crate::toolchain::{Answer, Question};

pub struct Cache;

impl Cache {
    pub fn open(_: &Settings, _: &Environment) -> Option<Self> {
        None
    }

    pub fn answer(&self, _: &Question, ask: impl FnOnce() -> Result<Answer>) -> Result<Answer> {
        ask()
    }

    pub fn run(
        &self,
        command: &Command,
        inputs: &[Artifact],
        launcher: &dyn Launcher,
    ) -> Result<Outcome> {
        launcher.launch(command, inputs)
    }
}
