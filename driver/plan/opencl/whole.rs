//! OpenCL in a command that goes to clang whole, where `-cl-ext` must not be lost in silence.

use std::ffi::OsString;

use anyhow::{Result, ensure};

use super::pass;
use crate::invocation::Language;
use crate::plan::Planner;

impl Planner<'_> {
    /// Refuses what clang would get wrong. `reason` says why it gets the command.
    pub(in crate::plan) fn check_whole_opencl(&mut self, reason: &str) -> Result<()> {
        let invocation = self.invocation;
        for input in invocation.sources().filter(|input| input.language.is_opencl()) {
            let (pass, name) =
                (pass::all(invocation, input.language)?.remove(0), input.path.display());
            ensure!(
                pass.gpu.is_none(),
                "{reason}, and clang alone would build '{name}' for the host; \
                 write --target={} -mcpu=GPU in place of --offload-arch",
                pass::AMD_TRIPLE
            );
            ensure!(
                self.sole_opencl_language().is_some()
                    || !pass.options.iter().any(pass::names_extensions),
                "{reason}, and clang alone would misapply -cl-ext; compile '{name}' on its own"
            );
            self.warn_of_idle_items(&pass);
        }
        Ok(())
    }

    /// The words that make clang agree with the model, unless they would reach other languages.
    pub(in crate::plan) fn whole_opencl_words(&self) -> Result<Vec<OsString>> {
        let Some(language) = self.sole_opencl_language() else { return Ok(Vec::new()) };
        self.model_words(&pass::all(self.invocation, language)?[0], language)
    }

    fn sole_opencl_language(&self) -> Option<Language> {
        let mut languages = self.invocation.sources().map(|input| input.language);
        languages.next().filter(|&first| first.is_opencl() && languages.all(|it| it == first))
    }
}
