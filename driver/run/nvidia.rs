//! hipcc on NVIDIA's platform, where nvcc does the work.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};

use super::hipcc::Verbosity;
use super::stand_ins::TEXTURE_REFERENCES;
use super::{Context, print};
use crate::invocation::nvcc::{NVCC_FLAGS, NvccCommand};
use crate::invocation::{Platform, shell_line, word};
use crate::options::Args;
use crate::toolchain::{Cuda, Rocm};

/// The options under which nvcc writes to standard output, unless there is a `-o`.
const PRINTING: &[&str] = &["-E", "-M", "-MM"];

impl Context {
    pub(super) fn run_nvcc(&self, words: Vec<OsString>) -> Result<ExitCode> {
        let environment = &self.environment;
        let cuda = Cuda::find(environment)?;
        let rocm = self.hip_for_nvidia()?;
        let command = NvccCommand::new(words.clone(), environment)?;
        let (compile_flags, link_flags) = (self.nvcc_flags(&rocm)?, link_flags(&cuda, &command));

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
        verbosity.arguments(&words)?;
        verbosity
            .paths(Platform::Nvidia, &[("HIP_PATH", &rocm.root), ("CUDA_PATH", &cuda.root)])?;

        for run in self.runs(&command, &link_flags)? {
            let words = [&compile_flags[..], &run].concat();
            verbosity.command(&cuda.nvcc, &words)?;
            let call =
                duct::cmd(cuda.nvcc.as_os_str(), words).env("TMPDIR", self.scratch.folder()?);
            let code = super::hipcc::exit_code(&call, &cuda.nvcc)?;
            if code != ExitCode::SUCCESS {
                return Ok(code);
            }
        }
        if command.has(&["--version"]) {
            print(&super::version::variables(environment))?;
        }
        Ok(ExitCode::SUCCESS)
    }

    /// Only HIP's headers are needed, so this asks for no clang.
    pub(super) fn hip_for_nvidia(&self) -> Result<Rocm> {
        Rocm::find(&Args::default(), &self.environment, None).map_err(anyhow::Error::msg)
    }

    fn nvcc_flags(&self, rocm: &Rocm) -> Result<Vec<OsString>> {
        let mut flags: Vec<_> = NVCC_FLAGS.iter().map(OsString::from).collect();
        // Ahead of any -I of the user's that names HIP's own folder.
        flags.extend(self.header_fixes(rocm)?.map(|folder| word([&"-I", &folder])));
        // Naming the system's folder would break libstdc++'s #include_next.
        if !rocm.is_system() {
            flags.extend(["-isystem".into(), rocm.root.join("include").into()]);
        }
        Ok(flags)
    }

    /// A folder of headers that make this HIP compile with CUDA 12, if it predates that.
    pub(super) fn header_fixes(&self, rocm: &Rocm) -> Result<Option<PathBuf>> {
        let header = std::fs::read(rocm.root.join(TEXTURE_REFERENCES.path)).unwrap_or_default();
        let has = |text: &str| memchr::memmem::find(&header, text.as_bytes()).is_some();
        if !has("cudaBindTexture") || has("12000") {
            return Ok(None);
        }
        let root = TEXTURE_REFERENCES.provide(&self.environment).or_else(|_| {
            let folder = self.scratch.folder()?;
            TEXTURE_REFERENCES.write_under(folder).map(|()| folder.to_owned())
        });
        Ok(Some(root?.join("include")))
    }

    /// nvcc's `-x` holds for every input, so a mixed command compiles its sources one by one.
    fn runs(&self, command: &NvccCommand, link_flags: &[OsString]) -> Result<Vec<Vec<OsString>>> {
        let run = |language: &Option<OsString>, paths: &[&Path], output: Option<&OsStr>| {
            let mut words = command.options.clone();
            words.extend(language.iter().flat_map(|name| ["-x".into(), name.clone()]));
            words.extend(paths.iter().map(OsString::from));
            words.extend(output.into_iter().flat_map(|name| ["-o".into(), name.into()]));
            words
        };
        let (inputs, output) = (&command.inputs, command.output.as_deref());
        let link_flags = if command.links() { link_flags } else { &[] };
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
            let object = self.scratch.path("source.o")?;
            runs.push([run(language, &[path], Some(object.as_ref())), vec!["-c".into()]].concat());
            objects.push(object);
        }
        let objects: Vec<_> = objects.iter().map(PathBuf::as_path).collect();
        runs.push([&run(&None, &objects, output), link_flags].concat());
        Ok(runs)
    }
}

fn link_flags(cuda: &Cuda, command: &NvccCommand) -> Vec<OsString> {
    let mut flags = vec![OsString::from("-lcuda")];
    if !command.has(&["-cudart", "--cudart"]) {
        flags.push("-lcudart".into());
        if let Some(folder) = cuda.runtime() {
            flags.extend([word([&"-L", &folder]), word([&"-Xlinker=-rpath=", &folder])]);
        }
    }
    flags
}
