//! What fatcc does not plan goes to clang as one job, so that it still builds.

use std::ffi::OsString;

use anyhow::Result;

use super::link::Link;
use super::rdc::DeviceLinker;
use super::steps::names_own_warning;
use super::{Action, Command, FileId, Kind, Plan, Planner, Word};
use crate::invocation::{Invocation, Language, Phase, quietly};
use crate::options::{Arg, Opt, Side};
use crate::toolchain::{Toolchain, chosen_gpus};

/// Options that clang has already had the effect of, or that only fatcc knows.
const SPENT: &[Opt] = &[
    Opt::Config,
    Opt::RspQuoting,
    Opt::OffloadJobs,
    Opt::DryRun,
    Opt::DriverMode,
    Opt::ClExt,
    Opt::ClNoSubgroupIfp,
    Opt::HipccVerbose,
    Opt::RuntimeLinkage,
];

/// Clang's arguments, with the files that fatcc makes for it.
#[derive(Default)]
struct ClangLine {
    words: Vec<Word>,
    files: Vec<FileId>,
}

impl ClangLine {
    fn add_words(&mut self, words: impl IntoIterator<Item = OsString>) {
        let words = words.into_iter().filter(|word| !names_own_warning(word));
        self.words.extend(words.map(Word::Text));
    }

    fn add_file(&mut self, file: FileId) {
        self.words.push(Word::Input(self.files.len()));
        self.files.push(file);
    }

    /// The words, for a line without files of fatcc's.
    fn texts(&self) -> Vec<OsString> {
        self.words.iter().map(|word| word.text().to_owned()).collect()
    }
}

impl Plan {
    /// The arguments with which clang alone would do the command.
    pub fn words_for_clang(
        invocation: &Invocation,
        toolchain: &Toolchain,
    ) -> Result<Vec<OsString>> {
        let planner = Planner { invocation, toolchain, color: false, plan: Self::default() };
        Ok(planner.clang_line(None, &DeviceLinker::Nobody)?.texts())
    }
}

impl Planner<'_> {
    pub(super) fn plan_whole(mut self, reason: String) -> Result<Plan> {
        self.check_whole_opencl(&reason)?;
        let first = self.invocation.inputs.first();
        self.plan.units.push(first.map_or("command".into(), |it| it.path.display().to_string()));
        let mut line = self.clang_line(None, &DeviceLinker::Nobody)?;
        let words = line.texts();
        if self.invocation.has(Language::Hip)
            && self.takes_default_gpu()
            && let Some(gpu) = self.clangs_gpu(&words)
        {
            self.note_default_gpu(&gpu);
        }
        if self.clang_links() {
            let mut link = self.find_link(&[])?;
            let linker = self.hand_over_device_link(&mut link, &reason, &words)?;
            line = self.clang_line(Some(&link), &linker)?;
            if self.invocation.links_device_code_alone() {
                self.check_clang_links_device_code(&reason, &line.texts())?;
            }
        }
        let command = Command::new(Kind::Whole, self.toolchain.clang.path.clone(), line.words);
        self.add_job(Action::Run(command), line.files, Vec::new());
        self.plan.left_whole = Some(reason);
        Ok(self.plan)
    }

    /// `link` is what fatcc has learned of the link's files, and made of them.
    fn clang_line(&self, link: Option<&Link>, linker: &DeviceLinker) -> Result<ClangLine> {
        let (invocation, args) = (self.invocation, &self.invocation.args);
        let mut line = ClangLine::default();
        // Clang knows -cc1 only as its first word.
        if let Some(tool) = args.last_of(&[Opt::ToolMode]) {
            line.words.extend(tool.typed.iter().map(Word::from));
            return Ok(line);
        }
        line.add_words(self.leading_words()?);
        // It comes first, so that no archive's own fat binary is taken in its place.
        if let Some(stub) = link.and_then(|link| link.stub) {
            line.add_file(stub);
        }
        let is_hip = invocation.compiles_hip();
        // With the option, clang would link the same device code again.
        let drops_rdc =
            matches!(linker, DeviceLinker::Fatcc) && !invocation.has(Language::Foreign("cuda"));
        let is_spent =
            |arg: &Arg| SPENT.contains(&arg.id()) || (drops_rdc && arg.id() == Opt::GpuRdc);
        for (position, arg) in args.iter().enumerate().filter(|(_, arg)| !is_spent(arg)) {
            let made = link.and_then(|link| link.objects.get(&position));
            match (made, invocation.input_at(position)) {
                (Some(file), _) => line.add_file(*file),
                (_, Some(input)) => line.add_words([input.path.clone().into()]),
                _ => line.add_words(self.whole_words(arg, is_hip)),
            }
        }
        if invocation.phase == Phase::Link {
            line.add_words(quietly(self.linking_words(link, linker)?));
        }
        Ok(line)
    }

    /// What clang needs after the user's words in order to link device code and the runtimes.
    fn linking_words(&self, link: Option<&Link>, linker: &DeviceLinker) -> Result<Vec<OsString>> {
        let (invocation, args) = (self.invocation, &self.invocation.args);
        let has_files =
            !invocation.inputs.is_empty() || link.is_some_and(|link| !link.inputs.files.is_empty());
        // Without --hip-link, clang would link such objects and drop their device code.
        let has_rdc_objects = args.has(Opt::GpuRdc)
            && has_files
            && !invocation.has(Language::Foreign("cuda"))
            && !args.has(Opt::Openmp);
        let mut words: Vec<OsString> = Vec::new();
        match linker {
            DeviceLinker::Clang(gpus) => {
                words.extend(["-fgpu-rdc".into(), "--hip-link".into()]);
                words.extend(gpus.iter().map(|gpu| format!("--offload-arch={gpu}").into()));
            }
            _ if has_rdc_objects => words.push("--hip-link".into()),
            _ => {}
        }
        // Any word for the host's linker would make clang 15 run it.
        if invocation.links_device_code_alone() {
            return Ok(words);
        }
        let is_hip = invocation.compiles_hip() || args.has(Opt::HipLink) || has_rdc_objects;
        if is_hip || !matches!(linker, DeviceLinker::Nobody) {
            words.extend(self.runtime_words(true, true)?);
        }
        // The device link may have used what the rest does not.
        if matches!(linker, DeviceLinker::Fatcc) {
            words.push("-Qunused-arguments".into());
        }
        if link.is_some_and(|link| link.survey.has_new_driver_code && !link.is_partial) {
            words.push("--offload-link".into());
        }
        Ok(words)
    }

    /// What clang needs ahead of the user's words.
    fn leading_words(&self) -> Result<Vec<OsString>> {
        let (invocation, args) = (self.invocation, &self.invocation.args);
        let mut words = match args.last_of(&[Opt::DriverMode]) {
            Some(mode) => mode.render(),
            None if invocation.program.is_cxx(args) => vec!["--driver-mode=g++".into()],
            None => Vec::new(),
        };
        words.extend(self.whole_opencl_words()?);
        if invocation.compiles_hip() {
            words.extend(self.toolchain.rocm_flags(
                invocation,
                Language::Hip,
                &chosen_gpus(args)?,
            )?);
        } else {
            // With `-v` clang then names the ROCm in use, which is how CMake finds it.
            words.extend(self.toolchain.rocm_location(invocation));
        }
        Ok(words)
    }

    /// The GPU that clang would take for a HIP source if none is named.
    pub(super) fn clangs_gpu(&self, words: &[OsString]) -> Option<String> {
        let transcript = self.toolchain.ask(self.invocation, words.to_vec()).ok()?.ok()?;
        let pairs = transcript.commands.iter().flat_map(|command| command.windows(2));
        let mut cpus =
            pairs.filter(|pair| pair[0] == "-target-cpu").filter_map(|it| it[1].to_str());
        cpus.find(|cpu| cpu.starts_with("gfx")).map(str::to_owned)
    }

    fn whole_words(&self, arg: &Arg, is_hip: bool) -> Vec<OsString> {
        let invocation = self.invocation;
        let is_translated =
            !arg.spec.lowers_to.is_empty() || (is_hip && arg.spec.side == Side::Host);
        let words = match invocation.sources().next() {
            Some(first) if is_translated => {
                let language = if is_hip { Language::Hip } else { first.language };
                invocation.lowered(arg, language, &invocation.options_for(language))
            }
            _ => arg.render(),
        };
        if arg.quiet { quietly(words) } else { words }
    }
}
