//! hipcc on NVIDIA's platform, where nvcc does the work.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Result, ensure};

use super::cuda::Cuda;
use super::hipcc::{Verbosity, exit_code};
use super::nvcc_command::{NVCC_FLAGS, NvccCommand};
use super::{Platform, rocm_shims, version};
use crate::invocation::{shell_line, word};
use crate::options::Args;
use crate::session::Session;
use crate::stdout::print;
use crate::toolchain::Rocm;

/// The options under which nvcc writes to standard output, unless there is a `-o`.
const PRINTING: &[&str] = &["-E", "-M", "-MM"];

pub fn run(session: &Session, argv: Vec<OsString>) -> Result<ExitCode> {
    let environment = &session.environment;
    let cuda = Cuda::find(environment)?;
    let rocm = find_hip(session)?;
    let command = NvccCommand::new(argv.clone(), environment)?;
    let (compile_flags, link_flags) = (compile_flags(session, &rocm)?, link_flags(&cuda, &command));

    let version = &rocm.hip()?.build;
    let answers = [
        ("--short-version", OsString::from(format!("{version}\n"))),
        ("--cxxflags", shell_line(&compile_flags)),
        ("--ldflags", shell_line(&link_flags)),
    ];
    if let Some((_, answer)) = answers.iter().find(|(query, _)| command.has(&[query])) {
        print(answer.as_encoded_bytes())?;
        return Ok(ExitCode::SUCCESS);
    }
    if command.has(&["--version"]) {
        print(format!("HIP version: {version}\n").as_bytes())?;
    }
    let is_printing = command.has(PRINTING) && command.output.is_none();
    let verbosity = Verbosity::new(environment.get("HIPCC_VERBOSE"), is_printing)?;
    let paths = [("HIP_PATH", &*rocm.root), ("CUDA_PATH", &cuda.root)];
    verbosity.introduce(&argv, Platform::NVIDIA, &paths)?;

    for run in runs(session, &command, &link_flags)? {
        let argv = [&compile_flags[..], &run].concat();
        verbosity.command(&cuda.nvcc, &argv)?;
        let mut call = Command::new(&cuda.nvcc);
        let code = exit_code(call.args(argv).env("TMPDIR", session.scratch.dir()?))?;
        if code != ExitCode::SUCCESS {
            return Ok(code);
        }
    }
    if command.has(&["--version"]) {
        print(&version::variables(environment))?;
    }
    Ok(ExitCode::SUCCESS)
}

/// Finds HIP without looking for a clang, since nvcc needs only the headers.
pub fn find_hip(session: &Session) -> Result<Rocm> {
    Rocm::find(&Args::default(), &session.environment, None).map_err(anyhow::Error::msg)
}

fn compile_flags(session: &Session, rocm: &Rocm) -> Result<Vec<OsString>> {
    let mut flags: Vec<_> = NVCC_FLAGS.iter().map(OsString::from).collect();
    // Ahead of any -I of the user's that names HIP's own directory.
    flags.extend(rocm_shims::cuda_12_headers(session, rocm)?.map(|dir| word([&"-I", &dir])));
    // Naming the system's directory would break libstdc++'s #include_next.
    if !rocm.is_system() {
        flags.extend(["-isystem".into(), rocm.root.join("include").into()]);
    }
    Ok(flags)
}

/// The words of each run of nvcc. Its `-x` holds for every input, so a mixed command compiles its
/// sources one by one. `link` has the flags for a link.
fn runs(session: &Session, command: &NvccCommand, link: &[OsString]) -> Result<Vec<Vec<OsString>>> {
    let run = |language: &Option<OsString>, paths: &[&Path], output: Option<&OsStr>| {
        let mut argv = command.options.clone();
        argv.extend(language.iter().flat_map(|name| ["-x".into(), name.clone()]));
        argv.extend(paths.iter().map(OsString::from));
        argv.extend(output.into_iter().flat_map(|name| ["-o".into(), name.into()]));
        argv
    };
    let (inputs, output) = (&command.inputs, command.output.as_deref());
    let link_flags = if command.links() { link } else { &[] };
    let first = inputs.first().and_then(|(_, language)| language.clone());
    if inputs.iter().all(|(_, language)| *language == first) {
        let paths: Vec<_> = inputs.iter().map(|(path, _)| path.as_path()).collect();
        return Ok(vec![[&run(&first, &paths, output), link_flags].concat()]);
    }
    if !command.links() {
        ensure!(output.is_none(), "cannot specify -o when generating multiple output files");
        return Ok(inputs.iter().map(|(path, x)| run(x, &[path], None)).collect());
    }
    let (mut runs, mut objects) = (Vec::new(), Vec::new());
    for (path, language) in inputs {
        if language.is_none() {
            objects.push(path.clone());
            continue;
        }
        let object = session.scratch.path("source.o")?;
        runs.push([run(language, &[path], Some(object.as_ref())), vec!["-c".into()]].concat());
        objects.push(object);
    }
    let objects: Vec<_> = objects.iter().map(PathBuf::as_path).collect();
    runs.push([&run(&None, &objects, output), link_flags].concat());
    Ok(runs)
}

fn link_flags(cuda: &Cuda, command: &NvccCommand) -> Vec<OsString> {
    let mut flags = vec![OsString::from("-lcuda")];
    if !command.has(&["-cudart", "--cudart"]) {
        flags.push("-lcudart".into());
        if let Some(dir) = cuda.runtime() {
            flags.extend([word([&"-L", &dir]), word([&"-Xlinker=-rpath=", &dir])]);
        }
    }
    flags
}
