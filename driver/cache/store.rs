//! The cache's folder: checksummed entries, each renamed into place whole.
//!
//! An entry may have companions, plain files for a tool to read. They are evicted with it.
//! A reader takes no lock, and a writer only that of the entry's shard.

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::PathBuf;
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
use super::shard::{self, Shard, entry_path, on_disk};
use crate::invocation::{Environment, Settings};
use crate::locks::LockFile;

/// Smaller entries take one block of the disk either way.
const PACK_FROM: usize = 4000;

/// How stale an entry's time of last use may be, so that most hits write nothing.
const USE_PRECISION: Duration = Duration::from_secs(60);

/// The longest wait for another process's write or trim.
pub(super) const LONGEST_WAIT: Duration = Duration::from_secs(5);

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
        let root = environment.cwd.join(folder).join("store");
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
        let pack = || -> Result<Vec<u8>> {
            let _one_at_a_time = PACKING.lock();
            let mut body = postcard::to_extend(value, vec![0])?;
            if body.len() >= PACK_FROM {
                body = [&[1], &zstd::bulk::compress(&body[1..], 1)?[..]].concat();
            }
            let checksum = checksum(&key.to_string(), &body);
            body.extend(checksum.0);
            Ok(body)
        };
        if let Ok(body) = pack() {
            let _ = self.write(key, "", &body);
        }
    }

    pub(super) fn remove(&self, key: Key) {
        let _ = self.shard(shard::index_of(key)).and_then(|shard| shard.remove(&[entry_path(key)]));
    }

    /// With an `extension` the file is a companion. Returns its path from the root.
    pub(super) fn write(&self, key: Key, extension: &str, bytes: &[u8]) -> io::Result<PathBuf> {
        let (path, size) = (entry_path(key).with_extension(extension), on_disk(bytes.len() as u64));
        if size > self.limit / 2 {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.make_room(size)?;
        self.shard(shard::index_of(key))?.write(&path, bytes)?;
        // Others may have taken the same room meanwhile.
        let _ = self.make_room(0);
        Ok(path)
    }

    pub(super) fn lock(&self, name: Key, patience: Duration) -> io::Result<LockFile> {
        let file = LockFile(self.open_to_write("locks")?);
        let number = name.0[..8].iter().fold(0, |number, &byte| number << 8 | u64::from(byte));
        file.lock(number, patience).map(|()| file)
    }

    pub(super) fn shard(&self, index: usize) -> io::Result<Shard<'_>> {
        let is_stuck = self.is_stuck.load(Ordering::Relaxed);
        let counts = LockFile(self.open_to_write(shard::COUNTS)?);
        let locked =
            counts.lock(index as u64, if is_stuck { Duration::ZERO } else { LONGEST_WAIT });
        self.is_stuck.store(locked.is_err(), Ordering::Relaxed);
        locked.map(|()| Shard { dir: &self.dir, index, counts })
    }

    pub(super) fn overwrite(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        let file = self.open_to_write(name)?;
        file.write_all_at(bytes, 0)?;
        file.set_len(bytes.len() as u64)
    }

    /// Does not truncate, which would make ext4 flush the file.
    fn open_to_write(&self, name: &str) -> io::Result<File> {
        Ok(self
            .dir
            .open_with(name, OpenOptions::new().read(true).write(true).create(true))?
            .into_std())
    }
}

fn unpack(packed: &[u8]) -> Option<Vec<u8>> {
    thread_local! {
        /// Making one costs more than unpacking a small entry.
        static UNPACKER: RefCell<Decompressor<'static>> = RefCell::default();
    }
    let size = zstd::zstd_safe::get_frame_content_size(packed).ok()??;
    UNPACKER.with_borrow_mut(|unpacker| unpacker.decompress(packed, size.try_into().ok()?).ok())
}

/// It covers the name, so that an entry under another's name is damaged too.
fn checksum(name: &str, body: &[u8]) -> Key {
    Key(blake3::Hasher::new().update(name.as_bytes()).update(body).finalize().into())
}

pub(super) fn unseal<'a>(name: &str, sealed: &'a [u8]) -> Option<&'a [u8]> {
    let (body, stored) = sealed.split_last_chunk()?;
    (checksum(name, body).0 == *stored).then_some(body)
}
