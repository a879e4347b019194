//! Work on the whole store: measuring, checking and evicting.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};

use super::key::Key;
use super::store::{Store, on_disk, unseal};

/// An entry with its companions.
pub struct Entry {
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
        let folders = (0..16).map(|digit| self.root.join(format!("{digit:x}")));
        let mut entries = HashMap::new();
        for file in folders.flat_map(fs::read_dir).flatten().flatten() {
            let (Ok(meta), path) = (file.metadata(), file.path()) else { continue };
            let empty = || Entry { files: Vec::new(), size: 0, used: SystemTime::UNIX_EPOCH };
            let entry = entries.entry(path.with_extension("")).or_insert_with(empty);
            entry.size += on_disk(meta.len());
            entry.used = entry.used.max(meta.modified().unwrap_or(entry.used));
            entry.files.push(path);
        }
        entries.into_values().collect()
    }

    /// Removes the entries that were used longest ago, until at most `size` bytes remain.
    pub fn trim(&self, size: u64, on_removal: &dyn Fn(u64)) -> Result<Evicted> {
        let cannot = || {
            format!("cannot change '{}'; try again when no build is stopped", self.root.display())
        };
        let _lock = self.lock_for_change().with_context(cannot)?;
        let evicted = self.evict(size, on_removal);
        let _ = fs::remove_file(self.root.join("incoming"));
        self.set_usage(evicted.kept).with_context(cannot)?;
        Ok(evicted)
    }

    pub(super) fn evict(&self, size: u64, on_removal: &dyn Fn(u64)) -> Evicted {
        let mut entries = self.entries();
        entries.sort_by_key(|entry| entry.used);
        let mut evicted =
            Evicted { kept: entries.iter().map(|entry| entry.size).sum(), ..Evicted::default() };
        for entry in entries {
            if evicted.kept > size && entry.remove() {
                evicted.entries += 1;
                evicted.freed += entry.size;
                evicted.kept -= entry.size;
                on_removal(entry.size);
            }
        }
        evicted
    }
}

impl Entry {
    /// Whether each file matches its checksum, which for a precompiled header is its extension.
    pub fn is_whole(&self) -> bool {
        let is_whole = |path: &Path| {
            let Ok(bytes) = fs::read(path) else { return !path.exists() };
            match path.extension().map(|extension| extension.to_string_lossy()) {
                None => unseal(&path.file_name().unwrap_or_default().to_string_lossy(), &bytes)
                    .is_some(),
                Some(extension) => {
                    extension.len() != 64 || extension == Key::of_content(&bytes).to_string()
                }
            }
        };
        self.files.iter().all(|path| is_whole(path))
    }

    pub fn remove(&self) -> bool {
        self.files.iter().filter(|path| fs::remove_file(path).is_err() && path.exists()).count()
            == 0
    }
}
