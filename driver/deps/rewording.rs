//! Tells whether a manifest would hold but for comments.

use super::disk::{Disk, Name, Stamp};
use super::manifest::Manifest;
use super::snapshot::Snapshot;
use super::tracker::Tracker;
use crate::formats::Checksum;

/// A file in which only comments have changed, and no token has moved.
pub struct Rewording {
    pub path: Name,
    pub old: Checksum,
    pub new: Checksum,
}

/// `None` if anything else has changed.
pub fn rewordings(manifest: &Manifest, tracker: &Tracker) -> Option<Vec<Rewording>> {
    let mut found = Vec::new();
    add(manifest.own.clone(), &tracker.disk, &mut found)?;
    for &key in manifest.headers.iter().filter(|&&key| tracker.check(key).is_err()) {
        add(tracker.store.get(key)?, &tracker.disk, &mut found)?;
    }
    manifest.aliases.check().and(manifest.search_dirs.check()).ok()?;
    // Two files of equal content share one checksum.
    let has_twin = |file: &Rewording| manifest.aliases.0.iter().any(|(path, _)| *path == file.path);
    let comments_count = manifest.reads_comments || found.iter().any(has_twin);
    (found.is_empty() || !comments_count).then_some(found)
}

fn add(mut snapshot: Snapshot, disk: &Disk, found: &mut Vec<Rewording>) -> Option<()> {
    for file in &mut snapshot.files {
        let Some(old) = file.code else { continue };
        let stamp = Stamp::of_file(&file.path)?;
        if file.stamp == Some(stamp) || disk.digest(&file.path, stamp)? == file.digest {
            continue;
        }
        let new = disk.code(&file.path, stamp).filter(|new| new.digest == old.digest)?;
        found.push(Rewording { path: file.path.clone(), old: old.checksum, new: new.checksum });
        file.digest = disk.digest(&file.path, stamp)?;
    }
    snapshot.check(disk).ok().map(drop)
}
