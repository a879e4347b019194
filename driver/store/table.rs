//! Reads and writes entries. A reader takes no lock, and a writer only that of the entry's shard.
//!
//! An entry may have sidecars, plain files for a tool to read. They are evicted with it.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, anyhow};
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::counters::Counter;
use super::eviction::{self, Evicted, StoredEntry};
use super::key::Key;
use super::shard::{self, LONGEST_WAIT, Shards, entry_path, on_disk};
use super::{root, seal};
use crate::invocation::{Environment, Settings};
use crate::locks::LockFile;
use crate::reason::{Cause, Reason};

/// How stale an entry's time of last use may be, so that most hits write nothing.
const USE_PRECISION: Duration = Duration::from_secs(60);

/// In hundredths of the limit: where a writer starts to evict, and where it stops.
const FULL: u64 = 95;
const ROOMY: u64 = 80;

const COUNTERS: &str = "counters.json";
const COUNTERS_WAIT: Duration = Duration::from_millis(200);

pub struct Store {
    /// A directory below the user's choice, so that clearing it removes nothing of theirs.
    pub root: PathBuf,
    pub limit: u64,
    shards: Shards,
    /// What this process has counted, and has yet to save.
    counts: Mutex<BTreeMap<String, u64>>,
}

impl Store {
    pub fn open(settings: &Settings, environment: &Environment) -> Result<Self> {
        let dir = settings.cache_dir.as_ref();
        let dir = dir.context("the cache has no directory; set HOME or FATCC_CACHE_DIR")?;
        let root = environment.cwd.join(dir).join("store");
        let dir = root::open(&root).map_err(|error| {
            anyhow!("{error:#}; set FATCC_CACHE_DIR to a directory of your own")
        })?;
        let (limit, counts) = (settings.cache_size, Mutex::default());
        Ok(Self { root, limit, shards: Shards::new(dir), counts })
    }

    pub fn get<T: DeserializeOwned>(&self, key: Key) -> Option<T> {
        let mut file = self.shards.dir.open(entry_path(key)).ok()?.into_std();
        // The directory may once have been open to others.
        let meta = file.metadata().ok().filter(|meta| meta.uid() == root::user())?;
        let size = usize::try_from(meta.len()).ok().filter(|_| meta.len() <= self.limit)?;
        let mut sealed = vec![0; size];
        file.read_exact(&mut sealed).ok()?;
        if meta.modified().ok()?.elapsed().is_ok_and(|age| age > USE_PRECISION) {
            let _ = file.set_modified(SystemTime::now());
        }
        seal::open(&key.to_string(), &sealed)
    }

    pub fn put(&self, key: Key, value: &impl Serialize) {
        if let Some(sealed) = seal::seal(&key.to_string(), value) {
            let _ = self.write(key, "", &sealed);
        }
    }

    pub fn remove(&self, key: Key) {
        let shard = self.shards.lock(shard::index_of(key));
        let _ = shard.and_then(|shard| shard.remove(&[entry_path(key)]));
    }

    /// With an `extension` the file is a sidecar. Returns its path from the root.
    pub fn write(&self, key: Key, extension: &str, bytes: &[u8]) -> io::Result<PathBuf> {
        let (path, size) = (entry_path(key).with_extension(extension), on_disk(bytes.len() as u64));
        if size > self.limit / 2 {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.make_room(size)?;
        self.shards.lock(shard::index_of(key))?.write(&path, bytes)?;
        // Others may have taken the same room meanwhile.
        let _ = self.make_room(0);
        Ok(path)
    }

    /// A path to the root that no other user can lead elsewhere, for a tool to read sidecars by.
    pub fn safe_root(&self) -> Result<PathBuf, Reason> {
        root::safe_path(&self.root, &self.shards.dir)
    }

    /// A lock between processes, which lasts until the value is dropped.
    pub fn lock(&self, name: Key, timeout: Duration) -> io::Result<LockFile> {
        self.lock_unless(name, &|waited| waited >= timeout)
    }

    pub fn lock_unless(
        &self,
        name: Key,
        gives_up: &dyn Fn(Duration) -> bool,
    ) -> io::Result<LockFile> {
        let file = LockFile(self.shards.open_to_write("locks")?);
        let number = name.0[..8].iter().fold(0, |number, &byte| number << 8 | u64::from(byte));
        file.lock_unless(number, gives_up).map(|()| file)
    }

    /// Evicts a little before the store is full, so that the other writers need not wait for that.
    fn make_room(&self, size: u64) -> io::Result<()> {
        let needed = || Ok::<_, io::Error>(self.shards.used()?.saturating_add(size));
        let (first_look, full) = (needed()?, self.limit / 100 * FULL);
        if first_look <= full {
            return Ok(());
        }
        let fits = first_look <= self.limit;
        let wait = if fits { Duration::ZERO } else { LONGEST_WAIT };
        let _only_evictor = match self.lock(Key::of("eviction").finish(), wait) {
            Err(_) if fits => return Ok(()),
            taken => taken?,
        };
        if needed()? > full {
            eviction::evict(&self.shards, (self.limit - size) / 100 * ROOMY, &drop)?;
        }
        Ok(())
    }

    pub fn entries(&self) -> Vec<StoredEntry<'_>> {
        eviction::entries(&self.shards)
    }

    /// Removes the entries that were used longest ago, until at most `size` bytes remain.
    pub fn trim(&self, size: u64, on_removal: &dyn Fn(u64)) -> Result<Evicted> {
        eviction::evict(&self.shards, size, on_removal).with_context(|| {
            format!("cannot change '{}'; try again when no build is stopped", self.root.display())
        })
    }

    pub fn count(&self, counter: Counter) {
        self.add(counter.name.into(), 1);
    }

    pub fn count_many(&self, counter: Counter, count: usize) {
        self.add(counter.name.into(), count as u64);
    }

    pub fn count_cause(&self, counter: Counter, cause: Cause) {
        self.add(counter.name_for(cause), 1);
    }

    pub fn add_time(&self, counter: Counter, time: Duration) {
        self.add(counter.name.into(), time.as_millis() as u64);
    }

    fn add(&self, name: String, amount: u64) {
        let mut counts = self.counts.lock();
        let count = counts.entry(name).or_default();
        *count = count.saturating_add(amount);
    }

    /// The totals of all processes, by name.
    pub fn totals(&self) -> BTreeMap<String, u64> {
        let json = self.shards.dir.read(COUNTERS).unwrap_or_default();
        serde_json::from_slice(&json).unwrap_or_default()
    }

    pub fn set_totals(&self, totals: &BTreeMap<String, u64>) -> io::Result<()> {
        let (file, json) = (self.shards.open_to_write(COUNTERS)?, serde_json::to_vec(totals)?);
        file.write_all_at(&json, 0)?;
        file.set_len(json.len() as u64)
    }
}

impl Drop for Store {
    /// Adds this process's counts to the totals.
    fn drop(&mut self) {
        let counts = std::mem::take(self.counts.get_mut());
        if !counts.is_empty()
            && let Ok(_lock) = self.lock(Key::of(COUNTERS).finish(), COUNTERS_WAIT)
        {
            let mut totals = self.totals();
            for (name, count) in counts {
                let total = totals.entry(name).or_default();
                *total = total.saturating_add(count);
            }
            let _ = self.set_totals(&totals);
        }
    }
}
