//! Each input's language, by `-x` or by extension.

use std::path::Path;

use anyhow::Result;

use crate::opencl::Standard;
use crate::options::{Arg, Args, Opt, Version, inner_option};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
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
        match self {
            Foreign(name) => name,
            _ => LANGUAGES.iter().find(|row| row.0 == self).map_or("none", |row| row.1),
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

    /// The version that each name in a `parse-if` condition has for an input of this language.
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

    /// Whether an input of this language gets `arg`, which is one of `args`.
    pub fn takes(self, arg: &Arg, args: &Args) -> bool {
        inner_option(arg).as_ref().unwrap_or(arg).spec.applies(&self.facts(args))
    }

    /// The standard of an OpenCL input: that of `-cl-std=` or `-std=`, or the language's default.
    pub fn opencl_standard(self, args: &Args) -> Result<&'static Standard> {
        Standard::named(&match args.last_of(&[Opt::ClStandard, Opt::ClStandardAsStd]) {
            Some(arg) if arg.id() == Opt::ClStandard => arg.value().display().to_string(),
            Some(arg) => format!("CL{}", arg.value().to_ascii_uppercase().display()),
            None if self == OpenClCxx => Standard::DEFAULT_CXX.into(),
            None => Standard::DEFAULT_C.into(),
        })
    }

    /// The version of OpenCL C that the input is in; C++ for OpenCL builds on 2.0 or later.
    /// The planner refuses an unknown standard.
    fn opencl_version(self, args: &Args) -> Version {
        let version = self.opencl_standard(args).map(|standard| standard.version);
        let version = version.map_or(Version(1, 2), |version| Version(version.0, version.1));
        if self == OpenClCxx { version.max(Version(2, 0)) } else { version }
    }
}
