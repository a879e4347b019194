//! A sixteenth of the store: one folder, with its own lock and its own count of bytes.

use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use cap_std::fs::Dir;

use super::key::Key;
use crate::locks::LockFile;

pub const SHARDS: usize = 16;

/// Holds each shard's count and then its complement, by which a torn or damaged one is known.
pub const COUNTS: &str = "sizes";
const COUNT_LEN: usize = 16;

/// Where each write goes before it is renamed into place.
const INCOMING: &str = "incoming";

const BLOCK: u64 = 4096;

/// A shard that nobody else changes while this value lives.
pub struct Shard<'a> {
    pub dir: &'a Dir,
    pub index: usize,
    /// The file of [`COUNTS`], in which it also holds its lock.
    pub counts: LockFile,
}

/// One file of an entry.
pub struct StoredFile {
    /// From the store's root.
    pub path: PathBuf,
    pub size: u64,
    pub used: SystemTime,
}

impl Shard<'_> {
    pub fn write(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        let replaced = self.size_of(path);
        let (used, size) = (self.used()?, on_disk(bytes.len() as u64));
        // Charged first: a writer that is killed leaves the count too high, never too low.
        self.set_used(used + size.saturating_sub(replaced))?;
        let folder = folder(self.index);
        let incoming = folder.join(INCOMING);
        let write = || self.dir.write(&incoming, bytes);
        write()
            .or_else(|_| self.dir.create_dir(&folder).and_then(|()| write()))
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
        let _ = self.dir.remove_file(folder(self.index).join(INCOMING));
        let files = files(self.dir, self.index);
        self.set_used(files.iter().map(|file| file.size).sum())?;
        Ok(files)
    }

    pub fn used(&self) -> io::Result<u64> {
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
pub fn count_in(counts: &[u8], index: usize) -> Option<u64> {
    let (count, rest) = counts.get(index * COUNT_LEN..)?.split_first_chunk()?;
    let (count, complement) =
        (u64::from_le_bytes(*count), u64::from_le_bytes(*rest.first_chunk()?));
    (count == !complement).then_some(count)
}

pub fn index_of(key: Key) -> usize {
    usize::from(key.0[0]) / SHARDS
}

pub fn entry_path(key: Key) -> PathBuf {
    folder(index_of(key)).join(key.to_string())
}

/// Whatever lies there under another name than an entry's is not fatcc's to count or remove.
pub fn files(dir: &Dir, index: usize) -> Vec<StoredFile> {
    let folder = folder(index);
    let stored = |file: cap_std::fs::DirEntry| {
        let (path, meta) = (folder.join(file.file_name()), file.metadata().ok()?);
        let (size, used) = (on_disk(meta.len()), meta.modified().ok()?.into_std());
        let is_entry = meta.is_file() && path.file_stem().is_some_and(Key::is_name);
        is_entry.then_some(StoredFile { path, size, used })
    };
    dir.read_dir(&folder).into_iter().flatten().flatten().filter_map(stored).collect()
}

pub fn on_disk(size: u64) -> u64 {
    size.next_multiple_of(BLOCK)
}

fn folder(index: usize) -> PathBuf {
    format!("{index:x}").into()
}
