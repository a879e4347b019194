//! Shims: files that replace missing or outdated parts of ROCm.
//!
//! Depfiles and CMake's build trees record their paths, so they live in the user's data directory and
//! not in the cache, which may be cleared at any time.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use bstr::ByteSlice;

use crate::exec::publish;
use crate::invocation::Environment;
use crate::session::Session;
use crate::toolchain::{Rocm, Toolchain};

pub struct Shim {
    /// Where the real one would be, from ROCm's root.
    pub path: &'static str,
    pub text: &'static str,
}

pub const HIP_LANG: Shim = Shim {
    path: "lib/cmake/hip-lang/hip-lang-config.cmake",
    text: include_str!("../../toolchains/templates/hip-lang-config.cmake"),
};

const TEXTURE_REFERENCES: Shim = Shim {
    path: "include/hip/nvidia_detail/nvidia_hip_runtime_api.h",
    text: include_str!("../../toolchains/templates/nvidia_hip_runtime_api.h"),
};

impl Shim {
    /// Writes the file into the user's data directory, and returns the root under which it lies.
    fn provide(&self, environment: &Environment) -> Result<PathBuf> {
        self.write_under(data_dir(environment)?)
    }

    fn write_under(&self, root: PathBuf) -> Result<PathBuf> {
        write_if_changed(&root.join(self.path), self.text)?;
        Ok(root)
    }
}

/// Where fatcc keeps the files whose paths a build records.
pub fn data_dir(environment: &Environment) -> Result<PathBuf> {
    let data = environment.user_dir("XDG_DATA_HOME", ".local/share");
    Ok(data.context("there is no home directory; set HOME")?.join("fatcc"))
}

/// An unchanged file keeps its time, so that nothing is rebuilt for it.
pub fn write_if_changed(path: &Path, text: &str) -> Result<()> {
    if fs::read(path).is_ok_and(|old| old == text.as_bytes()) {
        return Ok(());
    }
    let dir = path.parent().unwrap_or(path);
    fs::create_dir_all(dir).with_context(|| format!("cannot make '{}'", dir.display()))?;
    publish(path, text.as_bytes())
}

/// A line that names a root with the hip-lang package, if ROCm's own lacks it, as a distribution's
/// does. CMake takes the first such line of `-v -print-targets` for ROCm's root.
pub fn root_for_cmake(toolchain: &Toolchain, environment: &Environment) -> Option<Vec<u8>> {
    let rocm = toolchain.rocm().ok().filter(|rocm| !rocm.root.join(HIP_LANG.path).exists())?;
    let version = rocm.hip().ok()?.full.as_bytes();
    let root = HIP_LANG.provide(environment).ok()?;
    // CMake ends the path at a comma.
    let root = Some(root.as_os_str().as_bytes()).filter(|root| !root.contains(&b','))?;
    Some([b"Found HIP installation: ", root, b", version ", version, b"\n"].concat())
}

/// A directory of headers that make this HIP compile with CUDA 12, if it predates that.
pub fn cuda_12_headers(session: &Session, rocm: &Rocm) -> Result<Option<PathBuf>> {
    let header = fs::read(rocm.root.join(TEXTURE_REFERENCES.path)).unwrap_or_default();
    if !header.contains_str("cudaBindTexture") || header.contains_str("12000") {
        return Ok(None);
    }
    let in_scratch = |_| TEXTURE_REFERENCES.write_under(session.scratch.dir()?.to_owned());
    let root = TEXTURE_REFERENCES.provide(&session.environment).or_else(in_scratch)?;
    Ok(Some(root.join("include")))
}
