//! The cache's folder: checksummed entries, each renamed into place whole.
//!
//! An entry may have companions, plain files for a tool to read. They are evicted with it.

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, anyhow};
use cap_std::fs::{Dir, OpenOptions};
use serde::Serialize;
use serde::de::DeserializeOwned;
use zstd::bulk::Decompressor;

use super::key::Key;
use super::root;
use crate::invocation::{Environment, Settings};
use crate::locks::LockFile;

/// Smaller entries take one block of the disk either way.
const PACK_FROM: usize = 4000;
const BLOCK: u64 = 4096;

/// How stale an entry's time of last use may be, so that most hits write nothing.
const USE_PRECISION: Duration = Duration::from_secs(60);

/// The longest wait for another process's write or trim.
const PATIENCE: Duration = Duration::from_secs(5);

/// Where each write goes before it is renamed into place.
pub(super) const INCOMING: &str = "incoming";

pub struct Store {
    /// A folder below the user's choice, so that clearing it removes nothing of theirs.
    pub root: PathBuf,
    /// That folder, held open, so that nobody can put another in its place.
    pub(super) dir: Dir,
    pub limit: u64,
    /// Set once a wait for the lock has run out, so that a holder that hangs costs one wait.
    is_stuck: AtomicBool,
}

impl Store {
    pub fn open(settings: &Settings, environment: &Environment) -> Result<Self> {
        let folder = settings
            .cache_dir
            .as_ref()
            .context("the cache has no folder; set HOME or FATCC_CACHE_DIR")?;
        let root = environment.folder.join(folder).join("store");
        let dir = root::open(&root)
            .map_err(|error| anyhow!("{error:#}; set FATCC_CACHE_DIR to a folder of your own"))?;
        Ok(Self { root, dir, limit: settings.cache_size, is_stuck: false.into() })
    }

    pub(super) fn get<T: DeserializeOwned>(&self, key: Key) -> Option<T> {
        let mut file = self.dir.open(entry_path(key)).ok()?.into_std();
        // The folder may once have been open to others.
        let meta = file.metadata().ok().filter(|meta| meta.uid() == root::user())?;
        let mut sealed =
            vec![0; usize::try_from(meta.len()).ok().filter(|_| meta.len() <= self.limit)?];
        file.read_exact(&mut sealed).ok()?;
        if meta.modified().ok()?.elapsed().is_ok_and(|age| age > USE_PRECISION) {
            let _ = file.set_modified(SystemTime::now());
        }
        match unseal(&key.to_string(), &sealed)?.split_first()? {
            (0, plain) => postcard::from_bytes(plain).ok(),
            (_, packed) => postcard::from_bytes(&unpack(packed)?).ok(),
        }
    }

    pub(super) fn put(&self, key: Key, value: &impl Serialize) {
        // Packing copies the value, and the copies of all GPUs' objects at once would add up.
        static PACKING: Mutex<()> = Mutex::new(());
        let _one_at_a_time = PACKING.lock();
        let write = || -> Result<()> {
            let mut body = postcard::to_extend(value, vec![0])?;
            if body.len() >= PACK_FROM {
                body = [&[1], &zstd::bulk::compress(&body[1..], 1)?[..]].concat();
            }
            let checksum = checksum(&key.to_string(), &body);
            body.extend(checksum.0);
            Ok(self.write(&entry_path(key), &body)?)
        };
        let _ = write();
    }

    /// The count of the folder's bytes stays too high until the next trim, which is harmless.
    pub(super) fn remove(&self, key: Key) {
        let _ = self.dir.remove_file(entry_path(key));
    }

    /// Returns its path from the root.
    pub(super) fn put_companion(
        &self,
        key: Key,
        extension: &str,
        bytes: &[u8],
    ) -> io::Result<PathBuf> {
        let path = entry_path(key).with_extension(extension);
        self.write(&path, bytes).map(|()| path)
    }

    pub(super) fn lock(&self, name: Key, patience: Duration) -> io::Result<LockFile> {
        let file = LockFile(self.open_to_write("locks")?);
        let number = name.0[..8].iter().fold(0, |number, &byte| number << 8 | u64::from(byte));
        file.lock(number, patience).map(|()| file)
    }

    /// Held for every change to the folder, so that the count of its bytes stays true.
    pub(super) fn lock_for_change(&self) -> io::Result<LockFile> {
        let patience =
            if self.is_stuck.load(Ordering::Relaxed) { Duration::ZERO } else { PATIENCE };
        let lock = self.lock(Key::default(), patience);
        self.is_stuck.store(lock.is_err(), Ordering::Relaxed);
        lock
    }

    fn write(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        let size = on_disk(bytes.len() as u64);
        if size > self.limit / 2 {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let _lock = self.lock_for_change()?;
        let replaced = self.dir.metadata(path).map_or(0, |meta| on_disk(meta.len()));
        let used = match self.usage() {
            Some(used) if used.saturating_add(size) <= self.limit => {
                used + size.saturating_sub(replaced)
            }
            Some(_) => self.evict((self.limit - size) / 10 * 8, &drop).kept + size,
            None => self.evict(self.limit - size, &drop).kept + size,
        };
        // Charged first: a writer that is killed leaves the count too high, never too low.
        self.set_usage(used)?;
        let rename = || self.dir.rename(INCOMING, &self.dir, path);
        let written = self.dir.write(INCOMING, bytes).and_then(|()| {
            rename().or_else(|_| {
                self.dir.create_dir(path.parent().unwrap_or(path))?;
                rename()
            })
        });
        written.inspect_err(|_| drop(self.dir.remove_file(INCOMING)))
    }

    fn usage(&self) -> Option<u64> {
        let sealed = self.dir.read("usage").ok()?;
        Some(u64::from_le_bytes(unseal("usage", &sealed)?.try_into().ok()?))
    }

    pub(super) fn set_usage(&self, used: u64) -> io::Result<()> {
        let bytes = used.to_le_bytes();
        self.overwrite("usage", &[&bytes[..], &checksum("usage", &bytes).0].concat())
    }

    pub(super) fn overwrite(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        let file = self.open_to_write(name)?;
        file.write_all_at(bytes, 0)?;
        file.set_len(bytes.len() as u64)
    }

    /// Does not truncate, which would make ext4 flush the file.
    fn open_to_write(&self, name: &str) -> io::Result<File> {
        Ok(self.dir.open_with(name, OpenOptions::new().write(true).create(true))?.into_std())
    }
}

fn entry_path(key: Key) -> PathBuf {
    let name = key.to_string();
    Path::new(&name[..1]).join(&name)
}

fn unpack(packed: &[u8]) -> Option<Vec<u8>> {
    thread_local! {
        /// Making one costs more than unpacking a small entry.
        static UNPACKER: RefCell<Decompressor<'static>> = RefCell::default();
    }
    let size = zstd::zstd_safe::get_frame_content_size(packed).ok()??;
    UNPACKER.with_borrow_mut(|unpacker| unpacker.decompress(packed, size.try_into().ok()?).ok())
}

pub(super) fn on_disk(size: u64) -> u64 {
    size.next_multiple_of(BLOCK)
}

/// It covers the name, so that an entry under another's name is damaged too.
fn checksum(name: &str, body: &[u8]) -> Key {
    Key(blake3::Hasher::new().update(name.as_bytes()).update(body).finalize().into())
}

pub(super) fn unseal<'a>(name: &str, sealed: &'a [u8]) -> Option<&'a [u8]> {
    let (body, stored) = sealed.split_last_chunk()?;
    (checksum(name, body).0 == *stored).then_some(body)
}
