//! Where programs are looked for, and what kind of program a file is.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::invocation::Environment;

/// Searched after `PATH`, which may be unset.
const USUAL_DIRS: &[&str] = &["/usr/local/bin", "/usr/bin"];

/// The directories in which programs are looked for, each once.
pub fn search_dirs(environment: &Environment) -> Vec<PathBuf> {
    let path = std::env::split_paths(environment.get("PATH").unwrap_or_default());
    let mut dirs = Vec::new();
    for dir in path.chain(USUAL_DIRS.iter().map(PathBuf::from)) {
        if dir.is_absolute() && !dirs.contains(&dir) {
            dirs.push(dir);
        }
    }
    dirs
}

pub fn is_script(path: &Path) -> bool {
    let mut start = [0; 2];
    File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == *b"#!"
}

/// Whether `path` is this program under another name: a link to any fatcc, or a copy of this one.
pub fn is_fatcc(path: &Path) -> bool {
    // The links of `fatctl setup` are told by one system call.
    if path.read_link().is_ok_and(|target| target.ends_with("fatcc")) {
        return true;
    }
    let size = |path: &Path| path.metadata().map(|meta| meta.len()).ok();
    let is_copy_of = |fatcc: &Path| fatcc.is_file() && size(path) == size(fatcc);
    let real = path.canonicalize().unwrap_or_default();
    real.ends_with("fatcc")
        || is_copy_of(&real.with_file_name("fatcc"))
        || is_copy_of(Path::new("/proc/self/exe"))
}
