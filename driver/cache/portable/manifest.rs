//! A manifest for other directories and machines. Stamps mean nothing there, so each file is hashed or probed.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::origin::{Origin, Pins};
use super::roots::{Place, Roots};
use crate::deps::{Disk, FileAliases, FileState, Manifest, Snapshot, Stamp};
use crate::reason::{Cause, Reason};
use crate::store::{Key, Store};

#[derive(Default, PartialEq, Serialize, Deserialize)]
pub struct PortableManifest {
    pins: Pins,
    /// The source, and the files that the command names.
    named: Vec<(Place, Key)>,
    headers: Vec<(Place, Key)>,
    /// Of the headers, and of the search directories.
    aliases: [Vec<(Place, usize)>; 2],
    absent: Vec<Place>,
    non_files: Vec<Place>,
}

impl PortableManifest {
    /// `None` if a part of the manifest has been evicted.
    pub fn of(manifest: &Manifest, origin: &Origin, store: &Store) -> Option<Self> {
        let snapshots = manifest.snapshots(store)?;
        let placed = |file: &FileState| (origin.place(&file.path), file.digest);
        let place_all = |all: &FileAliases| {
            all.0.iter().map(|(path, first)| (origin.place(path), *first)).collect()
        };
        let mut portable = Self {
            pins: origin.pins(),
            named: manifest.own.files.iter().map(placed).collect(),
            headers: snapshots[1..]
                .iter()
                .flat_map(|snapshot| &snapshot.files)
                .map(placed)
                .collect(),
            aliases: [&manifest.aliases, &manifest.search_dirs].map(place_all),
            ..Self::default()
        };
        for Snapshot { dirs, non_files, .. } in &snapshots {
            for path in dirs.iter().flat_map(|dir| dir.absent_paths()) {
                portable.absent.push(origin.place(&path));
                portable.absent.extend(origin.roots_below(&path));
            }
            portable.non_files.extend(non_files.iter().map(|path| origin.place(path)));
        }
        Some(portable)
    }

    pub fn digest(&self) -> Key {
        Key::of_content(&postcard::to_stdvec(self).unwrap_or_default())
    }

    /// The headers that it has found here as they were there, or else what differs.
    pub fn check(&self, roots: &Roots, disk: &Disk) -> Result<Vec<PathBuf>, Reason> {
        self.pins.require_unmoved(roots)?;
        let unmapped = || Cause::OtherCommand.because("its directories lie otherwise here");
        let path = |place: &Place| roots.path(place).ok_or_else(unmapped);
        let differs =
            |path: &Path, how| Cause::FileChanged.because(format!("'{}' {how}", path.display()));
        for (place, digest) in self.named.iter().chain(&self.headers) {
            let path = path(place)?;
            if Stamp::of_file(&path).and_then(|stamp| disk.digest(&path, stamp)) != Some(*digest) {
                return Err(differs(&path, "differs"));
            }
        }
        let require_none = |places: &[Place], exists: fn(&Path) -> bool| {
            places.iter().try_for_each(|place| match path(place)? {
                path if exists(&path) => Err(differs(&path, "exists only here")),
                _ => Ok(()),
            })
        };
        require_none(&self.absent, |path| path.symlink_metadata().is_ok())?;
        require_none(&self.non_files, Path::is_file)?;
        for aliases in &self.aliases {
            let aliases = aliases.iter().map(|(place, first)| Ok((path(place)?.into(), *first)));
            FileAliases(aliases.collect::<Result<_, Reason>>()?).check()?;
        }
        self.headers.iter().map(|(place, _)| path(place)).collect()
    }
}
