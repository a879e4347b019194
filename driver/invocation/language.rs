//! Each input's language, by `-x` or by extension.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::{Input, Phase};
use crate::options::{Args, Opt, Version};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Hip,
    OpenCl,
    OpenClCxx,
    C,
    Cxx,
    Assembly,
    AssemblyWithCpp,
    /// An object, an archive, or anything else for the linker.
    LinkerInput,
    /// One that fatcc leaves to clang, by clang's name for it.
    Foreign(&'static str),
}

use Language::*;

/// Each language with its `-x` name and its extensions.
const LANGUAGES: &[(Language, &str, &[&str])] = &[
    (Hip, "hip", &["hip"]),
    (OpenCl, "cl", &["cl"]),
    (OpenClCxx, "clcpp", &["clcpp"]),
    (C, "c", &["c"]),
    (Cxx, "c++", &["cpp", "cc", "cxx", "c++", "cp", "C", "CC", "CPP", "CXX", "C++"]),
    (Assembly, "assembler", &["s", "asm"]),
    (AssemblyWithCpp, "assembler-with-cpp", &["S", "sx"]),
    (Foreign("cuda"), "cuda", &["cu", "cui"]),
    (Foreign("hip-cpp-output"), "hip-cpp-output", &["hipi"]),
    (Foreign("cpp-output"), "cpp-output", &["i", "ii", "iim", "iih"]),
    (Foreign("c-header"), "c-header", &["h"]),
    (Foreign("c++-header"), "c++-header", &["hh", "hpp", "hxx", "H"]),
    (Foreign("c++-module"), "c++-module", &["cppm", "ccm", "cxxm", "c++m", "pcm"]),
    (Foreign("objective-c"), "objective-c", &["m", "mm", "M", "mi", "mii"]),
    (Foreign("ir"), "ir", &["ll", "bc"]),
    (Foreign("ast"), "ast", &["ast", "pch", "gch"]),
    (Foreign("f95"), "f95", &["f", "F", "for", "f90", "F90", "f95", "F95"]),
    (Foreign("hlsl"), "hlsl", &["hlsl"]),
];

impl Language {
    /// The name that `-x` takes.
    pub fn name(self) -> &'static str {
        let row = LANGUAGES.iter().find(|(language, ..)| *language == self);
        match (self, row) {
            (Foreign(name), _) | (_, Some(&(_, name, _))) => name,
            _ => "none",
        }
    }

    pub fn from_name(name: &str) -> Option<Self> {
        LANGUAGES.iter().find(|row| row.1 == name).map(|row| row.0)
    }

    pub fn from_extension(path: &Path) -> Self {
        let extension = path.extension().and_then(|extension| extension.to_str()).unwrap_or("");
        LANGUAGES.iter().find(|row| row.2.contains(&extension)).map_or(LinkerInput, |row| row.0)
    }

    /// Whether it is HIP, preprocessed or not.
    pub fn is_hip(self) -> bool {
        matches!(self, Hip | Foreign("hip-cpp-output"))
    }

    pub fn is_opencl(self) -> bool {
        matches!(self, OpenCl | OpenClCxx)
    }

    /// The answers that a `parse-if` condition gets for an input of this language.
    pub fn facts(self, args: &Args) -> impl Fn(&str) -> Option<Version> + use<> {
        let (name, version) = match self {
            // An object may hold HIP code, and CUDA shares HIP's options.
            Hip | LinkerInput | Foreign("cuda" | "hip-cpp-output") => ("hip", Version::default()),
            OpenCl | OpenClCxx => ("opencl", self.opencl_version(args)),
            C | Foreign("c-header") => ("c", Version::default()),
            Assembly | AssemblyWithCpp => ("asm", Version::default()),
            Cxx | Foreign(_) => ("cxx", Version::default()),
        };
        move |asked| (asked == name).then_some(version)
    }

    /// The version of OpenCL C that the input is in, or that its C++ for OpenCL builds on.
    fn opencl_version(self, args: &Args) -> Version {
        let standard = args.last_of(&[Opt::ClStandard, Opt::ClStandardAsStd]);
        let standard = standard.map(|arg| arg.value().to_string_lossy()).unwrap_or_default();
        match standard.trim_start_matches(char::is_alphabetic) {
            "++2021" => Version(3, 0),
            number if number.starts_with("++") || self == OpenClCxx => Version(2, 0),
            number => number.parse().unwrap_or(Version(1, 2)),
        }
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
                inputs.push(Input { path: undashed(path), language, is_header, position });
            }
            _ => {}
        }
    }
    Ok(inputs)
}

/// A name after `--` may start with a dash, which the tools would take for an option.
fn undashed(path: PathBuf) -> PathBuf {
    match path.as_os_str().as_bytes() {
        [b'-', _, ..] => Path::new(".").join(path),
        _ => path,
    }
}
