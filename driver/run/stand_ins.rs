//! Files that stand in for missing or outdated parts of ROCm.
//!
//! Depfiles and CMake's build trees record their paths, so they live in the user's data folder and
//! not in the cache, which may be cleared at any time.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};

use super::{Context, publish};
use crate::invocation::Environment;
use crate::toolchain::Toolchain;

pub struct StandIn {
    /// Where the real one would be, from ROCm's root.
    pub path: &'static str,
    pub text: &'static str,
}

pub const HIP_LANG: StandIn = StandIn {
    path: "lib/cmake/hip-lang/hip-lang-config.cmake",
    text: include_str!("../../toolchains/templates/hip-lang-config.cmake"),
};

pub const TEXTURE_REFERENCES: StandIn = StandIn {
    path: "include/hip/nvidia_detail/nvidia_hip_runtime_api.h",
    text: include_str!("../../toolchains/templates/nvidia_hip_runtime_api.h"),
};

impl StandIn {
    /// Returns the root under which the file now lies.
    pub fn provide(&self, environment: &Environment) -> Result<PathBuf> {
        let named = environment.path("XDG_DATA_HOME").filter(|path| path.is_absolute());
        let data = named.or_else(|| Some(environment.path("HOME")?.join(".local/share")));
        let root = data.context("there is no home folder; set HOME")?.join("fatcc");
        self.write_under(&root)?;
        Ok(root)
    }

    pub fn write_under(&self, root: &Path) -> Result<()> {
        write_if_changed(&root.join(self.path), self.text)
    }
}

/// An unchanged file keeps its time, so that nothing is rebuilt for it.
pub fn write_if_changed(path: &Path, text: &str) -> Result<()> {
    if fs::read(path).is_ok_and(|old| old == text.as_bytes()) {
        return Ok(());
    }
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder)
            .with_context(|| format!("cannot make '{}'", folder.display()))?;
    }
    publish(path, text.as_bytes())
}

impl Context {
    /// CMake takes the first such line of `-v -print-targets` for ROCm's root, and stops if that
    /// lacks the hip-lang package, which distributions keep elsewhere.
    pub(super) fn root_for_cmake(&self, toolchain: &Toolchain) -> Option<Vec<u8>> {
        let rocm = toolchain.rocm().ok().filter(|rocm| !rocm.root.join(HIP_LANG.path).exists())?;
        let version = rocm.hip().ok()?.full.as_bytes();
        let root = HIP_LANG.provide(&self.environment).ok()?;
        let root = root.as_os_str().as_bytes();
        // CMake ends the path at a comma.
        (!root.contains(&b','))
            .then(|| [b"Found HIP installation: ", root, b", version ", version, b"\n"].concat())
    }
}
