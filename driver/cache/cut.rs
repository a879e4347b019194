//! The cut at bitcode: a device pass as a front end and a back end, the second keyed on bitcode.
//!
//! An edit to host code leaves the device's bitcode as it was, and so skips LLVM.

use anyhow::Result;

use super::job::Job;
use super::{Counter, Reason};
use crate::plan::{Artifact, Command, Kind, Outcome, Word};
use crate::toolchain::frontend::{self, Class};

/// What the back end has no use for. Without the warning options, even a hidden warning shows.
const FRONT_END_ONLY: &[Class] = &[
    Class::DeviceLibrary,
    Class::HipOnly,
    Class::Warning,
    Class::Presentation,
    Class::Macro,
    Class::ForcedInclude,
    Class::Listing,
    Class::SearchQuoted,
    Class::SearchUser,
    Class::SearchSystem,
    Class::SearchAfter,
];

/// Whether the command makes a GPU's object from HIP.
pub fn is_device_pass(command: &Command) -> bool {
    command.is_for_device() && command.has("-emit-obj") && command.output_of("-o") == Some(0)
}

pub fn require_safe(command: &Command) -> Result<(), Reason> {
    frontend::first_against(command.options(), Class::Cut)
        .map_or(Ok(()), |option| Err(format!("it has {option}")))
}

/// Makes the command stop at bitcode that keeps all that LLVM's choices depend on.
pub fn stop_at_bitcode(command: &mut Command) {
    command.replace("-emit-obj", &["-emit-llvm-bc", "-emit-llvm-uselists", "-disable-llvm-passes"]);
}

impl Job<'_> {
    /// The object for `bitcode`. `None` if LLVM has anything to say: from bitcode it says it worse.
    pub fn generate(&self, bitcode: Artifact) -> Result<Option<Artifact>> {
        let options = self.command.options();
        let mut args = frontend::without(options, FRONT_END_ONLY);
        args.extend(["-x".into(), "ir".into(), Word::Input(0)]);
        let command = Command { kind: Kind::Generate, args, source: None, ..self.command.clone() };
        let inputs = [bitcode];
        let Ok(job) = Job::new(self.cache, &command, &inputs, self.launcher) else {
            return Ok(None);
        };
        let Ok(key) = job.whole_key() else { return Ok(None) };
        if let Some(outcome) = job.find_whole(key)? {
            self.note(Counter::BackEndHit, "skipped LLVM, since the bitcode is the same");
            return Ok(job.verify_whole(key, outcome)?.outputs.pop());
        }
        let (mut outcome, has_run) = job.obtain(key, Outcome::is_clean)?;
        if !outcome.is_clean() {
            return Ok(None);
        }
        match has_run {
            true => self.note(Counter::BackEndMiss, "cut at bitcode"),
            false => self.note(Counter::BackEndHit, "skipped LLVM, since the server has its work"),
        }
        Ok(outcome.outputs.pop())
    }
}
