//! A manifest for other machines. Stamps mean nothing there, so each file is hashed or probed.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::prefix_map::{MappedPath, PrefixMap};
use crate::deps::{Disk, FileAliases, FileState, Manifest, Snapshot, Stamp};
use crate::reason::{Cause, Reason};
use crate::store::{Key, Store};

#[derive(Default, PartialEq, Serialize, Deserialize)]
pub struct RemoteManifest {
    /// Set if its result serves only this map.
    pinned_to: Option<PrefixMap>,
    /// The source, and the files that the command names.
    named: Vec<(MappedPath, Key)>,
    headers: Vec<(MappedPath, Key)>,
    aliases: Vec<(MappedPath, usize)>,
    absent: Vec<MappedPath>,
    non_files: Vec<MappedPath>,
}

impl RemoteManifest {
    /// `None` if a part of the manifest has been evicted.
    pub fn of(
        manifest: &Manifest,
        map: &PrefixMap,
        pinned_to: Option<PrefixMap>,
        store: &Store,
    ) -> Option<Self> {
        let headers = manifest.headers.iter().map(|&key| store.get::<Snapshot>(key));
        let headers = headers.collect::<Option<Vec<_>>>()?;
        let placed = |file: &FileState| (map.mapped(&*file.path), file.digest);
        let aliases = manifest.aliases.0.iter();
        let mut remote = Self {
            named: manifest.own.files.iter().map(placed).collect(),
            headers: headers.iter().flat_map(|snapshot| &snapshot.files).map(placed).collect(),
            aliases: aliases.map(|(path, first)| (map.mapped(&**path), *first)).collect(),
            pinned_to,
            ..Self::default()
        };
        for Snapshot { dirs, non_files, .. } in [&manifest.own].into_iter().chain(&headers) {
            let absent = dirs.iter().flat_map(|dir| dir.absent_paths());
            remote.absent.extend(absent.map(|path| map.mapped(path)));
            remote.non_files.extend(non_files.iter().map(|path| map.mapped(&**path)));
        }
        Some(remote)
    }

    pub fn digest(&self) -> Key {
        Key::of_content(&postcard::to_stdvec(self).unwrap_or_default())
    }

    /// The headers that it has found here as they were there, or else what differs.
    pub fn check(&self, map: &PrefixMap, disk: &Disk) -> Result<Vec<PathBuf>, Reason> {
        map.require_unpinned(self.pinned_to.as_ref())?;
        let unmapped = || Cause::OtherCommand.because("a header is mapped otherwise here");
        let path = |place: &MappedPath| map.path(place).ok_or_else(unmapped);
        let differs =
            |path: &Path, how| Cause::FileChanged.because(format!("'{}' {how}", path.display()));
        for (place, digest) in self.named.iter().chain(&self.headers) {
            let path = path(place)?;
            if Stamp::of_file(&path).and_then(|stamp| disk.digest(&path, stamp)) != Some(*digest) {
                return Err(differs(&path, "differs"));
            }
        }
        let require_none = |places: &[MappedPath], exists: fn(&Path) -> bool| {
            places.iter().try_for_each(|place| match path(place)? {
                path if exists(&path) => Err(differs(&path, "exists only here")),
                _ => Ok(()),
            })
        };
        require_none(&self.absent, |path| path.symlink_metadata().is_ok())?;
        require_none(&self.non_files, Path::is_file)?;
        let aliases = self.aliases.iter().map(|(place, first)| Ok((path(place)?.into(), *first)));
        FileAliases(aliases.collect::<Result<_, Reason>>()?).check()?;
        self.headers.iter().map(|(place, _)| path(place)).collect()
    }
}
