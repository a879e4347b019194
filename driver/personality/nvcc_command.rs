//! Reads a command of hipcc's for NVIDIA's platform, by `toolchains/nvcc.toml`.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::translate::{self, CXX_EXTENSIONS, has_extension, is_for_linker, reads_cxx_as_hip};
use crate::invocation::Environment;
use crate::options::response;

include!(concat!(env!("OUT_DIR"), "/nvcc.rs"));

/// One command in nvcc's words. Inputs and the output stand apart, since it may take several runs.
#[derive(Debug, Default)]
pub struct NvccCommand {
    pub options: Vec<OsString>,
    /// Each input, with the `-x` that it needs.
    pub inputs: Vec<(PathBuf, Option<OsString>)>,
    pub output: Option<OsString>,
}

impl NvccCommand {
    pub fn new(argv: Vec<OsString>, environment: &Environment) -> Result<Self> {
        let mut command = Self::default();
        command.add(argv, environment)?;
        if command.compiles() {
            command.add(environment.argv(translate::COMPILE_FLAGS_APPEND)?, environment)?;
        }
        if command.links() {
            command.add(environment.argv(translate::LINK_FLAGS_APPEND)?, environment)?;
        }
        Ok(command)
    }

    fn compiles(&self) -> bool {
        let is_source = |path| has_extension(path, NVCC_SOURCE_EXTENSIONS);
        self.inputs.iter().any(|(path, language)| language.is_some() || is_source(path))
    }

    pub fn links(&self) -> bool {
        !self.inputs.is_empty() && !self.has(NVCC_STOPS)
    }

    /// Whether one of the options is there, alone or with `=` and a value.
    pub fn has(&self, spellings: &[&str]) -> bool {
        self.options.iter().any(|option| {
            let name = option.as_bytes().split(|&byte| byte == b'=').next();
            spellings.iter().any(|spelling| name == Some(spelling.as_bytes()))
        })
    }

    fn add(&mut self, argv: Vec<OsString>, environment: &Environment) -> Result<()> {
        let argv = response::expand(argv)?.into_iter();
        let mut argv = argv.filter(|word| !word.is_empty()).peekable();
        let mut language = None;
        while let Some(first) = argv.next() {
            let text = first.to_string_lossy();
            if !text.starts_with('-') {
                let path = PathBuf::from(&first);
                let language = language_of(&path, language.as_deref(), environment);
                self.inputs.push((path, language));
                continue;
            }
            let value = match &*text {
                // nvcc's own takes a list of kinds; clang's, which takes none, is for the host.
                "-Werror" if !argv.peek().is_some_and(|next| is_list_of_kinds(next)) => {
                    self.options.push("-Xcompiler=-Werror".into());
                    continue;
                }
                name if NVCC_SEPARATE.contains(&name) => Some(argv.next().with_context(|| {
                    format!("argument to '{name}' is missing (expected 1 value)")
                })?),
                _ => None,
            };
            let after = |starts: &[&str]| {
                let rest = |start: &&str| first.as_bytes().strip_prefix(start.as_bytes());
                starts.iter().find_map(rest).map(|rest| OsStr::from_bytes(rest).to_owned())
            };
            let output = after(&["-o=", "--output-file="]);
            let chosen = after(&["-x=", "--x=", "-x"]);
            match (&*text, value) {
                ("-o" | "--output-file", value) => self.output = value,
                ("-x" | "--x", value) => language = value,
                (_, Some(value)) => self.options.extend([first, value]),
                _ if output.is_some() => self.output = output,
                _ if chosen.is_some() => language = chosen,
                _ => self.options.extend(respelled(&first)?),
            }
        }
        Ok(())
    }
}

/// Whether the word after `-Werror` is nvcc's list of warning kinds: no option, and no file's name.
fn is_list_of_kinds(word: &OsStr) -> bool {
    !word.as_bytes().starts_with(b"-") && !word.as_bytes().contains(&b'.')
}

fn language_of(path: &Path, chosen: Option<&OsStr>, environment: &Environment) -> Option<OsString> {
    let is_cxx = reads_cxx_as_hip(environment) && has_extension(path, CXX_EXTENSIONS);
    match chosen.filter(|name| *name != "none") {
        _ if is_for_linker(path) => None,
        Some(name) if name != "hip" => Some(name.into()),
        Some(_) => Some("cu".into()),
        None => (is_cxx || has_extension(path, NVCC_HIP_EXTENSIONS)).then(|| "cu".into()),
    }
}

/// An option without a separate value, as nvcc spells it.
fn respelled(option: &OsStr) -> Result<Vec<OsString>> {
    let text = option.to_string_lossy();
    let fits = |known: &str| text == known || known.ends_with('=') && text.starts_with(known);
    if let Some((_, argv)) = NVCC_SPELLINGS.iter().find(|(known, _)| fits(known)) {
        return Ok(argv.iter().map(OsString::from).collect());
    }
    if text.starts_with("--hipcc") {
        return Ok(Vec::new());
    }
    let gpus = match text.split_once('=') {
        Some(("--offload-arch" | "--cuda-gpu-arch" | "--amdgpu-target", gpus)) => gpus,
        _ => return Ok(vec![option.into()]),
    };
    let code = |gpu: &str| {
        let n = gpu.strip_prefix("sm_").with_context(|| {
            format!("'{gpu}' is not an NVIDIA GPU; name one such as sm_90, or set HIP_PLATFORM=amd")
        })?;
        // With the PTX too, as -arch gives, so that later GPUs can run it.
        Ok(format!("-gencode=arch=compute_{n},code=[{gpu},compute_{n}]").into())
    };
    gpus.split(',').filter(|gpu| !gpu.is_empty()).map(code).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::argv;

    fn read(line: &str) -> Result<NvccCommand> {
        NvccCommand::new(argv(line), &Environment::default())
    }

    #[test]
    fn only_inputs_get_a_language() {
        let command = read("-MT m.cpp a.cpp b.hip c.c x.o d.cu -o p.cpp -x hip e libz.so").unwrap();
        let inputs = command.inputs.iter();
        let inputs: Vec<_> =
            inputs.map(|(path, x)| (path.to_str().unwrap(), x.is_some())).collect();
        let forced = ["a.cpp", "b.hip", "e"];
        let all = ["a.cpp", "b.hip", "c.c", "x.o", "d.cu", "e", "libz.so"];
        assert_eq!(inputs, all.map(|name| (name, forced.contains(&name))));
        assert_eq!(command.options, ["-MT", "m.cpp"]);
        assert_eq!(command.output.unwrap(), "p.cpp");
    }

    #[test]
    fn clangs_spellings_become_nvccs() {
        for (line, expected) in [
            ("--offload-arch=sm_90", "-gencode=arch=compute_90,code=[sm_90,compute_90]"),
            ("--offload-arch=native -fgpu-rdc --rocm-path=/r", "-arch=native -rdc=true"),
            ("--genco -Werror a.cu -Werror", "-ptx -Xcompiler=-Werror -Xcompiler=-Werror"),
            (
                "-Werror all-warnings -Xcompiler -fgpu-rdc",
                "-Werror all-warnings -Xcompiler -fgpu-rdc",
            ),
        ] {
            assert_eq!(read(line).unwrap().options, argv(expected), "{line}");
        }
        assert!(read("--offload-arch=gfx906").unwrap_err().to_string().contains("sm_90"));
        assert!(read("a.cu -o").unwrap_err().to_string().contains("'-o' is missing"));
    }
}
