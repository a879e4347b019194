//! Plans the device link of `-fgpu-rdc`.

use anyhow::Result;

use super::{Artifact, Launcher, Outcome};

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
