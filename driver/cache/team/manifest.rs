//! A manifest for other machines. Stamps mean nothing there, so each file is hashed or probed.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::checkout::{Checkout, Place};
use crate::cache::disk::{Disk, Stamp};
use crate::cache::key::Key;
use crate::cache::manifest::Manifest;
use crate::cache::snapshot::Snapshot;
use crate::cache::{Reason, Store};

#[derive(Default, PartialEq, Serialize, Deserialize)]
pub struct Portable {
    /// Set if its result serves only this checkout.
    pub pinned_to: Option<Checkout>,
    files: Vec<(Place, Key)>,
    absent: Vec<Place>,
    non_files: Vec<Place>,
}

impl Portable {
    /// `None` if a part of the manifest has been evicted.
    pub fn of(manifest: &Manifest, checkout: &Checkout, store: &Store) -> Option<Self> {
        let headers = manifest.headers.iter().map(|&key| store.get::<Snapshot>(key));
        let headers = headers.collect::<Option<Vec<_>>>()?;
        let mut portable = Self::default();
        for Snapshot { files, folders, non_files } in [&manifest.own].into_iter().chain(&headers) {
            portable.files.extend(files.iter().map(|it| (checkout.place(&*it.path), it.digest)));
            let absent = folders.iter().flat_map(|folder| folder.absent_paths());
            portable.absent.extend(absent.map(|path| checkout.place(path)));
            portable.non_files.extend(non_files.iter().map(|path| checkout.place(&**path)));
        }
        Some(portable)
    }

    pub fn digest(&self) -> Key {
        Key::of_content(&postcard::to_stdvec(self).unwrap_or_default())
    }

    /// Says what differs here.
    pub fn check(&self, checkout: &Checkout, disk: &Disk) -> Result<(), Reason> {
        if self.pinned_to.as_ref().is_some_and(|pinned| pinned != checkout) {
            return Err("its result is for another folder".into());
        }
        let path = |place: &Place| checkout.path(place).ok_or("a header is mapped otherwise here");
        for (place, digest) in &self.files {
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
        require_none(&self.non_files, Path::is_file)
    }
}
