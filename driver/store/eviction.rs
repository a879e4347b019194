//! Work on all entries: listing, checking and evicting.

use std::collections::HashMap;
use std::io;
use std::path::PathBuf;
use std::time::SystemTime;

use super::key::Key;
use super::seal;
use super::shard::{self, SHARDS, Shards, StoredFile};

/// An entry with its sidecars.
pub struct StoredEntry<'a> {
    shards: &'a Shards,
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

impl StoredEntry<'_> {
    /// Whether each file matches its checksum, which for a precompiled header is its extension.
    pub fn is_intact(&self) -> bool {
        self.files.iter().all(|path| match (self.shards.dir.read(path), path.extension()) {
            (Err(error), _) => error.kind() == io::ErrorKind::NotFound,
            (Ok(bytes), None) => {
                let name = path.file_name().unwrap_or_default().to_string_lossy();
                seal::intact_body(&name, &bytes).is_some()
            }
            (Ok(bytes), Some(extension)) => {
                !Key::is_name(extension) || *extension == *Key::of_content(&bytes).to_string()
            }
        })
    }

    /// Returns whether all its files are gone.
    pub fn remove(&self) -> bool {
        self.shards.lock(self.shard).and_then(|shard| shard.remove(&self.files)).unwrap_or(false)
    }
}

pub fn entries(shards: &Shards) -> Vec<StoredEntry<'_>> {
    (0..SHARDS).flat_map(|index| grouped(shards, index, shard::files(&shards.dir, index))).collect()
}

/// Removes the entries that were used longest ago, until at most `size` bytes remain.
pub fn evict(shards: &Shards, size: u64, on_removal: &dyn Fn(u64)) -> io::Result<Evicted> {
    let mut entries = Vec::new();
    for index in 0..SHARDS {
        entries.extend(grouped(shards, index, shards.lock(index)?.recount()?));
    }
    entries.sort_by_key(|entry| entry.used);
    let kept = entries.iter().map(|entry| entry.size).sum();
    let mut evicted = Evicted { kept, ..Evicted::default() };
    for entry in entries {
        if evicted.kept > size && entry.remove() {
            evicted.entries += 1;
            evicted.freed += entry.size;
            evicted.kept -= entry.size;
            on_removal(entry.size);
        }
    }
    Ok(evicted)
}

fn grouped(shards: &Shards, shard: usize, files: Vec<StoredFile>) -> Vec<StoredEntry<'_>> {
    let mut entries = HashMap::new();
    for file in files {
        let empty = || StoredEntry { shards, shard, files: Vec::new(), size: 0, used: file.used };
        let entry = entries.entry(file.path.with_extension("")).or_insert_with(empty);
        entry.size += file.size;
        entry.used = entry.used.max(file.used);
        entry.files.push(file.path);
    }
    entries.into_values().collect()
}
