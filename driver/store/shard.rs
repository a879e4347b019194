//! The store's shards. Each is one directory, with its own lock and its own count of bytes.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use cap_std::fs::{Dir, OpenOptions};

use super::key::Key;
use crate::locks::LockFile;

pub const SHARDS: usize = 16;

/// Holds each shard's count and then its complement, by which a torn or damaged one is known.
const COUNTS: &str = "sizes";
const COUNT_LEN: usize = 16;

/// Where each write goes before it is renamed into place.
const INCOMING: &str = "incoming";

const BLOCK: u64 = 4096;

/// The longest wait for another process's write or trim.
pub const LONGEST_WAIT: Duration = Duration::from_secs(5);

pub struct Shards {
    /// The store's root, held open, so that nobody can put another in its place.
    pub dir: Dir,
    /// Set once a wait for a lock has run out, so that a holder that hangs costs one wait.
    is_stuck: AtomicBool,
}

/// A shard that nobody else changes while this value lives.
pub struct Shard<'a> {
    dir: &'a Dir,
    index: usize,
    /// The file of [`COUNTS`], in which it also holds its lock.
    counts: LockFile,
}

/// One file of an entry.
pub struct StoredFile {
    /// From the store's root.
    pub path: PathBuf,
    pub size: u64,
    pub used: SystemTime,
}

impl Shards {
    pub fn new(dir: Dir) -> Self {
        Self { dir, is_stuck: false.into() }
    }

    pub fn lock(&self, index: usize) -> io::Result<Shard<'_>> {
        let wait =
            if self.is_stuck.load(Ordering::Relaxed) { Duration::ZERO } else { LONGEST_WAIT };
        let counts = LockFile(self.open_to_write(COUNTS)?);
        let locked = counts.lock(index as u64, wait);
        self.is_stuck.store(locked.is_err(), Ordering::Relaxed);
        locked.map(|()| Shard { dir: &self.dir, index, counts })
    }

    /// The bytes in all shards. It locks only one whose count is damaged.
    pub fn used(&self) -> io::Result<u64> {
        let counts = self.dir.read(COUNTS).unwrap_or_default();
        (0..SHARDS).try_fold(0, |sum: u64, index| {
            let used = count_in(&counts, index).map_or_else(|| self.lock(index)?.used(), Ok)?;
            Ok(sum.saturating_add(used))
        })
    }

    /// Does not truncate, which would make ext4 flush the file.
    pub fn open_to_write(&self, name: &str) -> io::Result<File> {
        let file = self.dir.open_with(name, OpenOptions::new().read(true).write(true).create(true));
        Ok(file?.into_std())
    }
}

impl Shard<'_> {
    pub fn write(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        let replaced = self.size_of(path);
        let (used, size) = (self.used()?, on_disk(bytes.len() as u64));
        // Charged first: a writer that is killed leaves the count too high, never too low.
        self.set_used(used + size.saturating_sub(replaced))?;
        let home = subdir(self.index);
        let incoming = home.join(INCOMING);
        let write = || self.dir.write(&incoming, bytes);
        write()
            .or_else(|_| self.dir.create_dir(&home).and_then(|()| write()))
            .and_then(|()| self.dir.rename(&incoming, self.dir, path))
            .inspect_err(|_| drop(self.dir.remove_file(&incoming)))
    }

    /// Returns whether all the files are gone.
    pub fn remove(&self, paths: &[PathBuf]) -> io::Result<bool> {
        let mut used = self.used()?;
        for path in paths {
            let size = self.size_of(path);
            if self.dir.remove_file(path).is_ok() {
                used = used.saturating_sub(size);
            }
        }
        self.set_used(used)?;
        Ok(!paths.iter().any(|path| self.dir.exists(path)))
    }

    /// Sets the count right, and removes what a killed writer left. Returns the files.
    pub fn recount(&self) -> io::Result<Vec<StoredFile>> {
        let _ = self.dir.remove_file(subdir(self.index).join(INCOMING));
        let files = files(self.dir, self.index);
        self.set_used(files.iter().map(|file| file.size).sum())?;
        Ok(files)
    }

    fn used(&self) -> io::Result<u64> {
        let mut bytes = [0; COUNT_LEN];
        let _ = self.counts.0.read_exact_at(&mut bytes, (self.index * COUNT_LEN) as u64);
        match count_in(&bytes, 0) {
            Some(used) => Ok(used),
            None => Ok(self.recount()?.iter().map(|file| file.size).sum()),
        }
    }

    fn set_used(&self, used: u64) -> io::Result<()> {
        let bytes = [used.to_le_bytes(), (!used).to_le_bytes()].concat();
        self.counts.0.write_all_at(&bytes, (self.index * COUNT_LEN) as u64)
    }

    fn size_of(&self, path: &Path) -> u64 {
        self.dir.metadata(path).map_or(0, |meta| on_disk(meta.len()))
    }
}

/// A shard's count among the bytes of [`COUNTS`].
fn count_in(counts: &[u8], index: usize) -> Option<u64> {
    let (count, rest) = counts.get(index * COUNT_LEN..)?.split_first_chunk()?;
    let (count, complement) =
        (u64::from_le_bytes(*count), u64::from_le_bytes(*rest.first_chunk()?));
    (count == !complement).then_some(count)
}

pub fn index_of(key: Key) -> usize {
    usize::from(key.0[0]) / SHARDS
}

pub fn entry_path(key: Key) -> PathBuf {
    subdir(index_of(key)).join(key.to_string())
}

/// Whatever lies there under another name than an entry's is not fatcc's to count or remove.
pub fn files(dir: &Dir, index: usize) -> Vec<StoredFile> {
    let home = subdir(index);
    let stored = |file: cap_std::fs::DirEntry| {
        let (path, meta) = (home.join(file.file_name()), file.metadata().ok()?);
        let (size, used) = (on_disk(meta.len()), meta.modified().ok()?.into_std());
        let is_entry = meta.is_file() && path.file_stem().is_some_and(Key::is_name);
        is_entry.then_some(StoredFile { path, size, used })
    };
    dir.read_dir(&home).into_iter().flatten().flatten().filter_map(stored).collect()
}

pub fn on_disk(size: u64) -> u64 {
    size.next_multiple_of(BLOCK)
}

fn subdir(index: usize) -> PathBuf {
    format!("{index:x}").into()
}
