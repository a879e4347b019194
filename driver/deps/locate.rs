//! Finds a header as clang would, without running the preprocessor.

use std::path::{Path, PathBuf};

use super::disk::as_path;
use super::scan::Lookup;
use crate::tools::SearchPath;

/// Where clang finds a header.
pub enum Found {
    /// Beside the includer, or in a directory that only quoted names are looked up in.
    Near(PathBuf),
    Project(PathBuf),
    System(PathBuf),
}

impl Found {
    pub fn into_path(self) -> PathBuf {
        let (Self::Near(path) | Self::Project(path) | Self::System(path)) = self;
        path
    }
}

pub fn locate(lookup: &Lookup, includer: &Path, search: &SearchPath) -> Option<Found> {
    let name = as_path(&lookup.name);
    let first_in = |dirs: &mut dyn Iterator<Item = &Path>| {
        dirs.map(|dir| dir.join(name)).find(|path| path.is_file())
    };
    let near = includer.parent().into_iter().chain(search.quoted.iter().map(PathBuf::as_path));
    first_in(&mut near.filter(|_| lookup.is_quoted))
        .map(Found::Near)
        .or_else(|| first_in(&mut search.user.iter().map(PathBuf::as_path)).map(Found::Project))
        .or_else(|| first_in(&mut search.system.iter().map(PathBuf::as_path)).map(Found::System))
}
