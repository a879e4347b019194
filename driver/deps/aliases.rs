//! Two names of one file, which clang tells from two copies: under `#pragma once`, and when it drops
//! a directory from the search path.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;

use serde::{Deserialize, Serialize};

use super::disk::Name;
use super::snapshot::FileState;
use crate::reason::{Cause, Reason};
use crate::store::Key;

/// Some paths, each with the index of the first path of the very same file.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct FileAliases(pub Vec<(Name, usize)>);

impl FileAliases {
    /// Those whose content another has too.
    pub fn among(files: Vec<FileState>) -> Self {
        let mut counts = HashMap::<_, usize>::new();
        files.iter().for_each(|file| *counts.entry(file.digest).or_default() += 1);
        Self::of(files.into_iter().filter(|file| counts[&file.digest] > 1).map(|file| file.path))
    }

    pub fn of(paths: impl Iterator<Item = Name>) -> Self {
        let mut firsts = HashMap::new();
        let placed = |(place, path): (usize, Name)| {
            let identity = path.metadata().map(|meta| (meta.dev(), meta.ino())).ok();
            (path, identity.map_or(place, |identity| *firsts.entry(identity).or_insert(place)))
        };
        Self(paths.enumerate().map(placed).collect())
    }

    pub fn digest(&self) -> Key {
        Key::of("aliases").list(self.0.iter().map(|(_, first)| first.to_string())).finish()
    }

    pub fn check(&self) -> Result<(), Reason> {
        let now = Self::of(self.0.iter().map(|(path, _)| path.clone()));
        let changed = self.0.iter().zip(&now.0).find(|(then, now)| then != now);
        changed.map_or(Ok(()), |((path, _), _)| {
            Err(Cause::FileChanged.because(format!("'{}' was linked or copied", path.display())))
        })
    }
}
