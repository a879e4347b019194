//! Plans the compile of one HIP, C, C++ or assembly source.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::steps::Destination;
use super::{FileId, Halt, Planner, unit_id};
use crate::invocation::{Diagnostic, Input, Language, Level, Phase, quietly, word};
use crate::options::Opt;
use crate::toolchain::{Capability, Lowered, Lowering, Request, chosen_gpus};

impl Planner<'_> {
    /// Returns the object for the host link, if there is to be one.
    pub(super) fn plan_source(&mut self, input: &Input) -> Result<Option<FileId>, Halt> {
        if self.makes_precompiled_header(input) {
            return self.plan_precompiled_header(input).map(|()| None);
        }
        let invocation = self.invocation;
        let output = self.output_name(input);
        let mut words = self.hip_words(input.language)?;
        words.extend(invocation.compile_words(input.language));
        let lowering = self.lower(input, words.clone(), invocation.phase, output.clone())?;
        let is_kept = invocation.phase != Phase::Link || invocation.args.has(Opt::SaveTemps);
        let destination = Destination { name: output, is_kept };
        let first = self.plan.jobs.len();
        let object = self.plan_steps(input, lowering, &destination)?;
        // No pass takes a preamble under -fgpu-rdc.
        if input.language == Language::Hip && !invocation.args.has(Opt::GpuRdc) {
            self.share_sides(input, first, words)?;
        }
        if input.language == Language::Hip
            && self.takes_default_gpu()
            && let Some(gpu) = self.planned_gpu()
        {
            self.note_default_gpu(&gpu);
        }
        Ok(object)
    }

    /// What a HIP compile needs ahead of the user's options.
    pub(super) fn hip_words(&self, language: Language) -> Result<Vec<OsString>, Halt> {
        if language != Language::Hip {
            return Ok(Vec::new());
        }
        let gpus = chosen_gpus(&self.invocation.args)?;
        // From clang 23 on, the default is another plan.
        let mut own = vec![OsString::from("--no-offload-new-driver")];
        own.extend(gpus.iter().map(|id| format!("--offload-arch={id}").into()));
        let mut words = self.toolchain.rocm_flags(self.invocation, language, &gpus)?;
        words.extend(quietly(own));
        Ok(words)
    }

    /// Has clang lower `words` for one source, and keeps what its driver says.
    pub(super) fn lower(
        &mut self,
        input: &Input,
        words: Vec<OsString>,
        phase: Phase,
        output: Option<PathBuf>,
    ) -> Result<Lowering, Halt> {
        let request = self.request(input, words, phase, output.as_deref())?;
        match self.toolchain.lower(self.invocation, &request)? {
            Lowered::Steps(lowering) => {
                self.keep_messages(&lowering.warnings);
                self.plan.banner.clone_from(&lowering.banner);
                Ok(lowering)
            }
            Lowered::Rejected(messages) => Err(Halt::Rejected(messages)),
            Lowered::Unknown(reason) => Err(Halt::Unplannable(reason)),
        }
    }

    pub(super) fn request<'r>(
        &self,
        input: &'r Input,
        mut words: Vec<OsString>,
        phase: Phase,
        output: Option<&'r Path>,
    ) -> Result<Request<'r>, Halt> {
        let invocation = self.invocation;
        words.push(OsString::from(match phase {
            // The syntax check becomes a mere listing in `plan_steps`.
            Phase::Dependencies | Phase::Syntax => "-fsyntax-only",
            Phase::Preprocess => "-E",
            Phase::Assembly => "-S",
            Phase::Object | Phase::Link => "-c",
        }));
        // Clang sees one part of the command here, and another part may use what this one does not.
        let is_mixed = invocation.sources().any(|other| other.language != input.language);
        if phase == Phase::Link || is_mixed {
            words.push("-Qunused-arguments".into());
        }
        if invocation.program.is_cxx(&invocation.args) {
            words.push("--driver-mode=g++".into());
        }
        let is_saved = invocation.args.has(Opt::SaveTemps);
        if phase == Phase::Link
            && !is_saved
            && self.toolchain.clang.has(Capability::NamesSideOutputsAfterProgram)
            && invocation.derives_names()
        {
            let program = invocation.output().unwrap_or("a".as_ref());
            words.splice(0..0, ["-dumpdir".into(), word([&program, &"-"])]);
        }
        let unit_id = match input.language {
            Language::Hip => unit_id::of(invocation, input)?,
            _ => None,
        };
        Ok(Request { words, language: input.language, source: &input.path, output, unit_id })
    }

    /// Keeps each line of clang's driver once, however many inputs it was said for.
    pub(super) fn keep_messages(&mut self, messages: &[u8]) {
        for line in messages.split_inclusive(|&byte| byte == b'\n') {
            if memchr::memmem::find(&self.plan.clang_messages, line).is_none() {
                self.plan.clang_messages.extend(line);
            }
        }
    }

    /// `None` where clang chooses several names, as it does for device code alone.
    pub(super) fn output_name(&self, input: &Input) -> Option<PathBuf> {
        let invocation = self.invocation;
        let is_device_only =
            input.language == Language::Hip && invocation.sides() == Opt::DeviceOnly;
        let extension =
            match (invocation.phase, invocation.output(), invocation.args.has(Opt::EmitLlvm)) {
                (Phase::Dependencies | Phase::Syntax, ..) => return Some("-".into()),
                (Phase::Link, ..) => "o",
                (_, Some(output), _) => return Some(output.to_owned()),
                _ if is_device_only => return None,
                (Phase::Preprocess, ..) => return Some("-".into()),
                (Phase::Assembly, _, true) => "ll",
                (Phase::Assembly, _, false) => "s",
                (Phase::Object, _, true) => "bc",
                (Phase::Object, _, false) => "o",
            };
        Some(input.renamed(extension))
    }

    /// Whether HIP code is generated for a GPU that nobody chose, and the user wants to know.
    pub(super) fn takes_default_gpu(&self) -> bool {
        let invocation = self.invocation;
        invocation.phase >= Phase::Assembly
            && !invocation.args.has(Opt::NoWarnings)
            && chosen_gpus(&invocation.args).is_ok_and(|gpus| gpus.is_empty())
    }

    /// Such code would fail only when it is run.
    pub(super) fn note_default_gpu(&mut self, gpu: &str) {
        let message =
            format!("no GPU is named, so this builds for {gpu}; choose with --offload-arch=");
        self.diagnose(Diagnostic { level: Level::Note, message });
    }

    /// The first GPU of the latest unit.
    fn planned_gpu(&self) -> Option<String> {
        let unit = self.plan.units.len() - 1;
        let jobs = self.plan.jobs.iter().filter(|job| job.unit == unit);
        jobs.filter_map(|job| job.pass.clone()).find(|pass| pass != "host")
    }
}
