//! What hipcc does beside compiling: its queries, its verbose lines and its launcher.

use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context as _, Result};

use super::{Context, print, process};
use crate::invocation::{Invocation, Language, Phase, Platform, hipcc, shell_line, word};
use crate::options::{Arg, Args, Opt};
use crate::plan::Plan;
use crate::toolchain::{Cuda, Toolchain, chosen_gpus};

const LAUNCHER: &str = "HIP_CLANG_LAUNCHER";

impl Context {
    /// Without `HIP_PLATFORM` it is AMD's, unless there is an nvcc and no clang.
    pub(super) fn platform(&self) -> Result<Platform> {
        let only_nvcc = || {
            self.settings.clang.is_none()
                && Cuda::find(&self.environment).is_ok()
                && self.toolchain(&Args::default()).is_err()
        };
        let found = || if only_nvcc() { Platform::Nvidia } else { Platform::Amd };
        Ok(Platform::named(&self.environment)?.unwrap_or_else(found))
    }

    /// FindHIP gives the linker helper clang's folder first, whether or not there is one.
    pub(super) fn take_clang_folder(&mut self, words: &mut Vec<OsString>) {
        let is_folder = |first: &OsString| {
            !matches!(first.as_bytes(), [b'-' | b'@', ..]) && !Path::new(first).is_file()
        };
        if words.first().is_some_and(is_folder) {
            self.environment.variables.insert("HIP_CLANG_PATH".into(), words.remove(0));
        }
    }

    /// Runs the launcher, if there is one, on fatcc with all that hipcc implies spelled out.
    pub(super) fn run_through_launcher(&self, invocation: &Invocation) -> Result<Option<ExitCode>> {
        let mut words = self.environment.words(LAUNCHER)?;
        if words.is_empty() || invocation.inputs.is_empty() {
            return Ok(None);
        }
        let launcher = words.remove(0);
        words.push(std::env::current_exe().context("cannot find fatcc's own file")?.into());
        words.extend(invocation.spelled_out());
        let mut variables = self.environment.variables.clone();
        variables.remove(OsStr::new(LAUNCHER));
        // ccache would judge fatcc by its own file, which says nothing of the clang behind it.
        variables.entry("CCACHE_COMPILERCHECK".into()).or_insert("%compiler% --version".into());
        let call = duct::cmd(&launcher, words).full_env(variables);
        let code = exit_code(&call, launcher.as_ref());
        code.map(Some).with_context(|| format!("{LAUNCHER} does not work; correct or unset it"))
    }
}

/// Runs a program on fatcc's own streams, and passes on how it ended.
pub fn exit_code(call: &duct::Expression, program: &Path) -> Result<ExitCode> {
    let status = process::wait_for(&call.unchecked(), program)?.status;
    let code = status.code().with_context(|| format!("'{}' died ({status})", program.display()))?;
    Ok((code as u8).into())
}

/// Answers `--short-version`, `--cxxflags` and `--ldflags`, and tells whether one was asked.
pub fn answer_queries(invocation: &Invocation, toolchain: &Toolchain) -> Result<bool> {
    let (args, environment) = (&invocation.args, &invocation.environment);
    let mut flags = Vec::new();
    if args.has(Opt::ShortVersion) {
        print(format!("{}\n", toolchain.rocm()?.hip()?.build).as_bytes())?;
    }
    if args.has(Opt::PrintCompileFlags) {
        flags.extend(toolchain.rocm_flags(invocation, Language::Hip, &chosen_gpus(args)?)?);
        flags.extend(hipcc::compile_flags(args, environment, true));
        flags.extend(environment.words(hipcc::COMPILE_FLAGS_APPEND)?);
    }
    if args.has(Opt::PrintLinkFlags) {
        let rocm = toolchain.rocm()?;
        flags.extend(["--driver-mode=g++".into(), word([&"--rocm-path=", &rocm.root])]);
        flags.extend(hipcc::link_flags(environment));
        flags.extend(rocm.runtime().map(|folder| word([&"-L", &folder])));
        flags.push("-lamdhip64".into());
        flags.extend(environment.words(hipcc::LINK_FLAGS_APPEND)?);
    }
    print(shell_line(&flags).as_bytes())?;
    Ok(args.has(Opt::ShortVersion) || !flags.is_empty())
}

/// Prints what hipcc prints before it runs clang.
pub fn introduce(invocation: &Invocation, toolchain: &Toolchain, typed: &[OsString]) -> Result<()> {
    let args = &invocation.args;
    let bits = args.last_of(&[Opt::HipccVerbose]).map(Arg::value);
    let is_printing = match invocation.output() {
        Some(output) => output == Path::new("-"),
        None => invocation.phase <= Phase::Preprocess,
    };
    let verbosity =
        Verbosity::new(bits.or(invocation.environment.get("HIPCC_VERBOSE")), is_printing)?;
    verbosity.arguments(typed)?;
    let mut paths = vec![("HIP_CLANG_PATH", toolchain.clang.folder())];
    if let Ok(rocm) = toolchain.rocm() {
        paths.extend([("HIP_PATH", &*rocm.root), ("ROCM_PATH", &rocm.root)]);
        paths.extend(rocm.device_libraries().map(|folder| ("DEVICE_LIB_PATH", folder)));
    }
    verbosity.paths(Platform::Amd, &paths)?;
    if verbosity.wants(Verbosity::COMMAND) {
        verbosity.command(&toolchain.clang.path, &Plan::words_for_clang(invocation, toolchain)?)?;
    }
    if args.has(Opt::Version)
        && let Ok(hip) = toolchain.rocm().and_then(|rocm| rocm.hip())
    {
        print(format!("HIP version: {}\n", hip.build).as_bytes())?;
    }
    Ok(())
}

/// What `HIPCC_VERBOSE` asks for.
pub struct Verbosity {
    bits: u32,
    /// The lines go to standard output, where scripts look, unless they would spoil a result.
    uses_stderr: bool,
}

impl Verbosity {
    const COMMAND: u32 = 1;
    const PATHS: u32 = 2;
    const ARGUMENTS: u32 = 4;

    pub fn new(bits: Option<&OsStr>, result_is_printed: bool) -> Result<Self> {
        let bits = bits.map_or(Some(0), |bits| bits.to_str()?.trim().parse().ok());
        let bits = bits.context("HIPCC_VERBOSE must be a number from 0 to 7")?;
        Ok(Self { bits, uses_stderr: result_is_printed })
    }

    pub fn arguments(&self, typed: &[OsString]) -> io::Result<()> {
        self.line(Self::ARGUMENTS, || word([&"hipcc-args: ", &shell_line(typed)]))
    }

    pub fn paths(&self, platform: Platform, paths: &[(&str, &Path)]) -> io::Result<()> {
        let facts = [
            ("HIP_PLATFORM", platform.name().as_ref()),
            ("HIP_COMPILER", platform.compiler().as_ref()),
            ("HIP_RUNTIME", platform.runtime().as_ref()),
        ];
        let mut all = facts.iter().chain(paths);
        all.try_for_each(|(name, value)| self.line(Self::PATHS, || word([name, &"=", value])))
    }

    pub fn command(&self, program: &Path, words: &[OsString]) -> io::Result<()> {
        let line = || shell_line(&[&[program.into()], words].concat());
        self.line(Self::COMMAND, || word([&"hipcc-cmd: ", &line()]))
    }

    fn wants(&self, bit: u32) -> bool {
        self.bits & bit != 0
    }

    fn line(&self, bit: u32, text: impl Fn() -> OsString) -> io::Result<()> {
        if !self.wants(bit) {
            return Ok(());
        }
        let line = word([&text(), &"\n"]);
        match self.uses_stderr {
            true => io::stderr().write_all(line.as_bytes()),
            false => print(line.as_bytes()),
        }
    }
}
