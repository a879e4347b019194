//! Tells the toolchain's own headers from all others: by their names, in their own directories.

use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use super::table::{C_LIBRARY_HEADERS, CLANG_HEADERS, CXX_LIBRARY_HEADERS, ROCM_HEADERS};
use crate::tools::{Cc1, Class, SearchPath};

/// Each of the toolchain's directories as the search path spells it, with the names that count there.
pub struct OwnHeaders(Vec<(PathBuf, &'static [&'static str])>);

impl OwnHeaders {
    pub fn new(cc1: &Cc1, rocm_headers: Option<&Path>) -> Self {
        let dirs = |class| cc1.values(class).map(PathBuf::from);
        let is_cxx = |dir: &PathBuf| dir.iter().any(|name| name == "c++");
        let clang = dirs(Class::Resources).map(|dir| (dir.join("include"), CLANG_HEADERS));
        let cxx = dirs(Class::SearchCxxLibrary).filter(is_cxx);
        let own = clang
            .chain(cxx.map(|dir| (dir, CXX_LIBRARY_HEADERS)))
            .chain(dirs(Class::SearchCLibrary).map(|dir| (dir, C_LIBRARY_HEADERS)))
            .chain(rocm_headers.map(|dir| (dir.to_owned(), ROCM_HEADERS)));
        let own: Vec<_> =
            own.filter_map(|(dir, names)| Some((dir.canonicalize().ok()?, names))).collect();

        // A preamble would turn a relative path into an absolute one.
        let system = SearchPath::of(cc1).system.into_iter().filter(|path| path.is_absolute());
        let mut spelled = Vec::new();
        for dir in system {
            let Ok(real) = dir.canonicalize() else { continue };
            let lists = own.iter().filter(|(own, _)| *own == real);
            spelled.extend(lists.map(|(_, names)| (dir.clone(), *names)));
        }
        Self(spelled)
    }

    pub fn has_dir(&self, dir: &Path) -> bool {
        self.0.iter().any(|(own, _)| own == dir)
    }

    /// `header` is spelled as clang finds it.
    pub fn contains(&self, header: &Path) -> bool {
        self.0.iter().any(|(dir, names)| {
            let name = header.strip_prefix(dir).ok().and_then(without_dots);
            let name = name.as_ref().map(|name| name.as_os_str().as_bytes());
            name.is_some_and(|name| names.iter().any(|pattern| fits(name, pattern)))
        })
    }
}

/// `None` if the name leads out of its directory.
fn without_dots(name: &Path) -> Option<PathBuf> {
    let mut plain = PathBuf::new();
    for part in name.components() {
        match part {
            Component::ParentDir if !plain.pop() => return None,
            Component::Normal(part) => plain.push(part),
            _ => {}
        }
    }
    Some(plain)
}

/// One `*` in the pattern stands for any text.
pub fn fits(name: &[u8], pattern: &str) -> bool {
    match pattern.split_once('*') {
        Some((start, end)) => name.starts_with(start.as_bytes()) && name.ends_with(end.as_bytes()),
        None => name == pattern.as_bytes(),
    }
}
