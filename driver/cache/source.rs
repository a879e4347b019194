//! What can be told of a source without the preprocessor.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::disk::{Disk, Stamp};
use super::lookups::as_path;
use super::scan::Lookup;
use crate::toolchain::frontend::SearchPath;

/// With less of the project's own text than this, LLVM seldom has much to do.
const LIGHT_TEXT: u64 = 16 << 10;

/// Where clang finds a header.
pub enum Place {
    /// Beside the includer, or in a folder that only quoted names are looked up in.
    Near(PathBuf),
    Project(PathBuf),
    System(PathBuf),
}

impl Place {
    pub fn into_path(self) -> PathBuf {
        let (Self::Near(path) | Self::Project(path) | Self::System(path)) = self;
        path
    }
}

pub fn locate(lookup: &Lookup, includer: &Path, search: &SearchPath) -> Option<Place> {
    let name = as_path(&lookup.name);
    let first_in = |folders: &mut dyn Iterator<Item = &Path>| {
        folders.map(|folder| folder.join(name)).find(|path| path.is_file())
    };
    let near = includer.parent().into_iter().chain(search.quoted.iter().map(PathBuf::as_path));
    first_in(&mut near.filter(|_| lookup.is_quoted))
        .map(Place::Near)
        .or_else(|| first_in(&mut search.user.iter().map(PathBuf::as_path)).map(Place::Project))
        .or_else(|| first_in(&mut search.system.iter().map(PathBuf::as_path)).map(Place::System))
}

/// A guess at whether LLVM will be quick: the source is short, and uses no library but HIP and
/// the standard one. A wrong guess costs only time, and only once.
pub fn looks_light(source: &Path, search: &SearchPath, disk: &Disk) -> bool {
    let (mut waiting, mut seen, mut size) = (vec![source.to_owned()], HashSet::new(), 0);
    while let Some(path) = waiting.pop() {
        let Some(stamp) = Stamp::of_file(&path).filter(|&stamp| seen.insert(stamp)) else {
            continue;
        };
        size += stamp.size;
        let Some((_, scan)) = disk.scan(&path, stamp).filter(|_| size <= LIGHT_TEXT) else {
            return false;
        };
        for lookup in &scan.lookups {
            let is_library = lookup.name.contains(&b'/')
                && !lookup.name.starts_with(b"hip/")
                && !lookup.name.starts_with(b"sys/");
            match locate(lookup, &path, search) {
                Some(Place::Near(header) | Place::Project(header)) => waiting.push(header),
                Some(Place::System(_)) if is_library => return false,
                _ => {}
            }
        }
    }
    true
}
