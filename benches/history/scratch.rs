//! The copy of the project that is built, so that the user's checkout is only read.
//!
//! Each file lies at its own absolute path below one root, so relative paths stay right.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::commands::Compile;
use crate::git::{self, Commit};

pub struct Scratch {
    /// The user's checkout.
    pub checkout: PathBuf,
    root: PathBuf,
}

impl Scratch {
    /// Clones the checkout, and adds the files that the build generated and those of submodules.
    pub fn new(root: PathBuf, checkout: PathBuf, compiles: &[Compile]) -> Result<Self> {
        let scratch = Self { checkout, root };
        let copy = scratch.path(&scratch.checkout);
        fs::create_dir_all(&copy)?;
        git::clone(&scratch.checkout, &copy)?;

        let mut dirs = BTreeSet::from([&scratch.checkout]);
        for Compile { directory, .. } in compiles {
            let is_apart = !directory.starts_with(&scratch.checkout)
                && !scratch.checkout.starts_with(directory);
            if is_apart && directory.is_dir() {
                dirs.insert(directory);
            }
        }
        let tracked = git::tracked_files(&scratch.checkout)?;
        for dir in dirs {
            scratch.copy_untracked(dir, &tracked)?;
        }
        Ok(scratch)
    }

    fn copy_untracked(&self, dir: &Path, tracked: &HashSet<PathBuf>) -> Result<()> {
        let failure = |path: &Path| format!("cannot copy '{}'", path.display());
        fs::create_dir_all(self.path(dir))?;
        for entry in fs::read_dir(dir).with_context(|| failure(dir))? {
            let entry = entry?;
            let (path, kind) = (entry.path(), entry.file_type()?);
            if path.ends_with(".git") || path == self.root {
                continue;
            }
            if kind.is_dir() {
                self.copy_untracked(&path, tracked)?;
            } else if !tracked.contains(&path) {
                self.copy(&path, kind).with_context(|| failure(&path))?;
            }
        }
        Ok(())
    }

    /// Copies a link or a text file. Objects and libraries are large, and no compile reads them.
    fn copy(&self, path: &Path, kind: fs::FileType) -> Result<()> {
        let copy = self.path(path);
        // One build directory may lie in another.
        if copy.symlink_metadata().is_ok() {
            return Ok(());
        }
        if kind.is_symlink() {
            let target = fs::read_link(path)?;
            let is_inside = target.starts_with(&self.checkout);
            std::os::unix::fs::symlink(if is_inside { self.path(&target) } else { target }, copy)?;
        } else if kind.is_file() && is_text(path)? {
            fs::copy(path, copy)?;
        }
        Ok(())
    }

    pub fn check_out(&self, commit: &Commit) -> Result<()> {
        git::check_out(&self.path(&self.checkout), commit)
    }

    /// Where the copy of an absolute path lies.
    pub fn path(&self, original: &Path) -> PathBuf {
        self.root.join(original.strip_prefix("/").unwrap_or(original))
    }

    /// `word` with each absolute path into the checkout turned to the copy.
    pub fn remap(&self, word: &str) -> String {
        let checkout = self.checkout.to_string_lossy();
        let mut remapped = String::new();
        for piece in word.split_inclusive(SEPARATORS) {
            let (option, path) = piece.split_at(piece.find('/').unwrap_or(piece.len()));
            let is_absolute = option.is_empty() || option.starts_with(['-', '@']);
            let is_inside = Path::new(path.trim_end_matches(SEPARATORS)).starts_with(&*checkout);
            remapped += option;
            if is_absolute && is_inside {
                remapped += &self.root.to_string_lossy();
            }
            remapped += path;
        }
        remapped
    }

    /// Whether `path` is in the copy, once its links are followed.
    pub fn holds(&self, path: &Path) -> bool {
        let real = path.ancestors().find_map(|dir| dir.canonicalize().ok());
        real.is_some_and(|real| real.starts_with(&self.root))
    }
}

/// What stands around a path in a word such as `-ffile-prefix-map=A=B` or `-DROOT="A"`.
const SEPARATORS: [char; 3] = ['=', ',', '"'];

fn is_text(path: &Path) -> Result<bool> {
    let mut start = Vec::new();
    fs::File::open(path)?.take(8192).read_to_end(&mut start)?;
    Ok(!start.contains(&0))
}
