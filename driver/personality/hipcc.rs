//! What hipcc does beside compiling: its queries, its verbose lines and its launcher.

use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};

use super::{Platform, translate};
use crate::exec::process;
use crate::invocation::{Environment, Invocation, Language, Phase, quietly, shell_line, word};
use crate::options::Opt;
use crate::plan::argv_for_clang;
use crate::stdout::print;
use crate::toolchain::{Toolchain, chosen_gpus};

pub(super) const LAUNCHER: &str = "HIP_CLANG_LAUNCHER";

/// Moves the linker helper's first argument to `HIP_CLANG_PATH`. FindHIP puts clang's directory there,
/// whether or not that exists.
pub fn take_clang_dir(argv: &mut Vec<OsString>, environment: &mut Environment) {
    let is_dir = |first: &OsString| {
        !matches!(first.as_bytes(), [b'-' | b'@', ..]) && !Path::new(first).is_file()
    };
    if argv.first().is_some_and(is_dir) {
        environment.variables.insert("HIP_CLANG_PATH".into(), argv.remove(0));
    }
}

/// Runs the launcher, if there is one, on plain `fatcc` with all that hipcc implies spelled out.
pub fn run_through_launcher(invocation: &Invocation) -> Result<Option<ExitCode>> {
    let mut argv = invocation.environment.argv(LAUNCHER)?;
    if argv.is_empty() || invocation.inputs.is_empty() {
        return Ok(None);
    }
    let launcher = argv.remove(0);
    argv.push(std::env::current_exe().context("cannot find fatcc's own file")?.into());
    if invocation.program.is_cxx(&invocation.args) {
        argv.push("--driver-mode=g++".into());
    }
    for (position, arg) in invocation.args.iter().enumerate() {
        match invocation.input_at(position) {
            Some(input) => argv.push(input.path.clone().into()),
            None if arg.id() == Opt::Config => {}
            None if arg.quiet => argv.extend(quietly(arg.typed.clone())),
            None => argv.extend(arg.typed.clone()),
        }
    }
    let mut variables = invocation.environment.variables.clone();
    variables.remove(OsStr::new(LAUNCHER));
    // ccache would judge fatcc by its own file, which says nothing of the clang behind it.
    variables.entry("CCACHE_COMPILERCHECK".into()).or_insert("%compiler% --version".into());
    let code = exit_code(Command::new(&launcher).args(argv).env_clear().envs(variables));
    code.map(Some).with_context(|| format!("{LAUNCHER} does not work; correct or unset it"))
}

/// Runs a program on fatcc's own streams, and passes on how it ended.
pub fn exit_code(call: &mut Command) -> Result<ExitCode> {
    let status = process::run(call)?.status;
    let program = call.get_program();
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
        flags.extend(translate::compile_flags(args, environment, true));
        flags.extend(environment.argv(translate::COMPILE_FLAGS_APPEND)?);
    }
    if args.has(Opt::PrintLinkFlags) {
        let rocm = toolchain.rocm()?;
        flags.extend(["--driver-mode=g++".into(), word([&"--rocm-path=", &rocm.root])]);
        flags.extend(translate::link_flags(environment));
        flags.extend(rocm.runtime().map(|dir| word([&"-L", &dir])));
        // A wheel has the runtime only under a name with a version.
        let library = rocm.runtime_library().ok();
        match library.as_deref().and_then(Path::file_name).filter(|name| *name != "libamdhip64.so")
        {
            Some(name) => flags.extend([word([&"-l:", &name]), "-no-hip-rt".into()]),
            None => flags.push("-lamdhip64".into()),
        }
        flags.extend(environment.argv(translate::LINK_FLAGS_APPEND)?);
    }
    print(shell_line(&flags).as_bytes())?;
    Ok(args.has(Opt::ShortVersion) || !flags.is_empty())
}

/// Prints what hipcc prints before it runs clang.
pub fn introduce(invocation: &Invocation, toolchain: &Toolchain, typed: &[OsString]) -> Result<()> {
    let args = &invocation.args;
    let is_printing = match invocation.output() {
        Some(output) => output == Path::new("-"),
        None => invocation.phase <= Phase::Preprocess,
    };
    let bits = args.value(Opt::HipccVerbose).or(invocation.environment.get("HIPCC_VERBOSE"));
    let verbosity = Verbosity::new(bits, is_printing)?;
    let mut paths = vec![("HIP_CLANG_PATH", toolchain.clang.dir())];
    if let Ok(rocm) = toolchain.rocm() {
        paths.extend([("HIP_PATH", &*rocm.root), ("ROCM_PATH", &rocm.root)]);
        paths.extend(rocm.device_libraries().map(|dir| ("DEVICE_LIB_PATH", dir)));
    }
    verbosity.introduce(typed, Platform::AMD, &paths)?;
    if verbosity.bits & Verbosity::COMMAND != 0 {
        verbosity.command(&toolchain.clang.path, &argv_for_clang(invocation, toolchain)?)?;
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

    /// Prints the arguments as they were typed, then the platform and `paths`.
    pub fn introduce(
        &self,
        typed: &[OsString],
        platform: Platform,
        paths: &[(&str, &Path)],
    ) -> io::Result<()> {
        self.line(Self::ARGUMENTS, word([&"hipcc-args: ", &shell_line(typed)]))?;
        let facts = [
            ("HIP_PLATFORM", platform.name.as_ref()),
            ("HIP_COMPILER", platform.compiler.as_ref()),
            ("HIP_RUNTIME", platform.runtime.as_ref()),
        ];
        let mut all = facts.iter().chain(paths);
        all.try_for_each(|(name, value)| self.line(Self::PATHS, word([name, &"=", value])))
    }

    pub fn command(&self, program: &Path, argv: &[OsString]) -> io::Result<()> {
        let line = shell_line(&[&[program.into()], argv].concat());
        self.line(Self::COMMAND, word([&"hipcc-cmd: ", &line]))
    }

    fn line(&self, bit: u32, text: OsString) -> io::Result<()> {
        if self.bits & bit == 0 {
            return Ok(());
        }
        let line = word([&text, &"\n"]).into_encoded_bytes();
        if self.uses_stderr { io::stderr().write_all(&line) } else { print(&line) }
    }
}
