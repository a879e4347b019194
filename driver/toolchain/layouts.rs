//! The compiled form of `toolchains/layouts.toml`.

use std::fs;
use std::path::{Path, PathBuf};

use crate::options::{Condition, Version};

#[derive(Debug)]
pub struct Layout {
    pub name: &'static str,
    markers: &'static [&'static str],
    pub clang: &'static [&'static str],
    pub runtime: &'static [&'static str],
    pub device_libraries: &'static [&'static str],
    install: &'static str,
    pub packages: Packages,
}

#[derive(Debug)]
pub struct Packages {
    pub clang: &'static str,
    pub lld: &'static str,
    pub hip: &'static str,
    pub device_libraries: &'static str,
}

include!(concat!(env!("OUT_DIR"), "/layouts.rs"));

impl Layout {
    pub fn of(root: &Path) -> &'static Self {
        let fits = |layout: &&Self| layout.markers.iter().any(|marker| root.join(marker).exists());
        LAYOUTS.iter().find(fits).unwrap_or(Self::system())
    }

    /// The layout of a distribution's own packages.
    pub fn system() -> &'static Self {
        &LAYOUTS[LAYOUTS.len() - 1]
    }

    /// The command that installs one of this layout's packages.
    pub fn remedy(&self, package: &str, llvm: u32) -> String {
        format!("`{} {}`", self.install, package.replace("{llvm}", &llvm.to_string()))
    }
}

/// The LLVM release that goes with a HIP version; without one, the oldest that fatcc knows.
pub fn llvm_for(hip: Option<Version>) -> u32 {
    let release = RELEASES.iter().find(|(when, _)| Condition::is_met(when, &|_| hip));
    release.unwrap_or(&RELEASES[0]).1
}

/// The existing paths that `pattern` names under `root`, newest first.
pub fn expand(root: &Path, pattern: &str, llvm: u32) -> Vec<PathBuf> {
    let multiarch = format!("{}-linux-gnu", std::env::consts::ARCH);
    let pattern = pattern.replace("{multiarch}", &multiarch).replace("{llvm}", &llvm.to_string());
    let mut paths = match pattern.split_once('*') {
        None => vec![root.join(pattern)],
        Some((before, after)) => {
            let (dir, prefix) = before.rsplit_once('/').unwrap_or(("", before));
            let found = numbered(&root.join(dir), prefix);
            let below = after.trim_start_matches('/');
            found.iter().map(|(_, path)| path.join(below).components().collect()).collect()
        }
    };
    paths.retain(|path| path.exists());
    paths
}

/// The entries of `dir` that are called `prefix` and a version, newest first.
pub fn numbered(dir: &Path, prefix: &str) -> Vec<(Version, PathBuf)> {
    let versioned = |entry: fs::DirEntry| {
        let version = entry.file_name().to_str()?.strip_prefix(prefix)?.parse().ok()?;
        Some((version, entry.path()))
    };
    let entries = fs::read_dir(dir).into_iter().flatten().flatten();
    let mut found: Vec<_> = entries.filter_map(versioned).collect();
    found.sort_by(|a, b| b.cmp(a));
    found
}

/// The places that were searched, for a message.
pub fn listed(places: &[PathBuf]) -> String {
    places.iter().map(|place| place.to_string_lossy()).collect::<Vec<_>>().join(", ")
}
