//! Arguments, the program's name and the environment become an [`Invocation`].

mod dependencies;
mod environment;
mod forward;
pub mod hipcc;
mod language;
pub mod nvcc;
mod platform;
mod program;
mod settings;
mod warnings;

use std::ffi::{OsStr, OsString};
use std::num::NonZeroUsize;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use bstr::ByteSlice;

use crate::options::{Arg, Args, FileRole, Opt, Role};
pub use dependencies::DepfileRequest;
pub use environment::Environment;
pub use forward::{Stage, quietly};
pub use language::Language;
pub use platform::Platform;
pub use program::{Personality, Program};
pub use settings::{
    KEYS as SETTING_KEYS, PreambleScope, RemoteMode, RemoteSettings, Settings, parse_size,
};
pub use warnings::{Diagnostic, Level, UNUSED};

/// Where the work ends. The earliest stop named wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Dependencies,
    Preprocess,
    Syntax,
    Assembly,
    Object,
    Link,
}

const PHASES: &[(Opt, Phase)] = &[
    (Opt::ListHeaders, Phase::Dependencies),
    (Opt::ListUserHeaders, Phase::Dependencies),
    (Opt::Preprocess, Phase::Preprocess),
    (Opt::SyntaxOnly, Phase::Syntax),
    (Opt::Assembly, Phase::Assembly),
    (Opt::Compile, Phase::Object),
];

impl Phase {
    fn of(args: &Args) -> Self {
        PHASES.iter().find(|(option, _)| args.has(*option)).map_or(Self::Link, |(_, phase)| *phase)
    }
}

#[derive(Clone, Debug)]
pub struct Input {
    /// As typed; `-` is standard input.
    pub path: PathBuf,
    pub language: Language,
    /// Whether it is a header to precompile.
    pub is_header: bool,
    /// Its index among the arguments, since a link keeps their order.
    pub position: usize,
}

impl Input {
    pub fn is_stdin(&self) -> bool {
        self.path == Path::new("-")
    }

    /// The name, in the working directory, of an output made from this input.
    pub fn renamed(&self, extension: &str) -> PathBuf {
        let stem = self.path.file_stem().unwrap_or_default();
        [stem, OsStr::new(extension)].join(OsStr::new(".")).into()
    }
}

/// One command, understood.
#[derive(Debug)]
pub struct Invocation {
    pub program: Program,
    pub args: Args,
    pub environment: Environment,
    pub inputs: Vec<Input>,
    pub phase: Phase,
}

impl Invocation {
    pub fn new(program: Program, args: Args, environment: Environment) -> Result<Self> {
        let args = program.with_defaults(args)?;
        let phase = Phase::of(&args);
        let inputs = language::classify(&args, program.is_cxx(&args), phase)?;
        let mut invocation = Self { program, args, environment, inputs, phase };
        // Device code that is not relocatable is complete once it is compiled.
        let is_complete =
            invocation.sides() == Opt::DeviceOnly && !invocation.args.has(Opt::GpuRdc);
        let links_nothing = is_complete || invocation.inputs.iter().all(|input| input.is_header);
        if links_nothing && invocation.compiles_hip() {
            invocation.phase = phase.min(Phase::Object);
        }
        Ok(invocation)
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
        self.inputs.iter().any(|input| input.language == language)
    }

    /// Whether a source is HIP, preprocessed or not.
    pub fn compiles_hip(&self) -> bool {
        self.inputs.iter().any(|input| input.language.is_hip())
    }

    /// Whether the result is the linked device code, without the host's. To sources that are all
    /// in other languages, the option that asks for this means nothing.
    pub fn links_device_code_alone(&self) -> bool {
        let may_hold_code = |input: &Input| {
            input.language.is_hip()
                || matches!(input.language, Language::LinkerInput | Language::Foreign("ir"))
        };
        self.phase == Phase::Link
            && self.sides() == Opt::DeviceOnly
            && !self.has(Language::Foreign("cuda"))
            && (self.inputs.iter().any(may_hold_code) || names_linker_input(&self.args))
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

    /// Which of the three options that choose a HIP file's sides holds.
    pub fn sides(&self) -> Opt {
        let last = self.args.last_of(&[Opt::HostOnly, Opt::DeviceOnly, Opt::HostAndDevice]);
        last.map_or(Opt::HostAndDevice, |arg| arg.id())
    }

    /// Whether an option makes clang write files that it names after the source or the output.
    pub fn derives_names(&self) -> bool {
        self.args
            .iter()
            .any(|arg| arg.spec.file == Some(FileRole::Output) && arg.spec.role == Role::Forward)
    }

    /// Why fatcc does not plan this command, if it does not.
    pub fn reason_to_leave_whole(&self) -> Option<String> {
        let is_whole = |arg: &&Arg| arg.spec.role == Role::Whole;
        let option = self.args.iter().find(is_whole).map(|arg| arg.display());
        let option =
            option.or_else(|| self.args.has(Opt::NewDriver).then(|| "--offload-new-driver".into()));
        if let Some(option) = option {
            return Some(format!("fatcc does not plan {option}"));
        }
        if self.inputs.is_empty() && !(self.phase == Phase::Link && names_linker_input(&self.args))
        {
            return Some("there is no input".into());
        }
        if self.offloads_openmp() {
            return Some("fatcc does not plan OpenMP offloading".into());
        }
        let foreign =
            self.inputs.iter().find(|input| matches!(input.language, Language::Foreign(_)));
        foreign.map(|input| format!("fatcc does not plan the language {}", input.language.name()))
    }

    /// Where nothing is HIP or OpenCL, clang takes `--offload-arch` for OpenMP's GPUs.
    fn offloads_openmp(&self) -> bool {
        let args = &self.args;
        let openmp = args.last_of(&[Opt::Openmp, Opt::NoOpenmp]).map(Arg::id);
        openmp == Some(Opt::Openmp)
            && args.has(Opt::OffloadArch)
            && !(args.has(Opt::HipLink) || args.has(Opt::GpuRdc) || self.has(Language::Hip))
            && !self.inputs.iter().any(|input| input.language.is_opencl())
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
}

/// Whether an option may give the linker a file, so that a link needs no other input.
fn names_linker_input(args: &Args) -> bool {
    args.iter().any(|arg| {
        matches!(arg.id(), Opt::Library | Opt::LinkerWords | Opt::LinkerWord)
            || arg.starts_with_any(&["--for-linker"])
    })
}

/// One word made of several parts.
pub fn word<const N: usize>(parts: [&dyn AsRef<OsStr>; N]) -> OsString {
    parts.into_iter().map(|part| part.as_ref()).collect()
}

/// The words as a line that a shell splits into the same words. It is only ever printed.
pub fn shell_line(words: &[OsString]) -> OsString {
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"%+,-./:=@_".contains(byte);
    let quoted = |word: &OsString| match word.as_bytes() {
        bytes if !bytes.is_empty() && bytes.iter().all(is_plain) => word.clone(),
        bytes => OsString::from_vec([b"'", &bytes.replace("'", r"'\''")[..], b"'"].concat()),
    };
    words.iter().map(quoted).collect::<Vec<_>>().join(OsStr::new(" "))
}

#[cfg(test)]
pub mod tests;
