//! Opens the cache's directory, which nobody but its user may control: its entries become programs.

use std::fs::{DirBuilder, File, Metadata, Permissions};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use cap_std::fs::{Dir, MetadataExt as _};

use crate::reason::{Cause, Reason};

const STICKY: u32 = 0o1000;
const WRITABLE_BY_ALL: u32 = 0o002;

pub fn user() -> u32 {
    rustix::process::geteuid().as_raw()
}

/// Makes the directory if it is missing, and private if it is not.
pub fn open(root: &Path) -> Result<Dir> {
    let name = root.display();
    let flags = libc::O_DIRECTORY | libc::O_NOFOLLOW;
    let open = || File::options().read(true).custom_flags(flags).open(root);
    let opened = open().or_else(|_| {
        DirBuilder::new().recursive(true).mode(0o700).create(root)?;
        open()
    });
    let is_ours = |meta: Metadata| meta.uid() == user();
    let foreign = || format!("'{name}' belongs to another user");
    if opened.is_err() {
        ensure!(!root.is_symlink(), "'{name}' is a symbolic link");
        ensure!(root.metadata().map_or(true, is_ours), foreign());
    }
    let dir = opened.with_context(|| format!("cannot make '{name}'"))?;
    let meta = dir.metadata()?;
    let mode = meta.mode();
    ensure!(is_ours(meta), foreign());
    if mode & 0o077 != 0 {
        dir.set_permissions(Permissions::from_mode(mode & 0o700))
            .with_context(|| format!("cannot make '{name}' private"))?;
    }
    Ok(Dir::from_std_file(dir))
}

/// A path to the open directory `dir` that no other user can lead elsewhere, for a tool to read by.
pub fn safe_path(root: &Path, dir: &Dir) -> Result<PathBuf, Reason> {
    let moved = || Cause::Unavailable.because(format!("'{}' was moved", root.display()));
    let real = root.canonicalize().map_err(|_| moved())?;
    // In a user namespace, root's files may have another owner's number.
    let trusted = [user(), 0, Path::new("/").metadata().map_or(0, |meta| meta.uid())];
    for dir in real.ancestors() {
        let meta = dir.symlink_metadata().map_err(|_| moved())?;
        let is_open = meta.mode() & (WRITABLE_BY_ALL | STICKY) == WRITABLE_BY_ALL;
        if is_open || !trusted.contains(&meta.uid()) {
            let why = format!("another user may change '{}', above the cache", dir.display());
            return Err(Cause::Unavailable.because(why));
        }
    }
    let named = real.metadata().map(|meta| (meta.dev(), meta.ino())).map_err(|_| moved())?;
    let held = dir.dir_metadata().map(|meta| (meta.dev(), meta.ino())).map_err(|_| moved())?;
    if named == held { Ok(real) } else { Err(moved()) }
}
