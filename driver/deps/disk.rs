//! Reads the user's files, and knows when their times can be trusted.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Metadata};
use std::ops::Deref;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use bstr::BString;
use rustix::fs::{AtFlags, FileType, Mode, OFlags};
use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::code::Code;
use super::scan::Scan;
use crate::once_map::OnceMap;
use crate::reason::{Cause, Reason};
use crate::store::Key;

const SECOND: i64 = 1_000_000_000;

/// The coarsest file system's step. A file this young may change again and keep its stamp.
const YOUNG: i64 = 2 * SECOND;

/// While a file's stamp is the same, so is its content: no program can set the change time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stamp {
    pub size: u64,
    inode: u64,
    modified: i64,
    changed: i64,
}

impl Stamp {
    pub fn new(meta: &Metadata) -> Self {
        let modified = nanoseconds(meta.mtime(), meta.mtime_nsec());
        let changed = nanoseconds(meta.ctime(), meta.ctime_nsec());
        Self { size: meta.len(), inode: meta.ino(), modified, changed }
    }

    pub fn of(path: &Path) -> Option<Self> {
        path.metadata().ok().map(|meta| Self::new(&meta))
    }

    /// `None` for anything but a regular file, which alone can be read twice.
    pub fn of_file(path: &Path) -> Option<Self> {
        path.metadata().ok().filter(Metadata::is_file).map(|meta| Self::new(&meta))
    }
}

/// Stamps many files. Clang's paths are long and full of `..`, so each directory is walked to once.
#[derive(Default)]
pub struct Stamper<'a>(Option<(&'a [u8], OwnedFd)>);

impl<'a> Stamper<'a> {
    /// The same as [`Stamp::of_file`].
    pub fn of_file(&mut self, path: &'a Path) -> Option<Stamp> {
        let bytes = path.as_os_str().as_bytes();
        let Some(slash) = memchr::memrchr(b'/', bytes) else { return Stamp::of_file(path) };
        let (dir, name) = bytes.split_at(slash + 1);
        if self.0.as_ref().is_none_or(|(open, _)| *open != dir) {
            self.0 = Some((
                dir,
                rustix::fs::open(dir, OFlags::PATH | OFlags::CLOEXEC, Mode::empty()).ok()?,
            ));
        }
        let stat = rustix::fs::statat(&self.0.as_ref()?.1, name, AtFlags::empty()).ok()?;
        FileType::from_raw_mode(stat.st_mode).is_file().then(|| Stamp {
            size: stat.st_size as u64,
            inode: stat.st_ino,
            modified: nanoseconds(stat.st_mtime, stat.st_mtime_nsec as i64),
            changed: nanoseconds(stat.st_ctime, stat.st_ctime_nsec as i64),
        })
    }
}

fn nanoseconds(seconds: i64, fraction: i64) -> i64 {
    seconds.saturating_mul(SECOND).saturating_add(fraction)
}

/// What each state of each file gave when it was read.
type Readings<T> = OnceMap<(PathBuf, Stamp), Option<T>>;

pub struct Disk {
    /// When the process started. A file that changed later may not be what a tool has read.
    fence: i64,
    digests: Readings<Key>,
    scans: Readings<(Key, Arc<Scan>)>,
    codes: Readings<Code>,
}

impl Disk {
    pub fn new() -> Self {
        Self {
            fence: now(ClockId::Realtime),
            digests: OnceMap::default(),
            scans: OnceMap::default(),
            codes: OnceMap::default(),
        }
    }

    /// Waits until the clock that stamps files, which moves in steps, has passed the fence.
    pub fn pass_fence(&self) {
        for _ in (0..100).take_while(|_| now(ClockId::RealtimeCoarse) <= self.fence) {
            std::thread::sleep(Duration::from_micros(250));
        }
    }

    /// Refuses a file that may have changed under a tool.
    pub fn require_settled(&self, path: &Path, stamp: Stamp) -> Result<(), Reason> {
        let step = if stamp.changed % SECOND == 0 { YOUNG } else { 0 };
        if stamp.changed.saturating_add(step) <= self.fence {
            return Ok(());
        }
        Err(Cause::FileChanged.because(format!("'{}' changed during the compile", path.display())))
    }

    /// The stamp, if it is old enough to stand for the content from now on.
    pub fn trusted(&self, stamp: Stamp) -> Option<Stamp> {
        (stamp.changed < self.fence - YOUNG).then_some(stamp)
    }

    /// The hash of a file that has `stamp` before and after it is read.
    pub fn digest(&self, path: &Path, stamp: Stamp) -> Option<Key> {
        self.digests.get((path.to_owned(), stamp), || {
            let hash = || {
                Some(blake3::Hasher::new().update_reader(File::open(path).ok()?).ok()?.finalize())
            };
            self.guarded(path, stamp, hash).map(|hash| Key(hash.into()))
        })
    }

    pub fn scan(&self, path: &Path, stamp: Stamp) -> Option<(Key, Arc<Scan>)> {
        self.scans.get((path.to_owned(), stamp), || {
            let text = self.guarded(path, stamp, || fs::read(path).ok())?;
            Some((Key::of_content(&text), Arc::new(Scan::of(&text, &[]))))
        })
    }

    pub fn code(&self, path: &Path, stamp: Stamp) -> Option<Code> {
        let read = || self.guarded(path, stamp, || fs::read(path).ok());
        self.codes.get((path.to_owned(), stamp), || Code::of(&read()?))
    }

    fn guarded<T>(&self, path: &Path, stamp: Stamp, read: impl FnOnce() -> Option<T>) -> Option<T> {
        if stamp.changed > self.fence - SECOND / 50 {
            self.pass_fence();
        }
        read().filter(|_| Stamp::of(path) == Some(stamp))
    }
}

fn now(clock: ClockId) -> i64 {
    let time = clock_gettime(clock);
    nanoseconds(time.tv_sec, time.tv_nsec)
}

pub fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// A path that can be stored whatever its bytes, and compares by them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name(OsString);

impl<T: Into<OsString>> From<T> for Name {
    fn from(path: T) -> Self {
        Self(path.into())
    }
}

impl Deref for Name {
    type Target = Path;

    fn deref(&self) -> &Path {
        self.0.as_ref()
    }
}

impl Serialize for Name {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self.0.as_bytes())
    }
}

impl<'de> Deserialize<'de> for Name {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(OsString::from_vec(BString::deserialize(deserializer)?.into())))
    }
}
