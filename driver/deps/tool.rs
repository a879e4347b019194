//! A tool's identity: the content of its program, and of each library that it loads.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;
use std::thread;

use bstr::ByteSlice;

use super::disk::{Disk, as_path};
use super::snapshot::FileState;
use crate::formats::{self, Contents};
use crate::store::Key;

pub struct ToolFiles {
    /// The program comes first.
    pub files: Vec<FileState>,
    pub identity: Key,
}

impl ToolFiles {
    pub fn new(files: Vec<FileState>) -> Self {
        let digests: Vec<_> = files.iter().map(|file| file.digest).collect();
        Self { files, identity: Key::of("tool").keys(&digests).finish() }
    }

    /// The key of the tool under these variables, less the one that only names the working directory.
    pub fn with_variables(&self, variables: &[(OsString, OsString)]) -> Key {
        let variables = variables.iter().filter(|(name, _)| name != "PWD");
        let texts = variables.flat_map(|(name, value)| [name, value]);
        Key::of("tool and variables").key(self.identity).list(texts).finish()
    }
}

/// `None` unless `program` is an ELF file.
pub fn files_of(program: &Path, disk: &Disk) -> Option<Vec<FileState>> {
    if !formats::is_elf(&Contents::open(program).ok()?) {
        return None;
    }
    // With this variable the loader lists the libraries and stops, as it does for ldd.
    let listing =
        Command::new(program).arg("--version").env("LD_TRACE_LOADED_OBJECTS", "1").output();
    let listing = listing.ok()?.stdout;
    let libraries = listing.lines().filter_map(|line| {
        let (named, _address) = line.trim_ascii().rsplit_once_str(" (0x")?;
        let path = named.split_once_str(" => ").map_or(named, |(_, path)| path);
        path.contains(&b'/').then(|| as_path(path))
    });
    // They come to hundreds of megabytes, nearly all in two files, so two threads share them.
    let paths: Vec<_> = [program].into_iter().chain(libraries).collect();
    let hash = |path: &&Path| FileState::of(path, disk).ok();
    thread::scope(|scope| {
        let largest =
            paths.iter().max_by_key(|path| path.metadata().map_or(0, |meta| meta.len()))?;
        let _ = thread::Builder::new().spawn_scoped(scope, move || hash(largest));
        paths.iter().filter(|path| *path != largest).for_each(|path| drop(hash(path)));
        paths.iter().map(hash).collect()
    })
}
