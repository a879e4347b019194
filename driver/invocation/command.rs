//! What one command asks for, and the words in which clang gets its options.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::input::{classify, names_linker_input, sides_option};
use super::{DepfileRequest, Environment, Input, Language, Phase, Program};
use super::{quietly, warnings};
use crate::diagnostics::Diagnostic;
use crate::options::{Arg, Args, Condition, FileRole, Opt, Role, Side, for_pass, inner_option};

/// What clang is asked to do with the words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Compile(Language),
    /// Link objects that are all plain host code by now.
    Link,
}

/// One command line, with its inputs and its last phase worked out.
#[derive(Debug)]
pub struct Invocation {
    pub program: Program,
    pub args: Args,
    pub environment: Environment,
    pub inputs: Vec<Input>,
    /// The languages of the inputs, each once.
    pub languages: Vec<Language>,
    pub phase: Phase,
    /// The setting, which unit ids go by.
    pub base_dir: Option<PathBuf>,
}

impl Invocation {
    pub fn new(program: Program, args: Args, environment: Environment) -> Result<Self> {
        let args = program.with_defaults(args)?;
        let phase = Phase::of(&args);
        let inputs = classify(&args, program.is_cxx(&args), phase)?;
        let mut languages: Vec<_> = inputs.iter().map(|input| input.language).collect();
        languages.sort();
        languages.dedup();
        let mut invocation =
            Self { program, args, environment, inputs, languages, phase, base_dir: None };
        // Device code that is not relocatable is complete once it is compiled.
        let is_complete =
            invocation.sides() == Opt::DeviceOnly && !invocation.args.has(Opt::GpuRdc);
        let links_nothing = is_complete || invocation.inputs.iter().all(|input| input.is_header);
        if links_nothing && invocation.compiles_hip() {
            invocation.phase = phase.min(Phase::Object);
        }
        let links_gpu_code = invocation.args.has(Opt::GpuRdc) || invocation.args.has(Opt::HipLink);
        if invocation.compiles_hip() || links_gpu_code {
            invocation.args = warnings::tolerate_ignored_sanitizers(invocation.args)?;
        }
        Ok(invocation)
    }

    /// Gives each `-Xarch_` option the form that the chosen clang takes. OpenCL needs none, since
    /// fatcc hands out its passes' options itself.
    pub fn respell_pass_options(&mut self, has_joined_mllvm: bool) -> Result<()> {
        let is_all_opencl = self.languages.iter().all(|language| language.is_opencl());
        if self.args.has(Opt::ForPass) && !is_all_opencl {
            let respell = |arg: &Arg| {
                let respelled = for_pass::respell(arg, &self.args, has_joined_mllvm)?;
                Ok(Arg { respelled, ..arg.clone() })
            };
            self.args = self.args.iter().map(respell).collect::<Result<_>>()?;
        }
        Ok(())
    }

    /// Refuses what clang's driver would refuse before it ran anything.
    pub fn check(&self) -> Result<()> {
        for input in self.inputs.iter().filter(|input| !input.is_stdin()) {
            // The linker knows more places to look, such as the sysroot.
            if input.language != Language::LinkerInput || self.phase != Phase::Link {
                let name = input.path.display();
                ensure!(input.path.exists(), "no such file or directory: '{name}'");
            }
        }
        let Some(output) = self.output() else { return Ok(()) };
        if !matches!(self.phase, Phase::Link | Phase::Syntax) && self.sources().count() > 1 {
            bail!("cannot specify -o when generating multiple output files");
        }
        let real = |path: &Path| path.canonicalize().ok().filter(|path| path.is_file());
        let real_output = real(output);
        if real_output.is_some() && self.sources().any(|input| real(&input.path) == real_output) {
            bail!("'{}' is both a source and the output; give -o another name", output.display());
        }
        Ok(())
    }

    /// The inputs that are compiled rather than linked.
    pub fn sources(&self) -> impl Iterator<Item = &Input> {
        self.inputs.iter().filter(|input| input.language != Language::LinkerInput)
    }

    /// The input that the argument with this index is, if it is one.
    pub fn input_at(&self, position: usize) -> Option<&Input> {
        let index = self.inputs.binary_search_by_key(&position, |input| input.position);
        self.inputs.get(index.ok()?)
    }

    pub fn has(&self, language: Language) -> bool {
        self.languages.contains(&language)
    }

    /// Whether the sources are in more than one language.
    pub fn has_mixed_sources(&self) -> bool {
        self.languages.iter().filter(|language| **language != Language::LinkerInput).count() > 1
    }

    /// Whether a source is HIP, preprocessed or not.
    pub fn compiles_hip(&self) -> bool {
        self.languages.iter().any(|language| language.is_hip())
    }

    /// Whether the result is the linked device code, without the host's. To sources that are all
    /// in other languages, the option that asks for this means nothing.
    pub fn links_device_code_alone(&self) -> bool {
        let has_objects = self.has(Language::LinkerInput) || self.has(Language::Foreign("ir"));
        self.phase == Phase::Link
            && self.sides() == Opt::DeviceOnly
            && !self.has(Language::Foreign("cuda"))
            && (self.compiles_hip() || has_objects || names_linker_input(&self.args))
    }

    pub fn output(&self) -> Option<&Path> {
        self.args.value(Opt::Output).map(Path::new)
    }

    /// The most jobs to run at once, if an option says.
    pub fn job_limit(&self) -> Result<Option<NonZeroUsize>> {
        let arg = self.args.last_of(&[Opt::OffloadJobs]).filter(|arg| arg.value() != "jobserver");
        let limit = |arg: &Arg| {
            let number = arg.value().to_str().and_then(|text| text.parse().ok());
            number.with_context(|| format!("'{}' needs a number above 0", arg.display()))
        };
        arg.map(limit).transpose()
    }

    /// Which sides of a HIP source are compiled, as the option that asks for them.
    pub fn sides(&self) -> Opt {
        sides_option(&self.args).map_or(Opt::HostAndDevice, Arg::id)
    }

    /// Whether an option makes clang write files that it names after the source or the output.
    pub fn derives_names(&self) -> bool {
        let mut specs = self.args.options().map(|arg| arg.spec);
        specs.any(|spec| spec.file == Some(FileRole::Output) && spec.role == Role::Forward)
    }

    /// Why fatcc passes this command through to clang and does not plan it, if it does so.
    pub fn passthrough_reason(&self) -> Option<String> {
        let args = &self.args;
        let is_foreign = |input: &&Input| matches!(input.language, Language::Foreign(_));
        let links_something = self.phase == Phase::Link && names_linker_input(args);
        let unplanned = match args.options().find(|arg| arg.spec.role == Role::Passthrough) {
            Some(arg) => arg.display(),
            None if self.phase == Phase::Link
                && args.has(Opt::OffloadLto)
                && !args.has(Opt::NewDriver) =>
            {
                "a link with -foffload-lto".into()
            }
            None if self.inputs.is_empty() && !links_something => {
                return Some("there is no input".into());
            }
            // Clang's own command has one target, where fatcc's may have several.
            None if self.languages.iter().any(|language| language.is_opencl())
                && let Some(arg) = args.last_of(&[Opt::CompileDatabase, Opt::RecordArgv]) =>
            {
                format!("OpenCL with {}", arg.display())
            }
            None if self.offloads_openmp() => "OpenMP offloading".into(),
            None => {
                format!("the language {}", self.inputs.iter().find(is_foreign)?.language.name())
            }
        };
        Some(format!("fatcc does not plan {unplanned}"))
    }

    /// Whether there is a `-fopenmp` that no later `-fno-openmp` cancels.
    pub fn has_openmp(&self) -> bool {
        self.args.last_of(&[Opt::Openmp, Opt::NoOpenmp]).map(Arg::id) == Some(Opt::Openmp)
    }

    /// Where nothing is HIP or OpenCL, clang takes `--offload-arch` for OpenMP's GPUs.
    fn offloads_openmp(&self) -> bool {
        let args = &self.args;
        self.has_openmp()
            && args.has(Opt::OffloadArch)
            && !(args.has(Opt::HipLink) || args.has(Opt::GpuRdc) || self.has(Language::Hip))
            && !self.languages.iter().any(|language| language.is_opencl())
    }

    /// Whether diagnostics are in colour, given whether they go to a terminal.
    pub fn wants_color(&self, terminal: bool) -> bool {
        let auto = terminal
            && self.environment.get("NO_COLOR").is_none()
            && self.environment.get("TERM").is_some_and(|term| term != "dumb");
        match self.args.last_of(&[Opt::Color, Opt::ColorWhen]) {
            Some(arg) if arg.id() == Opt::Color => !arg.negated,
            Some(arg) if arg.value() == "always" => true,
            Some(arg) if arg.value() == "never" => false,
            _ => auto,
        }
    }

    /// The depfile of one source, if one is asked for.
    pub fn depfile(&self, input: &Input) -> Result<Option<DepfileRequest>> {
        DepfileRequest::new(&self.args, self.phase, input)
    }

    /// A warning that is on by default and is called `-W{name}`, unless the options turn it off.
    pub fn warning(&self, name: &str, message: &str) -> Option<Diagnostic> {
        Some(warnings::named(warnings::level(&self.args, name)?, name, message))
    }

    /// One warning for each option that no input takes, and each input that nothing uses.
    pub fn unused(&self) -> Vec<Diagnostic> {
        warnings::unused(&self.args, &self.inputs, &self.languages, self.phase)
    }

    /// The options that hold for an input of this language.
    pub fn options_for(&self, language: Language) -> Args {
        self.args.options().filter(|arg| language.takes(arg, &self.args)).cloned().collect()
    }

    /// The words that clang needs in order to compile an input, without names or a phase.
    pub fn compile_argv(&self, language: Language) -> Vec<OsString> {
        let (options, stage) = (self.options_for(language), Stage::Compile(language));
        let mut argv: Vec<_> =
            options.iter().flat_map(|arg| self.argv(arg, stage, &options)).collect();
        // The link takes one file for each source, whatever the number of GPUs.
        if language == Language::Hip && self.links_device_code_alone() {
            argv.push("--gpu-bundle-output".into());
        }
        argv
    }

    /// The words in which clang gets one of `options`; none if it is not for this stage.
    pub fn argv(&self, arg: &Arg, stage: Stage, options: &Args) -> Vec<OsString> {
        let is_for_stage = match stage {
            Stage::Link => arg.spec.condition.is_none() || arg.id() == Opt::CxxStandard,
            // When nothing is linked, clang gets a link option and warns that it is unused.
            Stage::Compile(_) => arg.spec.side != Side::Link || self.phase != Phase::Link,
        };
        let argv = match stage {
            _ if arg.spec.role != Role::Forward || !is_for_stage => Vec::new(),
            Stage::Link => arg.render(),
            Stage::Compile(language) => self.lowered(arg, language, options),
        };
        if arg.quiet { quietly(argv) } else { argv }
    }

    /// One of `options`, as clang spells it for an input of this language.
    pub fn lowered(&self, arg: &Arg, language: Language, options: &Args) -> Vec<OsString> {
        let spelling = |arg: &Arg| {
            let facts = language.facts(&self.args);
            let mut spellings = arg.spec.lowers_to.iter();
            let found = spellings.find(|(condition, _)| Condition::is_met(condition, &facts));
            found.filter(|_| !arg.negated).map(|(_, spelling)| OsString::from(spelling))
        };
        if let Some(inner) = inner_option(arg).filter(|inner| !inner.spec.lowers_to.is_empty()) {
            return spelling(&inner).map_or(Vec::new(), |word| vec![arg.typed[0].clone(), word]);
        }
        if !arg.spec.lowers_to.is_empty() {
            // Not every language has a negation in clang, so a cancelled option is left out.
            return spelling(arg).filter(|_| options.has(arg.id())).into_iter().collect();
        }
        if arg.spec.is_kept_from_gpus() && language == Language::Hip {
            return quietly([vec!["-Xarch_host".into()], arg.render()].concat());
        }
        arg.render()
    }
}
