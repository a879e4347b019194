//! The files that jobs read and write. They are the graph's edges.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::tools::FileType;

/// Unique in the process, so that a speed-up can add files while jobs run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FileId(u64);

#[derive(Clone, Debug)]
pub struct File {
    pub id: FileId,
    pub kind: FileType,
    pub place: Place,
}

#[derive(Clone, Debug)]
pub enum Place {
    /// Lives only as long as the command; the name is for people.
    Temporary(String),
    /// Made for the user, and put in place atomically. `-` is standard output.
    Output(PathBuf),
    /// An output that a later job puts in place.
    Held(PathBuf),
    /// Was there before the command.
    Existing(PathBuf),
    /// Known when the plan is made.
    Constant(&'static str, Arc<[u8]>),
    Stdin,
}

impl File {
    pub fn new(kind: FileType, place: Place) -> Self {
        static FILES: AtomicU64 = AtomicU64::new(0);
        Self { id: FileId(FILES.fetch_add(1, Ordering::Relaxed)), kind, place }
    }

    pub fn temporary(kind: FileType, name: impl Into<String>) -> Self {
        Self::new(kind, Place::Temporary(name.into()))
    }

    pub fn output(kind: FileType, path: impl Into<PathBuf>) -> Self {
        Self::new(kind, Place::Output(path.into()))
    }

    pub fn empty() -> Self {
        Self::new(FileType::Other, Place::Constant("empty", Arc::default()))
    }

    /// A temporary file of the same type and name, which may yet be thrown away.
    pub fn draft(&self) -> Self {
        Self::temporary(self.kind, self.name())
    }

    /// Its name without a directory.
    pub fn name(&self) -> String {
        match &self.place {
            Place::Temporary(name) => name.clone(),
            Place::Constant(name, _) => (*name).into(),
            Place::Output(path) | Place::Held(path) | Place::Existing(path) => {
                path.file_name().unwrap_or_default().to_string_lossy().into_owned()
            }
            Place::Stdin => "file".into(),
        }
    }

    /// Where the user gets it, unless that is standard output.
    pub fn published_path(&self) -> Option<&Path> {
        match &self.place {
            Place::Output(path) if path != Path::new("-") => Some(path),
            _ => None,
        }
    }
}
