//! Work on the whole store: measuring, checking and evicting.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};

use super::key::Key;
use super::store::{INCOMING, Store, on_disk, unseal};

/// An entry with its companions.
pub struct Entry {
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
        let mut entries = HashMap::new();
        for digit in (0..16).map(|digit| format!("{digit:x}")) {
            for file in self.dir.read_dir(&digit).into_iter().flatten().flatten() {
                let path = Path::new(&digit).join(file.file_name());
                let Ok(meta) = file.metadata() else { continue };
                // Whatever else lies here is not fatcc's to remove.
                if !meta.is_file() || !path.file_stem().is_some_and(Key::is_name) {
                    continue;
                }
                let empty = || Entry { files: Vec::new(), size: 0, used: SystemTime::UNIX_EPOCH };
                let entry = entries.entry(path.with_extension("")).or_insert_with(empty);
                entry.size += on_disk(meta.len());
                entry.used = entry.used.max(meta.modified().map_or(entry.used, |at| at.into_std()));
                entry.files.push(path);
            }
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
        let _ = self.dir.remove_file(INCOMING);
        self.set_usage(evicted.kept).with_context(cannot)?;
        Ok(evicted)
    }

    pub(super) fn evict(&self, size: u64, on_removal: &dyn Fn(u64)) -> Evicted {
        let mut entries = self.entries();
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
        evicted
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
        for path in &entry.files {
            let _ = self.dir.remove_file(path);
        }
        !entry.files.iter().any(|path| self.dir.exists(path))
    }
}
