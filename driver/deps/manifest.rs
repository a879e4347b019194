//! All that a front end's result depends on beside its command: how to record it, and check it.

use std::collections::BTreeSet;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use super::aliases::FileAliases;
use super::disk::{Disk, Name, Stamp};
use super::lookups::{Lookups, names_of};
use super::scan::{self, Scan};
use super::snapshot::{FileState, Snapshot, settled_stamp, unreadable};
use super::tracker::Tracker;
use crate::reason::{Cause, Reason};
use crate::store::{Key, Store};
use crate::tools::{Cc1, Class, SearchPath};

pub const FIX_CLOCK: &str = "SOURCE_DATE_EPOCH would fix those, from clang 16 on";

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Manifest {
    /// The source, and the files that the command names.
    pub own: Snapshot,
    /// The project's headers and the system's: entries of their own, which many manifests share.
    pub headers: Vec<Key>,
    pub aliases: FileAliases,
    /// With those of the project's files, which clang 15 may call by a search directory's name.
    pub search_dirs: FileAliases,
    /// Whether some file may make clang read the comments of any.
    pub reads_comments: bool,
}

/// What a front end starts from.
#[derive(Clone, Copy)]
pub enum MainFile<'a> {
    Source(&'a Path),
    /// Some of the text of `source`, which is no dependency itself.
    Excerpt {
        text: &'a [u8],
        source: &'a Path,
    },
}

/// The latest state of one list of headers, which spares the next miss their hashing.
#[derive(Serialize, Deserialize)]
struct Latest {
    snapshot: Key,
    /// Files that were there and were not read, and so are not recorded as absent.
    unread: Vec<Name>,
    needs_cross_file_scan: bool,
    reads_comments: bool,
}

/// Fails if the source or the options already show that no manifest can be recorded.
pub fn require_trackable(cc1: &Cc1, disk: &Disk) -> Result<(), Reason> {
    let refuse = |why: &str| Err(Cause::Untrackable.because(why));
    let scanned = cc1.source().and_then(|source| disk.scan(source, Stamp::of_file(source)?));
    let Some((_, scan)) = scanned else { return refuse("its source is not a regular file") };
    let macros = || cc1.values(Class::Macro).map(OsStrExt::as_bytes);
    if macros().any(|text| text.contains_str("__has_include") || scan::untrackable(text).is_some())
    {
        return refuse("a macro option may name a file");
    }
    if !cc1.has_fixed_clock() && (scan.names_clock || macros().any(scan::names_clock)) {
        return refuse(&format!("it names the date or the time; {FIX_CLOCK}"));
    }
    scan.untrackable.map_or(Ok(()), |what| refuse(&format!("it {what}")))
}

impl Manifest {
    pub fn digest(&self) -> Key {
        let hasher = Key::of("manifest").key(self.own.digest()).keys(&self.headers);
        hasher.keys(&[self.aliases.digest(), self.search_dirs.digest()]).finish()
    }

    /// Says what has changed, or else whether stamps were renewed and are worth storing.
    pub fn check(&mut self, tracker: &Tracker) -> Result<bool, Reason> {
        let is_renewed = self.own.check(&tracker.disk)?;
        self.headers.iter().try_for_each(|&key| tracker.check(key))?;
        self.aliases.check()?;
        self.search_dirs.check()?;
        Ok(is_renewed)
    }

    /// Its own snapshot, and then those of its headers. `None` if one has been evicted.
    pub fn snapshots(&self, store: &Store) -> Option<Vec<Snapshot>> {
        let headers = self.headers.iter().map(|&key| store.get(key));
        [Some(self.own.clone())].into_iter().chain(headers).collect()
    }

    /// The manifest of a front end that has just read the files in `read`.
    pub fn record(
        tracker: &Tracker,
        cc1: &Cc1,
        main_file: MainFile,
        read: &[PathBuf],
    ) -> Result<Self, Reason> {
        let search = SearchPath::of(cc1);
        let recorder =
            Recorder { tracker, search: &search, has_fixed_clock: cc1.has_fixed_clock() };
        let mut lookups = Lookups::default();
        for name in cc1.values(Class::ForcedInclude) {
            lookups.add_beside("".as_ref(), name.as_bytes());
        }
        let source = match main_file {
            MainFile::Source(source) => Some(source),
            MainFile::Excerpt { text, source } => {
                let scan = Scan::of(text, &[]);
                recorder.require_trackable(source, &scan)?;
                lookups.add_named(source, &scan);
                None
            }
        };
        let read: BTreeSet<_> = read.iter().map(|path| path.as_os_str()).collect();
        let headers = read.into_iter().map(Path::new).filter(|&path| Some(path) != source);
        let (system, project): (Vec<_>, Vec<_>) = headers.partition(|path| search.is_system(path));

        let own = recorder.scan(source.as_slice())?;
        let reads_comments = own.iter().any(|(_, scan)| scan.reads_comments);
        let beside = source.iter().chain(&project).map(|path| path.with_file_name("."));
        let beside = BTreeSet::from_iter(beside.map(Name::from));
        let search_dirs = FileAliases::of(search.all().map(Name::from).chain(beside));
        let mut manifest = Self { reads_comments, search_dirs, ..Self::default() };
        let mut files: Vec<_> = own.iter().map(|(file, _)| file.clone()).collect();
        let mut needs_cross_file_scan = own.iter().any(|(_, scan)| scan.needs_cross_file_scan());
        for part in [&project, &system].into_iter().filter(|part| !part.is_empty()) {
            let (shared, snapshot) = recorder.share(part)?;
            files.extend(snapshot.files);
            manifest.headers.push(shared.snapshot);
            needs_cross_file_scan |= shared.needs_cross_file_scan;
            manifest.reads_comments |= shared.reads_comments;
        }
        manifest.aliases = FileAliases::among(files);
        if needs_cross_file_scan {
            let all = [source.as_slice(), &project, &system].concat();
            recorder.resolve_macro_probes(&recorder.scan(&all)?, &mut lookups)?;
        }
        manifest.own = recorder.snapshot(own, lookups)?.0;
        for path in cc1.values(Class::Reads).filter(|path| !path.is_empty()) {
            manifest.own.files.push(FileState::of(path.as_ref(), &tracker.disk)?);
        }
        Ok(manifest)
    }
}

type Scanned = (FileState, Arc<Scan>);

struct Recorder<'a> {
    tracker: &'a Tracker,
    search: &'a SearchPath,
    has_fixed_clock: bool,
}

impl Recorder<'_> {
    fn scan(&self, files: &[&Path]) -> Result<Vec<Scanned>, Reason> {
        let disk = &self.tracker.disk;
        let scan = |&path: &&Path| {
            let stamp = settled_stamp(path, disk)?;
            let (digest, scan) = disk.scan(path, stamp).ok_or_else(|| unreadable(path))?;
            self.require_trackable(path, &scan)?;
            let code = if self.search.is_system(path) { None } else { disk.code(path, stamp) };
            Ok((FileState { path: path.into(), digest, stamp: disk.trusted(stamp), code }, scan))
        };
        files.iter().map(scan).collect()
    }

    fn require_trackable(&self, path: &Path, scan: &Scan) -> Result<(), Reason> {
        let what = match scan.untrackable {
            Some(what) => what.into(),
            None if scan.names_clock && !self.has_fixed_clock => {
                format!("names the date or the time; {FIX_CLOCK}")
            }
            None => return Ok(()),
        };
        Err(Cause::Untrackable.because(format!("'{}' {what}", path.display())))
    }

    fn snapshot(
        &self,
        files: Vec<Scanned>,
        mut lookups: Lookups,
    ) -> Result<(Snapshot, Vec<Name>), Reason> {
        let mut snapshot = Snapshot::default();
        for (file, scan) in files {
            lookups.add(&file.path, &scan, self.search);
            snapshot.files.push(file);
        }
        let unread = lookups.probe(self.search, &mut snapshot, &self.tracker.disk)?;
        Ok((snapshot, unread))
    }

    /// Stores the snapshot of some headers.
    fn share(&self, files: &[&Path]) -> Result<(Latest, Snapshot), Reason> {
        let Tracker { store, disk, .. } = self.tracker;
        let list = Key::of("headers").list(files).list(self.search.all());
        let list = list.bytes(&[self.has_fixed_clock.into()]).finish();
        if let Some(latest) = store.get::<Latest>(list)
            && let Ok(snapshot) = self.tracker.current(latest.snapshot)
            && latest.unread.iter().all(|path| settled_stamp(path, disk).is_ok())
        {
            for file in snapshot.files.iter().filter(|file| file.stamp.is_none()) {
                settled_stamp(&file.path, disk)?;
            }
            return Ok((latest, snapshot));
        }
        let files = self.scan(files)?;
        let needs_cross_file_scan = files.iter().any(|(_, scan)| scan.needs_cross_file_scan());
        let reads_comments = files.iter().any(|(_, scan)| scan.reads_comments);
        let (snapshot, unread) = self.snapshot(files, Lookups::default())?;
        let latest =
            Latest { snapshot: snapshot.digest(), unread, needs_cross_file_scan, reads_comments };
        store.put(latest.snapshot, &snapshot);
        store.put(list, &latest);
        Ok((latest, snapshot))
    }

    /// Adds the lookups that one file makes with what another defines.
    fn resolve_macro_probes(&self, files: &[Scanned], lookups: &mut Lookups) -> Result<(), Reason> {
        let mut scans: Vec<_> = files.iter().map(|(_, scan)| Arc::clone(scan)).collect();
        let mut wrappers = BTreeSet::new();
        while scans.iter().flat_map(|scan| &scan.wrappers).any(|name| !wrappers.contains(name)) {
            wrappers.extend(scans.iter().flat_map(|scan| scan.wrappers.clone()));
            let known: Vec<_> = wrappers.iter().cloned().collect();
            for ((file, _), scan) in files.iter().zip(&mut scans) {
                let text = std::fs::read(&*file.path)
                    .ok()
                    .filter(|text| Key::of_content(text) == file.digest);
                *scan = Arc::new(Scan::of(&text.ok_or_else(|| unreadable(&file.path))?, &known));
                self.require_trackable(&file.path, scan)?;
            }
        }
        let macro_probes: BTreeSet<_> = scans.iter().flat_map(|scan| &scan.macro_probes).collect();
        let found: BTreeSet<_> =
            files.iter().flat_map(|(file, _)| names_of(&file.path, self.search)).collect();
        let mut crossed = BTreeSet::new();
        for ((file, alone), scan) in files.iter().zip(&scans) {
            if scan.lookups.len() != alone.lookups.len() {
                lookups.add_named(&file.path, scan);
            }
            for name in &macro_probes {
                lookups.add_beside(&file.path, name);
            }
            if scan.computes_includes && crossed.insert(file.path.parent()) {
                for name in &found {
                    lookups.add_beside(&file.path, name);
                }
            }
        }
        Ok(())
    }
}
