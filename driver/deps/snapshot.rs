//! The state of some files at one time: those that were read, and those that were not there.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::{BString, ByteSlice};
use serde::{Deserialize, Serialize};

use super::code::Code;
use super::disk::{Disk, Name, Stamp, Stamper};
use crate::reason::{Cause, Reason};
use crate::store::Key;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Snapshot {
    pub files: Vec<FileState>,
    pub dirs: Vec<DirState>,
    /// Paths that can become files while no directory above changes, such as dangling links.
    pub non_files: Vec<Name>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct FileState {
    pub path: Name,
    pub digest: Key,
    /// `None` while the file is too young for its stamp to be trusted.
    pub stamp: Option<Stamp>,
    /// Only of the project's own sources and headers.
    pub code: Option<Code>,
}

/// A thousand failed lookups lie in some twenty directories, whose stamps vouch for them all.
#[derive(Clone, Serialize, Deserialize)]
pub struct DirState {
    pub path: Name,
    /// The names that it lacks, with `/` between them.
    pub absent: BString,
    pub stamp: Option<Stamp>,
}

impl FileState {
    /// A file that is read as it is, with no includes to follow.
    pub fn of(path: &Path, disk: &Disk) -> Result<Self, Reason> {
        let stamp = settled_stamp(path, disk)?;
        let digest = disk.digest(path, stamp).ok_or_else(|| unreadable(path))?;
        Ok(Self { path: path.into(), digest, stamp: disk.trusted(stamp), code: None })
    }
}

/// The stamp of a regular file that has not changed since the process started.
pub fn settled_stamp(path: &Path, disk: &Disk) -> Result<Stamp, Reason> {
    let stamp = Stamp::of_file(path).ok_or_else(|| unreadable(path))?;
    disk.require_settled(path, stamp)?;
    // A link may have been pointed at an old file.
    let link = path.symlink_metadata().map_or(stamp, |meta| Stamp::new(&meta));
    disk.require_settled(path, link).map(|()| stamp)
}

pub fn unreadable(path: &Path) -> Reason {
    Cause::Untrackable.because(format!("'{}' is not a file that can be read again", path.display()))
}

fn changed(path: &Path, how: &str) -> Reason {
    Cause::FileChanged.because(format!("'{}' {how}", path.display()))
}

impl DirState {
    pub fn absent_paths(&self) -> impl Iterator<Item = PathBuf> {
        self.absent.split_str("/").map(|name| self.path.join(OsStr::from_bytes(name)))
    }
}

impl Snapshot {
    /// Covers paths and contents, and no stamp.
    pub fn digest(&self) -> Key {
        let digests: Vec<_> = self.files.iter().map(|file| file.digest).collect();
        fn absent(dir: &DirState) -> [&OsStr; 2] {
            [dir.path.as_os_str(), OsStr::from_bytes(&dir.absent)]
        }
        Key::of("snapshot")
            .list(self.files.iter().map(|file| &*file.path))
            .keys(&digests)
            .list(self.dirs.iter().flat_map(absent))
            .list(self.non_files.iter().map(|path| &**path))
            .finish()
    }

    /// Says what has changed, or else whether stamps were renewed and are worth storing.
    pub fn check(&mut self, disk: &Disk) -> Result<bool, Reason> {
        let mut is_renewed = false;
        let mut renew = |old: &mut Option<Stamp>, new: Option<Stamp>| {
            *old = new.and_then(|stamp| disk.trusted(stamp));
            is_renewed |= old.is_some();
        };
        let mut stamper = Stamper::default();
        for file in &mut self.files {
            let stamp =
                stamper.of_file(&file.path).ok_or_else(|| changed(&file.path, "is gone"))?;
            if file.stamp != Some(stamp) {
                if disk.digest(&file.path, stamp) != Some(file.digest) {
                    return Err(changed(&file.path, "changed"));
                }
                renew(&mut file.stamp, Some(stamp));
            }
        }
        let appeared = |path: &Path| Err(changed(path, "appeared"));
        for dir in &mut self.dirs {
            let stamp = Stamp::of(&dir.path);
            if dir.stamp.is_none() || dir.stamp != stamp {
                if let Some(path) = dir.absent_paths().find(|path| path.symlink_metadata().is_ok())
                {
                    return appeared(&path);
                }
                renew(&mut dir.stamp, stamp);
            }
        }
        self.non_files
            .iter()
            .find(|path| path.is_file())
            .map_or(Ok(is_renewed), |path| appeared(path))
    }
}
