//! The names that some headers may look up, for telling whether a directory matters to them.

use std::collections::BTreeSet;
use std::io::ErrorKind::{NotADirectory, NotFound};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::{BString, ByteSlice};
use serde::{Deserialize, Serialize};

use super::disk::as_path;
use super::lookups::names_of;
use super::scan::Scan;
use crate::tools::{Cc1, Class, SearchPath};

#[derive(Clone, Serialize, Deserialize)]
pub struct SearchedNames(Vec<BString>);

impl SearchedNames {
    /// Those of a front end that read `main_text` and `headers`. `None` if a header is gone, or
    /// may look up a name that no scan can tell.
    pub fn of(cc1: &Cc1, main_text: &[u8], headers: &[PathBuf]) -> Option<Self> {
        let texts = headers.iter().map(|header| std::fs::read(header).ok());
        let mut texts = texts.collect::<Option<Vec<_>>>()?;
        texts.push(main_text.to_vec());

        let mut names = BTreeSet::new();
        for scan in scan_together(&texts) {
            if scan.untrackable.is_some() {
                return None;
            }
            names.extend(scan.lookups.into_iter().map(|lookup| lookup.name));
        }
        let search = SearchPath::of(cc1);
        names.extend(headers.iter().flat_map(|file| names_of(file, &search)).map(BString::from));
        names.extend(cc1.values(Class::ForcedInclude).map(|name| name.as_bytes().into()));
        Some(Self(names.into_iter().collect()))
    }

    /// Whether a search of `dir` finds none of them. A header map may hold any.
    pub fn are_absent_from(&self, dir: &Path) -> bool {
        if !dir.is_dir() {
            return is_no_file(dir);
        }
        let mut groups = self.0.chunk_by(|one, next| first_part(one) == first_part(next));
        groups.all(|names| {
            let is_absent = |name: &BString| is_no_file(&dir.join(as_path(name)));
            let top = || dir.join(as_path(first_part(&names[0]))).try_exists();
            names.len() > 1 && matches!(top(), Ok(false)) || names.iter().all(is_absent)
        })
    }
}

/// Scans each text, knowing the macros that any of them wraps around `__has_include`.
fn scan_together(texts: &[Vec<u8>]) -> Vec<Scan> {
    let mut wrappers = BTreeSet::new();
    loop {
        let known: Vec<_> = wrappers.iter().cloned().collect();
        let scans: Vec<_> = texts.iter().map(|text| Scan::of(text, &known)).collect();
        wrappers.extend(scans.iter().flat_map(|scan| scan.wrappers.clone()));
        if wrappers.len() == known.len() {
            return scans;
        }
    }
}

fn first_part(name: &[u8]) -> &[u8] {
    name.find_byte(b'/').map_or(name, |slash| &name[..slash])
}

/// Clang passes over a directory that has a header's name.
fn is_no_file(path: &Path) -> bool {
    match path.metadata() {
        Ok(meta) => meta.is_dir(),
        Err(error) => matches!(error.kind(), NotFound | NotADirectory),
    }
}
