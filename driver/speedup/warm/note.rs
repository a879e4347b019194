//! What a compile must know of a warm compiler that another has made, and whether that still serves.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bstr::BString;
use rustix::process::{Resource, getegid, getrlimit};
use serde::{Deserialize, Serialize};

use super::pass::Pass;
use super::script::{self, Script};
use crate::deps::{MainFile, Manifest, Name};
use crate::formats::depfile;
use crate::reason::{Cause, Reason};
use crate::store::Key;
use crate::tools::SearchPath;

#[derive(Serialize, Deserialize)]
pub struct Note {
    manifest: Manifest,
    /// Its headers, and the directories that it has searched. Clang knows those by their inodes, which must stay too.
    places: Vec<Name>,
    inodes: Key,
    /// What it has printed so far.
    pub stderr: BString,
    /// The CPU time that a fork of it is spared.
    pub cost: Duration,
}

impl Note {
    /// For a compiler that has `read` these files, and its script up to the stop `index`.
    pub fn record(
        (pass, script): (&Pass, &Script),
        (read, index): (&[PathBuf], usize),
        stderr: &[u8],
        cost: Duration,
    ) -> Result<Self, Reason> {
        let source = script.source();
        let is_header = |it: &&PathBuf| *it != depfile::as_listed(&source) && !script::is_slot(it);
        let headers = Vec::from_iter(read.iter().filter(is_header).cloned());
        let text = &script.text_up_to(index);
        let main_file = MainFile::Excerpt { text, source: &pass.source };
        let manifest = Manifest::record(&pass.cache.tracker, &pass.cc1, main_file, &headers)?;
        let mut directories =
            BTreeSet::from_iter(headers.iter().map(|path| path.with_file_name(".")));
        let searched = manifest.snapshots(&pass.cache.store).into_iter().flatten();
        directories.extend(searched.flat_map(|it| it.dirs).map(|dir| dir.path.join(".")));
        let places = Vec::from_iter(headers.into_iter().chain(directories).map(Name::from));
        let inodes = inodes(places.iter().map(|path| &**path));
        Ok(Self { manifest, places, inodes, stderr: stderr.into(), cost })
    }

    pub fn check(&mut self, pass: &Pass) -> Result<(), Reason> {
        self.manifest.check(&pass.cache.tracker)?;
        match inodes(self.places.iter().map(|path| &**path)) == self.inodes {
            true => Ok(()),
            false => Err(Cause::FileChanged.because("one of its headers was replaced")),
        }
    }
}

/// The key of each stop's compiler. It has all that the process has taken from the compile that started it.
pub fn keys(pass: &Pass, script: &Script) -> Vec<Key> {
    // Clang drops each search directory that is missing when it starts.
    let (search, beside) = (SearchPath::of(&pass.cc1), pass.source.with_file_name("."));
    let directories = [Path::new("/"), ".".as_ref(), &beside, "/proc/self/ns/mnt".as_ref()];
    let limits = [Resource::As, Resource::Cpu, Resource::Data, Resource::Fsize];
    let limits = limits.map(|resource| getrlimit(resource).current);
    let first = Key::of("warm compiler's start")
        .key(pass.state)
        .list(&script.argv)
        .variables(pass.command.variables.as_deref().unwrap_or_default())
        .text(&pass.cache.cwd)
        .key(inodes(directories.into_iter().chain(search.all().map(PathBuf::as_path))))
        .text(format!("{limits:?} {:?} {}", getegid(), script.buffer.len()));
    let (mut key, mut start) = (first.finish(), 0);
    let next = |stop: &script::Stop| {
        key = Key::of("stop")
            .key(key)
            .bytes(&script.buffer[start..stop.end])
            .bytes(&stop.prologue)
            .finish();
        start = stop.end;
        key
    };
    script.stops.iter().map(next).collect()
}

fn inodes<'a>(paths: impl Iterator<Item = &'a Path>) -> Key {
    let numbers = paths.flat_map(|it| it.metadata().map_or([0; 2], |it| [it.dev(), it.ino()]));
    Key::of_content(&Vec::from_iter(numbers.flat_map(u64::to_le_bytes)))
}
