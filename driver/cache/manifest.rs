//! All that a front end's result depends on beside its command: how to record it, and check it.

use std::collections::BTreeSet;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::disk::Name;
use super::key::Key;
use super::lookups::{Lookups, names_of};
use super::scan::Scan;
use super::snapshot::{FileState, Snapshot, settled_stamp, unreadable};
use super::twins::Twins;
use super::{Cache, Reason};
use crate::plan::Command;
use crate::toolchain::frontend::{self, Class, SearchPath};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Manifest {
    /// The source, and the files that the command names.
    pub own: Snapshot,
    /// The project's headers and the system's: entries of their own, which many manifests share.
    pub headers: Vec<Key>,
    pub twins: Twins,
}

/// The latest state of one list of headers, which spares the next miss their hashing.
#[derive(Serialize, Deserialize)]
struct Latest {
    snapshot: Key,
    /// Files that were there and were not read, and so are not recorded as absent.
    unread: Vec<Name>,
    /// Whether they make further lookups, which depend on the other files of a pass.
    is_entangled: bool,
}

impl Manifest {
    pub fn digest(&self) -> Key {
        Key::of("manifest")
            .key(self.own.digest())
            .keys(&self.headers)
            .key(self.twins.digest())
            .finish()
    }

    /// Says what has changed, or else whether stamps were renewed and are worth storing.
    pub fn check(&mut self, cache: &Cache) -> Result<bool, Reason> {
        let is_renewed = self.own.check(&cache.disk)?;
        for &key in &self.headers {
            cache.verdicts.get(key, || cache.checked(key).map(drop))?;
        }
        self.twins.check()?;
        Ok(is_renewed)
    }

    /// The manifest of a pass that has just read the files in `read`.
    ///
    /// A preamble's command has no source. `prefix` is then its text, and the file that it leads.
    pub fn record(
        cache: &Cache,
        command: &Command,
        read: &[PathBuf],
        prefix: Option<(&[u8], &Path)>,
    ) -> Result<Self, Reason> {
        let search = SearchPath::of(&command.args);
        let has_fixed_clock = command.has("-source-date-epoch");
        let recorder = Recorder { cache, search: &search, has_fixed_clock };
        let source = command.source.as_deref();
        let read: BTreeSet<_> = read.iter().map(|path| path.as_os_str()).collect();
        let headers = read.into_iter().map(Path::new).filter(|&path| Some(path) != source);
        let (system, project): (Vec<_>, Vec<_>) = headers.partition(|path| search.is_system(path));

        let mut lookups = Lookups::default();
        for name in frontend::values(&command.args, Class::ForcedInclude) {
            lookups.add_beside("".as_ref(), name.as_bytes());
        }
        if let Some((text, file)) = prefix {
            let scan = Scan::of(text, &[]);
            recorder.require_trackable(file, &scan)?;
            lookups.add_named(file, &scan);
        }
        let own = recorder.scan(source.as_slice())?;
        let mut manifest = Self::default();
        let mut files: Vec<_> = own.iter().map(|(file, _)| file.clone()).collect();
        let mut is_entangled = own.iter().any(|(_, scan)| scan.is_entangled());
        for part in [&project, &system].into_iter().filter(|part| !part.is_empty()) {
            let (shared, snapshot) = recorder.share(part)?;
            files.extend(snapshot.files);
            manifest.headers.push(shared.snapshot);
            is_entangled |= shared.is_entangled;
        }
        manifest.twins = Twins::among(files);
        if is_entangled {
            let all = [source.as_slice(), &project, &system].concat();
            recorder.untangle(&recorder.scan(&all)?, &mut lookups)?;
        }
        manifest.own = recorder.snapshot(own, lookups)?.0;
        for path in frontend::files_read(&command.args) {
            manifest.own.files.push(FileState::of(path, &cache.disk)?);
        }
        Ok(manifest)
    }
}

impl Cache {
    /// The stored snapshot, if it still holds.
    fn checked(&self, key: Key) -> Result<Snapshot, Reason> {
        let mut snapshot: Snapshot =
            self.store.get(key).ok_or("its list of headers was evicted")?;
        if snapshot.check(&self.disk)? {
            self.store.put(key, &snapshot);
        }
        Ok(snapshot)
    }
}

type Scanned = (FileState, Arc<Scan>);

struct Recorder<'a> {
    cache: &'a Cache,
    search: &'a SearchPath,
    has_fixed_clock: bool,
}

impl Recorder<'_> {
    fn scan(&self, files: &[&Path]) -> Result<Vec<Scanned>, Reason> {
        let disk = &self.cache.disk;
        let scan = |&path: &&Path| {
            let stamp = settled_stamp(path, disk)?;
            let (digest, scan) = disk.scan(path, stamp).ok_or_else(|| unreadable(path))?;
            self.require_trackable(path, &scan)?;
            Ok((FileState { path: path.into(), digest, stamp: disk.trusted(stamp) }, scan))
        };
        files.iter().map(scan).collect()
    }

    fn require_trackable(&self, path: &Path, scan: &Scan) -> Result<(), Reason> {
        let clock =
            (scan.names_clock && !self.has_fixed_clock).then_some("names the date or the time");
        scan.untrackable
            .or(clock)
            .map_or(Ok(()), |what| Err(format!("'{}' {what}", path.display())))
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
        let unread = lookups.probe(self.search, &mut snapshot, &self.cache.disk)?;
        Ok((snapshot, unread))
    }

    /// Stores the snapshot of some headers.
    fn share(&self, files: &[&Path]) -> Result<(Latest, Snapshot), Reason> {
        let Cache { store, disk, .. } = self.cache;
        let list = Key::of("headers").list(files).list(self.search.all());
        let list = list.bytes(&[self.has_fixed_clock.into()]).finish();
        if let Some(latest) = store.get::<Latest>(list)
            && let Ok(snapshot) = self.cache.checked(latest.snapshot)
            && latest.unread.iter().all(|path| settled_stamp(path, disk).is_ok())
        {
            for file in snapshot.files.iter().filter(|file| file.stamp.is_none()) {
                settled_stamp(&file.path, disk)?;
            }
            return Ok((latest, snapshot));
        }
        let files = self.scan(files)?;
        let is_entangled = files.iter().any(|(_, scan)| scan.is_entangled());
        let (snapshot, unread) = self.snapshot(files, Lookups::default())?;
        let latest = Latest { snapshot: snapshot.digest(), unread, is_entangled };
        store.put(latest.snapshot, &snapshot);
        store.put(list, &latest);
        Ok((latest, snapshot))
    }

    /// Adds the lookups that one file makes with what another defines.
    fn untangle(&self, files: &[Scanned], lookups: &mut Lookups) -> Result<(), Reason> {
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
        let roaming: BTreeSet<_> = scans.iter().flat_map(|scan| &scan.roaming).collect();
        let found: BTreeSet<_> =
            files.iter().flat_map(|(file, _)| names_of(&file.path, self.search)).collect();
        let mut crossed = BTreeSet::new();
        for ((file, alone), scan) in files.iter().zip(&scans) {
            if scan.lookups.len() != alone.lookups.len() {
                lookups.add_named(&file.path, scan);
            }
            roaming.iter().for_each(|name| lookups.add_beside(&file.path, name));
            if scan.computes_includes && crossed.insert(file.path.parent()) {
                found.iter().for_each(|name| lookups.add_beside(&file.path, name));
            }
        }
        Ok(())
    }
}
