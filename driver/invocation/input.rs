//! A command's inputs, and the phase up to which they are taken.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::Language::{self, C, Cxx, Foreign, Hip, LinkerInput};
use crate::options::{Arg, Args, Opt};

/// Where the work ends. Of several that the options name, the earliest wins.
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
    pub fn of(args: &Args) -> Self {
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

/// The inputs in order. `-x` holds for those after it; a C++ driver reads `.c` as C++.
pub fn classify(args: &Args, cxx_driver: bool, phase: Phase) -> Result<Vec<Input>> {
    let is_for_hip =
        args.has(Opt::OffloadArch) || args.all(Opt::Language).any(|arg| arg.value() == "hip");
    let emits_pch = args.all(Opt::Xclang).any(|arg| arg.value() == "-emit-pch");
    let mut forced = None;
    let mut inputs = Vec::new();
    for (position, arg) in args.iter().enumerate() {
        match arg.id() {
            Opt::Language if arg.value() == "none" => forced = None,
            Opt::Language => {
                let known = arg.value().to_str().and_then(Language::from_name);
                forced = Some(known.unwrap_or(Foreign("that -x names")));
            }
            Opt::Input => {
                let path = PathBuf::from(arg.value());
                let language = match (forced, Language::from_extension(&path)) {
                    (Some(language), _) => language,
                    (None, C) if cxx_driver => Cxx,
                    (None, language) if arg.value() != "-" => language,
                    (None, _) if phase > Phase::Preprocess => {
                        bail!("-E or -x required when input is from standard input")
                    }
                    (None, _) => C,
                };
                // A C++ header that is precompiled for HIP sources must be read as HIP.
                let is_cxx_header = language == Foreign("c++-header") && phase >= Phase::Object;
                let is_header = (is_cxx_header || emits_pch) && language != LinkerInput;
                let language = if is_cxx_header && is_for_hip { Hip } else { language };
                // A name after `--` may start with a dash, which the tools would take for an option.
                let is_dashed = matches!(path.as_os_str().as_encoded_bytes(), [b'-', _, ..]);
                let path = if is_dashed { Path::new(".").join(path) } else { path };
                inputs.push(Input { path, language, is_header, position });
            }
            _ => {}
        }
    }
    Ok(inputs)
}

/// Whether an option may give the linker a file, so that a link needs no other input.
pub fn names_linker_input(args: &Args) -> bool {
    args.options().any(|arg| {
        matches!(arg.id(), Opt::Library | Opt::LinkerWords | Opt::LinkerWord)
            || arg.starts_with_any(&["--for-linker"])
    })
}

/// The last of the three options that choose which sides of a HIP source are compiled.
pub fn sides_option(args: &Args) -> Option<&Arg> {
    args.last_of(&[Opt::HostOnly, Opt::DeviceOnly, Opt::HostAndDevice])
}
