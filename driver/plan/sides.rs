//! Tells each pass of a HIP source about the other side.
//!
//! What a precompiled header loses on the host may show only on the device, so neither side can
//! judge a preamble alone.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use super::{Action, Command, Halt, Kind, Planner, Word, precompiled};
use crate::invocation::{Input, Language, Phase};
use crate::toolchain::{Lowered, Step, Tool};

#[derive(Debug)]
pub struct Sides {
    /// The host's front end, unless only device code is made.
    pub host: Option<Command>,
    /// The first GPU's front end, even if only host code is made.
    pub device: Command,
    /// The folder of the chosen ROCm's headers.
    pub rocm_headers: Option<PathBuf>,
}

impl Planner<'_> {
    /// For the jobs from `first` on, which are what clang made of `words`.
    pub(super) fn share_sides(
        &mut self,
        input: &Input,
        first: usize,
        words: Vec<OsString>,
    ) -> Result<(), Halt> {
        let passes = self.plan.jobs[first..].iter().filter_map(|job| match &job.action {
            Action::Run(command) if makes_object(command) => Some(command),
            _ => None,
        });
        let (devices, hosts): (Vec<_>, Vec<_>) = passes.partition(|pass| pass.is_for_device());
        let host = hosts.first().copied().cloned();
        let device = match devices.first() {
            Some(&device) => Some(device.clone()),
            None if host.is_some() => self.lower_device_side(input, words)?,
            None => None,
        };
        let Some(device) = device else { return Ok(()) };
        let rocm_headers = self.toolchain.rocm().ok().map(|rocm| rocm.root.join("include"));
        let sides = Arc::new(Sides { host, device, rocm_headers });
        for job in &mut self.plan.jobs[first..] {
            if let Action::Run(command) = &mut job.action
                && makes_object(command)
            {
                command.sides = Some(Arc::clone(&sides));
            }
        }
        Ok(())
    }

    /// The first GPU's front end as it would be, if the command made device objects.
    fn lower_device_side(
        &self,
        input: &Input,
        mut words: Vec<OsString>,
    ) -> Result<Option<Command>, Halt> {
        words.extend(["--cuda-compile-host-device".into(), "-Qunused-arguments".into()]);
        let output = input.renamed("o");
        let request = self.request(input, words, Phase::Object, Some(&output))?;
        let Lowered::Steps(lowering) = self.toolchain.lower(self.invocation, &request)? else {
            return Ok(None);
        };
        let Some(Step::Run { tool: Tool::Frontend, program, args }) =
            lowering.steps.into_iter().next()
        else {
            return Ok(None);
        };
        let words = args.into_iter().map(Word::Text).collect();
        let mut command = Command::new(Kind::Compile, program, words);
        precompiled::include_as_text(&mut command, Language::Hip);
        Ok((makes_object(&command) && command.is_for_device()).then_some(command))
    }
}

fn makes_object(command: &Command) -> bool {
    command.kind == Kind::Compile && command.has("-emit-obj")
}
