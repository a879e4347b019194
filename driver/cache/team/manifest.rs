//! A manifest for other machines. Stamps mean nothing there, so each file is hashed or probed.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::checkout::{Checkout, Place};
use crate::cache::disk::{Disk, Stamp};
use crate::cache::key::Key;
use crate::cache::manifest::Manifest;
use crate::cache::snapshot::{FileState, Snapshot};
use crate::cache::twins::Twins;
use crate::cache::{Reason, Store};

#[derive(Default, PartialEq, Serialize, Deserialize)]
pub struct Portable {
    /// Set if its result serves only this checkout.
    pub pinned_to: Option<Checkout>,
    /// The source, and the files that the command names.
    named: Vec<(Place, Key)>,
    headers: Vec<(Place, Key)>,
    twins: Vec<(Place, usize)>,
    absent: Vec<Place>,
    non_files: Vec<Place>,
}

impl Portable {
    /// `None` if a part of the manifest has been evicted.
    pub fn of(manifest: &Manifest, checkout: &Checkout, store: &Store) -> Option<Self> {
        let headers = manifest.headers.iter().map(|&key| store.get::<Snapshot>(key));
        let headers = headers.collect::<Option<Vec<_>>>()?;
        let placed = |file: &FileState| (checkout.place(&*file.path), file.digest);
        let twins = manifest.twins.0.iter();
        let mut portable = Self {
            named: manifest.own.files.iter().map(placed).collect(),
            headers: headers.iter().flat_map(|snapshot| &snapshot.files).map(placed).collect(),
            twins: twins.map(|(path, first)| (checkout.place(&**path), *first)).collect(),
            ..Self::default()
        };
        for Snapshot { folders, non_files, .. } in [&manifest.own].into_iter().chain(&headers) {
            let absent = folders.iter().flat_map(|folder| folder.absent_paths());
            portable.absent.extend(absent.map(|path| checkout.place(path)));
            portable.non_files.extend(non_files.iter().map(|path| checkout.place(&**path)));
        }
        Some(portable)
    }

    pub fn digest(&self) -> Key {
        Key::of_content(&postcard::to_stdvec(self).unwrap_or_default())
    }

    /// The headers that it has found here as they were there, or else what differs.
    pub fn check(&self, checkout: &Checkout, disk: &Disk) -> Result<Vec<PathBuf>, Reason> {
        if self.pinned_to.as_ref().is_some_and(|pinned| pinned != checkout) {
            return Err("its result is for another folder".into());
        }
        let path = |place: &Place| checkout.path(place).ok_or("a header is mapped otherwise here");
        for (place, digest) in self.named.iter().chain(&self.headers) {
            let path = path(place)?;
            if Stamp::of_file(&path).and_then(|stamp| disk.digest(&path, stamp)) != Some(*digest) {
                return Err(format!("'{}' differs", path.display()));
            }
        }
        let require_none = |places: &[Place], exists: fn(&Path) -> bool| {
            places.iter().try_for_each(|place| match path(place)? {
                path if exists(&path) => Err(format!("'{}' exists only here", path.display())),
                _ => Ok(()),
            })
        };
        require_none(&self.absent, |path| path.symlink_metadata().is_ok())?;
        require_none(&self.non_files, Path::is_file)?;
        let twins = self.twins.iter().map(|(place, first)| Ok((path(place)?.into(), *first)));
        Twins(twins.collect::<Result<_, Reason>>()?).check()?;
        self.headers.iter().map(|(place, _)| Ok(path(place)?)).collect()
    }
}
