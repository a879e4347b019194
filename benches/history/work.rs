//! The directory that a replay works in.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

pub struct Work {
    pub dir: PathBuf,
}

impl Work {
    /// Makes `dir`. It must be empty, so that the first build is cold.
    pub fn create(dir: &Path, checkout: &Path) -> Result<Self> {
        let dir = std::path::absolute(dir)?;
        let existing = dir.ancestors().find_map(|above| above.canonicalize().ok());
        let is_inside = existing.is_some_and(|existing| existing.starts_with(checkout));
        ensure!(!is_inside, "'{}' is inside the checkout", dir.display());
        fs::create_dir_all(&dir).with_context(|| format!("cannot make '{}'", dir.display()))?;
        ensure!(fs::read_dir(&dir)?.next().is_none(), "'{}' is not empty", dir.display());
        Ok(Self { dir: dir.canonicalize()? })
    }

    /// The directory of an earlier run.
    pub fn open(dir: &Path) -> Result<Self> {
        let work = Self { dir: dir.to_owned() };
        ensure!(work.record().is_file(), "'{}' has no results of an earlier run", dir.display());
        Ok(Self { dir: dir.canonicalize()? })
    }

    /// Removes what an earlier run left of the copy and of fatcc's files.
    pub fn clear_fatccs_side(&self) -> Result<()> {
        for dir in [self.copy(), self.fatcc()].iter().filter(|dir| dir.exists()) {
            fs::remove_dir_all(dir)
                .with_context(|| format!("cannot remove '{}'", dir.display()))?;
        }
        Ok(())
    }

    /// Where both rivals build. It is one directory in every run, since an object may hold its name.
    pub fn copy(&self) -> PathBuf {
        self.dir.join("copy")
    }

    /// fatcc's cache, traces and explanations.
    pub fn fatcc(&self) -> PathBuf {
        self.dir.join("fatcc")
    }

    pub fn ccache(&self) -> PathBuf {
        self.dir.join("ccache")
    }

    pub fn record(&self) -> PathBuf {
        self.dir.join("ccache.json")
    }
}
