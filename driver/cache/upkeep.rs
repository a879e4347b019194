//! Work on the whole store: measuring, checking and evicting.

use std::collections::HashMap;
use std::io;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};

use super::key::Key;
use super::shard::{self, SHARDS, StoredFile};
use super::store::{LONGEST_WAIT, Store, unseal};

/// In hundredths of the limit: where a writer starts to evict, and where it stops.
const FULL: u64 = 95;
const ROOMY: u64 = 80;

/// An entry with its companions.
pub struct Entry {
    shard: usize,
    /// From the root.
    files: Vec<PathBuf>,
    pub size: u64,
    used: SystemTime,
}

#[derive(Default)]
pub struct Evicted {
    pub entries: u64,
    pub freed: u64,
    pub kept: u64,
}

impl Store {
    pub fn entries(&self) -> Vec<Entry> {
        (0..SHARDS).flat_map(|index| grouped(index, shard::files(&self.dir, index))).collect()
    }

    /// Removes the entries that were used longest ago, until at most `size` bytes remain.
    pub fn trim(&self, size: u64, on_removal: &dyn Fn(u64)) -> Result<Evicted> {
        self.evict(size, on_removal).with_context(|| {
            format!("cannot change '{}'; try again when no build is stopped", self.root.display())
        })
    }

    /// Evicts a little before the store is full, so that the other writers need not wait for that.
    pub(super) fn make_room(&self, size: u64) -> io::Result<()> {
        let needed = || Ok::<_, io::Error>(self.used()?.saturating_add(size));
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
            self.evict((self.limit - size) / 100 * ROOMY, &drop)?;
        }
        Ok(())
    }

    fn used(&self) -> io::Result<u64> {
        let counts = self.dir.read(shard::COUNTS).unwrap_or_default();
        (0..SHARDS).try_fold(0, |sum: u64, index| {
            let used = match shard::count_in(&counts, index) {
                Some(used) => used,
                None => self.shard(index)?.used()?,
            };
            Ok(sum.saturating_add(used))
        })
    }

    fn evict(&self, size: u64, on_removal: &dyn Fn(u64)) -> io::Result<Evicted> {
        let mut entries = Vec::new();
        for index in 0..SHARDS {
            entries.extend(grouped(index, self.shard(index)?.recount()?));
        }
        entries.sort_by_key(|entry| entry.used);
        let mut evicted =
            Evicted { kept: entries.iter().map(|entry| entry.size).sum(), ..Evicted::default() };
        for entry in entries {
            if evicted.kept > size && self.remove_entry(&entry) {
                evicted.entries += 1;
                evicted.freed += entry.size;
                evicted.kept -= entry.size;
                on_removal(entry.size);
            }
        }
        Ok(evicted)
    }

    /// Whether each file matches its checksum, which for a precompiled header is its extension.
    pub fn is_intact(&self, entry: &Entry) -> bool {
        entry.files.iter().all(|path| match (self.dir.read(path), path.extension()) {
            (Err(error), _) => error.kind() == io::ErrorKind::NotFound,
            (Ok(bytes), None) => {
                unseal(&path.file_name().unwrap_or_default().to_string_lossy(), &bytes).is_some()
            }
            (Ok(bytes), Some(extension)) => {
                !Key::is_name(extension) || *extension == *Key::of_content(&bytes).to_string()
            }
        })
    }

    /// Returns whether all its files are gone.
    pub fn remove_entry(&self, entry: &Entry) -> bool {
        self.shard(entry.shard).and_then(|shard| shard.remove(&entry.files)).unwrap_or(false)
    }
}

fn grouped(shard: usize, files: Vec<StoredFile>) -> impl Iterator<Item = Entry> {
    let mut entries = HashMap::new();
    for file in files {
        let empty = || Entry { shard, files: Vec::new(), size: 0, used: file.used };
        let entry = entries.entry(file.path.with_extension("")).or_insert_with(empty);
        entry.size += file.size;
        entry.used = entry.used.max(file.used);
        entry.files.push(file.path);
    }
    entries.into_values()
}
