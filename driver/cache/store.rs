//! The cache's folder: checksummed entries, each renamed into place whole.
//!
//! An entry may have companions, plain files for a tool to read. They are evicted with it.

use std::cell::RefCell;
use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, PermissionsExt};
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use serde::de::DeserializeOwned;
use zstd::bulk::Decompressor;

use super::key::Key;
use super::locks::Lock;
use crate::invocation::{Environment, Settings};

/// Smaller entries take one block of the disk either way.
const PACK_FROM: usize = 4000;
const BLOCK: u64 = 4096;

/// How stale an entry's time of last use may be, so that most hits write nothing.
const USE_PRECISION: Duration = Duration::from_secs(60);

/// The longest wait for another process's write or trim.
const PATIENCE: Duration = Duration::from_secs(5);

pub struct Store {
    /// A folder below the user's choice, so that clearing it removes nothing of theirs.
    pub root: PathBuf,
    pub limit: u64,
    /// Set once a wait for the lock has run out, so that a stopped process costs one wait.
    is_stuck: AtomicBool,
}

impl Store {
    pub fn open(settings: &Settings, environment: &Environment) -> Result<Self> {
        let folder = settings
            .cache_dir
            .as_ref()
            .context("the cache has no folder; set HOME or FATCC_CACHE_DIR")?;
        let root = environment.folder.join(folder).join("store");
        let create = |_| {
            DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(&root)
                .and_then(|()| root.metadata())
        };
        let name = root.display();
        let meta = root.metadata().or_else(create);
        let meta = meta.with_context(|| format!("cannot make '{name}'; set FATCC_CACHE_DIR"))?;
        let is_ours = meta.uid() == rustix::process::geteuid().as_raw();
        ensure!(is_ours, "'{name}' belongs to another user; set FATCC_CACHE_DIR");
        if meta.mode() & 0o077 != 0 {
            fs::set_permissions(&root, Permissions::from_mode(meta.mode() & 0o700))
                .with_context(|| format!("cannot make '{name}' private"))?;
        }
        Ok(Self { root, limit: settings.cache_size, is_stuck: false.into() })
    }

    fn path(&self, key: Key) -> PathBuf {
        let name = key.to_string();
        self.root.join(&name[..1]).join(name)
    }

    pub(super) fn companion(&self, key: Key, extension: &str) -> PathBuf {
        self.path(key).with_extension(extension)
    }

    pub(super) fn get<T: DeserializeOwned>(&self, key: Key) -> Option<T> {
        let mut file = File::open(self.path(key)).ok()?;
        let meta = file.metadata().ok()?;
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

    /// Returns whether it is stored.
    pub(super) fn put(&self, key: Key, value: &impl Serialize) -> bool {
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
            Ok(self.write(self.path(key), &body)?)
        };
        write().is_ok()
    }

    pub(super) fn put_companion(
        &self,
        key: Key,
        extension: &str,
        bytes: &[u8],
    ) -> io::Result<PathBuf> {
        let path = self.companion(key, extension);
        self.write(path.clone(), bytes).map(|()| path)
    }

    pub(super) fn lock(&self, name: Key, patience: Duration) -> io::Result<Lock> {
        Lock::take(&self.root.join("locks"), name, patience)
    }

    /// Held for every change to the folder, so that the count of its bytes stays true.
    pub(super) fn lock_for_change(&self) -> io::Result<Lock> {
        let patience =
            if self.is_stuck.load(Ordering::Relaxed) { Duration::ZERO } else { PATIENCE };
        let lock = self.lock(Key::default(), patience);
        self.is_stuck.store(lock.is_err(), Ordering::Relaxed);
        lock
    }

    fn write(&self, path: PathBuf, bytes: &[u8]) -> io::Result<()> {
        let size = on_disk(bytes.len() as u64);
        if size > self.limit / 2 {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let _lock = self.lock_for_change()?;
        let replaced = path.metadata().map_or(0, |meta| on_disk(meta.len()));
        let used = match self.usage() {
            Some(used) if used.saturating_add(size) <= self.limit => {
                used + size.saturating_sub(replaced)
            }
            Some(_) => self.evict((self.limit - size) / 10 * 8, &drop).kept + size,
            None => self.evict(self.limit - size, &drop).kept + size,
        };
        // Charged first: a writer that is killed leaves the count too high, never too low.
        self.set_usage(used)?;
        let incoming = self.root.join("incoming");
        let written = fs::write(&incoming, bytes).and_then(|()| {
            fs::rename(&incoming, &path).or_else(|_| {
                fs::create_dir(path.parent().unwrap_or(&self.root))?;
                fs::rename(&incoming, &path)
            })
        });
        written.inspect_err(|_| drop(fs::remove_file(&incoming)))
    }

    fn usage(&self) -> Option<u64> {
        let sealed = fs::read(self.root.join("usage")).ok()?;
        Some(u64::from_le_bytes(unseal("usage", &sealed)?.try_into().ok()?))
    }

    pub(super) fn set_usage(&self, used: u64) -> io::Result<()> {
        let bytes = used.to_le_bytes();
        self.overwrite("usage", &[&bytes[..], &checksum("usage", &bytes).0].concat())
    }

    /// Does not truncate first, which would make ext4 flush the file.
    pub(super) fn overwrite(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        let file =
            File::options().write(true).create(true).truncate(false).open(self.root.join(name))?;
        file.write_all_at(bytes, 0)?;
        file.set_len(bytes.len() as u64)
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
