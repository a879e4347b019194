//! What the program's name asks for.

use std::ffi::OsStr;
use std::path::Path;

use anyhow::Result;

use crate::options::{self, Args, Opt};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Personality {
    /// clang's defaults.
    C,
    /// clang++'s defaults.
    Cxx,
    Hipcc,
    /// hipcc, after a first argument that names clang's directory.
    LinkerHelper,
    Hipconfig,
}

/// The first name that the program's ends with wins, so `amdclang` comes before `clang`.
const NAMES: &[(&str, Personality)] = &[
    ("fatcc++", Personality::Cxx),
    ("fatcc", Personality::C),
    ("amdclang++", Personality::Cxx),
    ("amdclang", Personality::C),
    ("clang++", Personality::Cxx),
    ("clang", Personality::C),
    ("hipcc", Personality::Hipcc),
    ("hipcc_cmake_linker_helper", Personality::LinkerHelper),
    ("hipconfig", Personality::Hipconfig),
];

/// A program's name without its release, or the endings under which ROCm also installs hipcc.
pub fn plain_name(name: &str) -> &str {
    let name = name.trim_end_matches(".pl").trim_end_matches(".bin");
    name.trim_end_matches(|c: char| c.is_ascii_digit() || ".-".contains(c))
}

#[derive(Clone, Debug)]
pub struct Program {
    /// The name as typed, without its directory, for messages.
    pub name: String,
    pub personality: Personality,
    /// From a name such as `aarch64-linux-gnu-fatcc`.
    pub triple: Option<String>,
    /// Set in the place of a real clang, which must get no flag about ROCm that the user did not give.
    pub finds_rocm_itself: bool,
}

impl Program {
    pub fn from_path(path: &OsStr) -> Self {
        let name = Path::new(path).file_name().unwrap_or_default().to_string_lossy().into_owned();
        let (prefix, personality) = NAMES
            .iter()
            .find_map(|(known, personality)| {
                Some((plain_name(&name).strip_suffix(known)?, *personality))
            })
            .unwrap_or(("", Personality::C));
        let triple = prefix.strip_suffix('-').filter(|triple| triple.contains("-linux"));
        Self { triple: triple.map(str::to_owned), personality, name, finds_rocm_itself: false }
    }

    /// Whether its first argument may be a compiler. Any other name stands for a compiler itself.
    pub fn is_launcher(&self) -> bool {
        plain_name(&self.name) == "fatcc"
    }

    pub fn is_hipcc(&self) -> bool {
        matches!(self.personality, Personality::Hipcc | Personality::LinkerHelper)
    }

    /// Whether `.c` is C++ and a link takes the C++ runtime.
    pub fn is_cxx(&self, args: &Args) -> bool {
        args.value(Opt::DriverMode).map_or(self.personality != Personality::C, |mode| mode == "g++")
    }

    /// Puts the options that the name implies first, so that the user's override them.
    pub(super) fn with_defaults(&self, args: Args) -> Result<Args> {
        let Some(triple) = &self.triple else { return Ok(args) };
        let target = options::parse(&[format!("--target={triple}").into()])?;
        Ok(target.into_vec().into_iter().chain(args.into_vec()).collect())
    }
}
