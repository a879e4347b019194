//! The directory that `hipconfig -l` prints: the real clang's, with fatcc in clang's place.
//!
//! Recipes take their compiler from it, and scripts take LLVM's other tools. Build trees record its
//! path, so it lives in the user's data directory.

use std::ffi::OsStr;
use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::rocm_shims::data_dir;
use crate::invocation::Environment;
use crate::store::Key;
use crate::toolchain::{PINNED_CLANG, Toolchain};

/// A link to the ROCm for which the directory was made, as [`PINNED_CLANG`] is to its clang.
const PINNED_ROCM: &str = ".rocm";

/// Each is fatcc here, also with a release after it.
const COMPILERS: &[&str] = &["clang", "clang++", "amdclang", "amdclang++"];

/// Makes the directory for this toolchain, or adds the tools that it lacks.
pub fn provide(toolchain: &Toolchain, environment: &Environment) -> Result<PathBuf> {
    let fatcc = std::env::current_exe().context("cannot find fatcc's own file")?;
    let absolute = |path: &Path| environment.cwd.join(path);
    let (clang, real) = (absolute(&toolchain.clang.path), absolute(toolchain.clang.dir()));
    let rocm = toolchain.rocm.as_ref().ok().map(|rocm| absolute(&rocm.root));
    let key = Key::of("llvm directory").list([&fatcc, &clang, &real]).list(&rocm).finish();
    let prefix = data_dir(environment)?.join("llvm").join(&key.to_string()[..16]);
    let bin = prefix.join("bin");
    let fill = || {
        fs::create_dir_all(&bin)?;
        link(&clang, &bin.join(PINNED_CLANG))?;
        rocm.iter().try_for_each(|rocm| link(rocm, &bin.join(PINNED_ROCM)))?;
        COMPILERS.iter().try_for_each(|name| link(&fatcc, &bin.join(name)))?;
        for tool in entries(&real) {
            let target = if is_compiler(&tool.file_name()) { fatcc.clone() } else { tool.path() };
            link(&target, &bin.join(tool.file_name()))?;
        }
        // Scripts reach clang's headers and libraries by way of `..`.
        let mut beside = real.parent().into_iter().flat_map(entries);
        beside.try_for_each(|entry| link(&entry.path(), &prefix.join(entry.file_name())))
    };
    fill().with_context(|| format!("cannot fill '{}'", bin.display()))?;
    Ok(bin)
}

/// If `program` is in such a directory, makes its clang and its ROCm the defaults.
pub fn adopt(program: &Path, environment: &mut Environment) {
    let dir = program.parent().filter(|_| program.file_name().is_some_and(is_compiler));
    let Some(dir) = dir.filter(|dir| dir.join(PINNED_CLANG).is_symlink()) else { return };
    environment.variables.insert("HIP_CLANG_PATH".into(), dir.into());
    if let Ok(rocm) = dir.join(PINNED_ROCM).read_link() {
        environment.variables.insert("ROCM_HOME".into(), rocm.into());
    }
}

fn is_compiler(name: &OsStr) -> bool {
    let unversioned = |name| str::trim_end_matches(name, |c: char| c.is_ascii_digit() || c == '-');
    name.to_str().is_some_and(|name| COMPILERS.contains(&unversioned(name)))
}

fn entries(dir: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(dir).into_iter().flatten().flatten()
}

/// The directory's name covers each link's target, so one that exists is right.
fn link(target: &Path, name: &Path) -> io::Result<()> {
    match symlink(target, name) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error),
        _ => Ok(()),
    }
}
