//! Works out where a pass may have looked for a header and found none.
//!
//! Clang lists only the files that it read. A new file at one of these places could be read
//! instead, or turn `__has_include` true.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::ErrorKind::NotFound;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bstr::{BString, ByteSlice};

use super::disk::{Disk, Name, Stamp, as_path};
use super::scan::Scan;
use super::snapshot::{DirState, Snapshot, settled_stamp};
use crate::reason::{Cause, Reason};
use crate::tools::SearchPath;

/// The names that may have been looked up.
#[derive(Default)]
pub struct Lookups {
    /// Tried in each directory of the search path.
    names: BTreeSet<BString>,
    /// Tried as they are.
    paths: BTreeSet<BString>,
}

impl Lookups {
    /// Adds what a file that was read tells.
    pub fn add(&mut self, file: &Path, scan: &Scan, search: &SearchPath) {
        self.add_named(file, scan);
        // However the file was named, it was found by one of these names.
        self.names.extend(names_of(file, search).map(BString::from));
    }

    pub fn add_named(&mut self, file: &Path, scan: &Scan) {
        for lookup in &scan.lookups {
            if lookup.is_quoted {
                self.add_beside(file, &lookup.name);
            } else {
                self.names.insert(lookup.name.clone());
            }
        }
    }

    /// Adds a name that is tried beside `file` first.
    pub fn add_beside(&mut self, file: &Path, name: &[u8]) {
        self.paths.insert(joined(split(file.as_os_str().as_bytes()).0, name));
        self.names.insert(name.into());
    }

    /// Records in `snapshot` the places that hold no file. Returns the others that it did not read.
    pub fn probe(
        mut self,
        search: &SearchPath,
        snapshot: &mut Snapshot,
        disk: &Disk,
    ) -> Result<Vec<Name>, Reason> {
        for dir in search.all() {
            if dir.is_file() {
                let why = format!("'{}' is a header map", dir.display());
                return Err(Cause::Untrackable.because(why));
            }
            self.paths
                .extend(self.names.iter().map(|name| joined(dir.as_os_str().as_bytes(), name)));
        }
        for file in &snapshot.files {
            self.paths.remove(file.path.as_os_str().as_bytes().as_bstr());
        }
        let (mut prober, mut unread) = (Prober::default(), Vec::new());
        for bytes in &self.paths {
            let path = as_path(bytes);
            match prober.find(bytes) {
                Probed::Absent => {}
                Probed::File => {
                    // It may have come too late for the compile.
                    settled_stamp(path, disk)?;
                    unread.push(path.into());
                }
                Probed::Dir(_) | Probed::Odd => snapshot.non_files.push(path.into()),
            }
        }
        for (path, (stamp, names)) in prober.absent {
            let path = as_path(if path.is_empty() { b"." } else { path }).into();
            let absent = bstr::join("/", names).into();
            snapshot.dirs.push(DirState { path, absent, stamp: disk.trusted(stamp) });
        }
        Ok(unread)
    }
}

/// The names under which the search path finds `file`.
pub fn names_of<'a>(file: &'a Path, search: &'a SearchPath) -> impl Iterator<Item = &'a [u8]> {
    let name = |dir: &Path| file.strip_prefix(dir.strip_prefix(".").unwrap_or(dir)).ok();
    search.all().filter_map(move |dir| name(dir)).map(|name| name.as_os_str().as_bytes())
}

#[derive(Clone, Copy)]
enum Probed {
    File,
    Dir(Stamp),
    /// It is recorded as missing, or a directory above it is.
    Absent,
    Odd,
}

#[derive(Default)]
struct Prober<'a> {
    dirs: HashMap<&'a [u8], Probed>,
    absent: BTreeMap<&'a [u8], (Stamp, Vec<&'a [u8]>)>,
}

impl<'a> Prober<'a> {
    /// A directory is stamped before any name in it is tried, so a later arrival moves the stamp.
    fn find(&mut self, path: &'a [u8]) -> Probed {
        if matches!(path, b"" | b"/") {
            return Stamp::of(&as_path(path).join(".")).map_or(Probed::Odd, Probed::Dir);
        }
        let (dir, name) = split(path);
        let above = self.dirs.get(dir).copied().unwrap_or_else(|| {
            let found = self.find(dir);
            *self.dirs.entry(dir).or_insert(found)
        });
        let Probed::Dir(stamp) = above else {
            return if matches!(above, Probed::Absent) { above } else { Probed::Odd };
        };
        let path = as_path(path);
        match path
            .symlink_metadata()
            .map(|meta| if meta.is_symlink() { path.metadata() } else { Ok(meta) })
        {
            Ok(Ok(meta)) if meta.is_file() => Probed::File,
            Ok(Ok(meta)) if meta.is_dir() => Probed::Dir(Stamp::new(&meta)),
            Err(error) if error.kind() == NotFound => {
                self.absent.entry(dir).or_insert((stamp, Vec::new())).1.push(name);
                Probed::Absent
            }
            _ => Probed::Odd,
        }
    }
}

/// The directory and the last name. Unlike `Path`, it takes `..` for a name like any other.
fn split(path: &[u8]) -> (&[u8], &[u8]) {
    match path.rfind_byte(b'/') {
        Some(at) => (&path[..at.max(1)], &path[at + 1..]),
        None => (b"", path),
    }
}

fn joined(dir: &[u8], name: &[u8]) -> BString {
    as_path(dir).join(as_path(name)).into_os_string().into_encoded_bytes().into()
}
