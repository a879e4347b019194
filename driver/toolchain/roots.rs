//! The directories that may be the root of a ROCm, in the order in which they are tried.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use super::layouts::{self, LLVM_DIRS, ROOTS, WHEELS};
use super::programs::{is_fatcc, is_script, search_dirs};
use crate::invocation::Environment;

/// The name under which each of AMD's installs offers its compiler.
const AMD_COMPILER: &str = "amdclang++";

/// More links in a row than this are a loop.
const MOST_LINKS: usize = 16;

/// What leads to a root.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Flag(&'static str),
    Variable(&'static str),
    /// The chosen clang is a part of it.
    OwnerOfClang,
    VirtualEnv,
    AboveClang,
    /// It is the prefix in which the chosen clang is installed.
    PrefixOfClang,
    CompilerOnPath,
    Usual,
}

/// `ROCM_HOME` comes late because `env.sh` sets it, and it must not outrank what the user picks
/// after that.
pub const ORDER: &[Source] = &[
    Source::Variable("HIP_PATH"),
    Source::Variable("ROCM_PATH"),
    Source::OwnerOfClang,
    Source::VirtualEnv,
    Source::Variable("CONDA_PREFIX"),
    Source::AboveClang,
    Source::Variable("ROCM_HOME"),
    Source::CompilerOnPath,
    Source::Usual,
];

/// Where clang itself looks, and so all that counts when the launcher form names one.
pub const CLANGS_ORDER: &[Source] = &[
    Source::Variable("HIP_PATH"),
    Source::Variable("ROCM_PATH"),
    Source::OwnerOfClang,
    Source::PrefixOfClang,
    Source::Usual,
];

impl Source {
    /// `clang` is the one that the user chose. A flag's root is on the command line.
    pub fn roots(self, environment: &Environment, clang: Option<&Path>) -> Vec<PathBuf> {
        match self {
            Self::Flag(_) => Vec::new(),
            Self::Variable(name) => Vec::from_iter(environment.path(name)),
            Self::OwnerOfClang => clang.map(owners).unwrap_or_default(),
            Self::VirtualEnv => {
                environment.path("VIRTUAL_ENV").as_deref().map_or(Vec::new(), wheels)
            }
            Self::AboveClang => {
                let above = clang.into_iter().flat_map(|clang| clang.ancestors().skip(2).take(3));
                above.map(Path::to_owned).collect()
            }
            Self::PrefixOfClang => {
                let real = clang.and_then(|clang| clang.canonicalize().ok());
                Vec::from_iter(real.and_then(|real| Some(real.ancestors().nth(2)?.to_owned())))
            }
            Self::CompilerOnPath => {
                let dirs = search_dirs(environment);
                let mut paths = dirs.iter().map(|dir| dir.join(AMD_COMPILER));
                let found = paths.find(|path| path.is_file() && !is_fatcc(path));
                found.as_deref().map(owners).unwrap_or_default()
            }
            Self::Usual => {
                ROOTS.iter().flat_map(|root| layouts::expand(Path::new(""), root, 0)).collect()
            }
        }
    }
}

impl std::fmt::Display for Source {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Flag(name) | Self::Variable(name) => write!(f, "{name} names it"),
            Self::OwnerOfClang | Self::AboveClang | Self::PrefixOfClang => {
                write!(f, "it holds the chosen clang")
            }
            Self::VirtualEnv => write!(f, "the active virtual environment has it"),
            Self::CompilerOnPath => write!(f, "the {AMD_COMPILER} on PATH belongs to it"),
            Self::Usual => write!(f, "it is a usual place"),
        }
    }
}

/// Whether `program` is `amdclang` or `amdclang++`, which only starts the clang of its ROCm.
pub fn is_amds_launcher(program: &Path) -> bool {
    program.file_name().is_some_and(|name| name.as_bytes().starts_with(b"amdclang"))
}

/// The roots of which `compiler`, or a link on the way to it, may be a part.
pub fn owners(compiler: &Path) -> Vec<PathBuf> {
    let follow = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    let (mut roots, mut prefixes) = (Vec::new(), Vec::new());
    for path in std::iter::successors(Some(compiler.to_owned()), follow).take(MOST_LINKS) {
        let Some(dir) = path.parent() else { break };
        if let Some(below) = LLVM_DIRS.iter().find(|below| dir.ends_with(below)) {
            roots.extend(dir.ancestors().nth(Path::new(below).iter().count()).map(without_dots));
        } else if is_amds_launcher(&path)
            && let Some(prefix) = dir.parent().map(without_dots)
        {
            roots.extend(wheels_of_script(&path));
            prefixes.push(prefix);
        }
    }
    // A link in `/usr/bin` may lead to any ROCm, so the place where it ends comes first.
    roots.extend(prefixes.into_iter().rev());
    roots
}

/// The wheels that `program` may start. pip puts a script in `bin`, and the wheel itself under `lib`.
pub fn wheels_of_script(program: &Path) -> Vec<PathBuf> {
    let prefix = program.ancestors().nth(2).filter(|_| is_script(program));
    prefix.map_or(Vec::new(), |prefix| wheels(&without_dots(prefix)))
}

/// The places of ROCm's wheels in the Python environment at `prefix`.
fn wheels(prefix: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(prefix.join("lib")).into_iter().flatten().flatten();
    let pythons = entries.filter(|entry| entry.file_name().as_bytes().starts_with(b"python3"));
    let mut pythons: Vec<_> = pythons.map(|entry| entry.path()).collect();
    pythons.sort();
    let places = pythons.iter().flat_map(|python| WHEELS.iter().map(|wheel| python.join(wheel)));
    places.filter(|place| place.is_dir()).collect()
}

/// A root's name goes into debug information and rpaths, so it is spelled without `..`.
fn without_dots(path: &Path) -> PathBuf {
    let has_dots = path.components().any(|part| part == Component::ParentDir);
    has_dots.then(|| path.canonicalize().ok()).flatten().unwrap_or_else(|| path.to_owned())
}
