//! OpenCL in a command that is passed through to clang, which would silently lose `-cl-ext`.

use std::ffi::OsString;

use anyhow::{Result, ensure};

use super::{argv, pass};
use crate::plan::Planner;

/// Refuses what clang would get wrong. `reason` says why it gets the command.
pub fn check_passthrough(planner: &mut Planner, reason: &str) -> Result<()> {
    let (invocation, mut checked) = (planner.invocation, Vec::new());
    for input in invocation.sources() {
        if !input.language.is_opencl() || checked.contains(&input.language) {
            continue;
        }
        checked.push(input.language);
        let (pass, name) = (pass::all(invocation, input.language)?.remove(0), input.path.display());
        ensure!(
            pass.gpu.is_none(),
            "{reason}, and clang alone would build '{name}' for the host; \
             write --target={} -mcpu=GPU in place of --offload-arch",
            pass::AMD_TRIPLE
        );
        ensure!(
            !planner.invocation.has_mixed_sources()
                || !pass.options.iter().any(pass::names_extensions),
            "{reason}, and clang alone would misapply -cl-ext; compile '{name}' on its own"
        );
        argv::warn_of_idle_items(planner, &pass);
    }
    Ok(())
}

/// The words that make clang agree with the model, unless they would reach other languages.
pub fn passthrough_argv(planner: &Planner) -> Result<Vec<OsString>> {
    match planner.invocation.sources().next().map(|first| first.language) {
        Some(language) if language.is_opencl() && !planner.invocation.has_mixed_sources() => {
            argv::model_argv(planner, &pass::all(planner.invocation, language)?[0], language)
        }
        _ => Ok(Vec::new()),
    }
}
