//! A clang that was found, and its lld.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::layouts::{self, Layout};
use super::{Capability, search_dirs};
use crate::invocation::Environment;
use crate::options::Version;

#[derive(Clone, Debug)]
pub struct Clang {
    /// As found. Clang's own search for GCC starts from this spelling.
    pub path: PathBuf,
    pub version: Version,
    /// What led to this one.
    pub reason: &'static str,
    /// The directory of the real program, or `None` behind a wrapper, of which nothing is known.
    pub home: Option<PathBuf>,
}

impl Clang {
    pub fn has(&self, capability: Capability) -> bool {
        capability.is_in(self.version.0)
    }

    /// The directory in which scripts find clang and the other LLVM tools under their plain names.
    pub fn dir(&self) -> &Path {
        self.home.as_deref().or(self.path.parent()).unwrap_or(&self.path)
    }

    pub fn own_lld(&self) -> Option<PathBuf> {
        let beside = self.home.iter().map(|home| home.join("lld"));
        let numbered = self.path.with_file_name(format!("lld-{}", self.version.0));
        beside.chain([numbered]).find(|path| path.is_file())
    }

    pub fn disassembler(&self) -> Result<PathBuf> {
        let numbered = self.path.with_file_name(format!("llvm-objdump-{}", self.version.0));
        let mut paths = [self.dir().join("llvm-objdump"), numbered].into_iter();
        paths.find(|path| path.is_file()).with_context(|| {
            let (path, release) = (self.path.display(), self.version.0);
            format!(
                "found no llvm-objdump beside {path}; install LLVM's tools, such as llvm-{release}"
            )
        })
    }

    /// The lld of this release, else the newest, which links finished objects just as well.
    pub fn lld(&self, environment: &Environment) -> Result<PathBuf> {
        let other = || {
            let dirs = search_dirs(environment);
            let numbered = dirs.iter().flat_map(|dir| layouts::numbered(dir, "lld-"));
            let mut plain = dirs.iter().map(|dir| dir.join("lld"));
            numbered.max().map(|(_, path)| path).or_else(|| plain.find(|path| path.is_file()))
        };
        self.own_lld().or_else(other).with_context(|| {
            let layout = Layout::of(self.path.ancestors().nth(2).unwrap_or(&self.path));
            let remedy = layout.remedy(layout.packages.lld, self.version.0);
            format!("found no lld beside {} or on PATH; run {remedy}", self.path.display())
        })
    }
}
