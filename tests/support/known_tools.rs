//! Gives a test's new cache the digests of the installed clangs, and nothing else.
//!
//! To hash a clang and its lld takes a third of a small compile's time, and each new cache would do
//! it again. A tool that a test copies or changes is still hashed, as are all of them here.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use super::{BARE, CLANGS, Sandbox, holds};

/// Only the entries that list a tool's files name this one.
const LIBRARY: &str = "/libLLVM";

/// Each entry's path below the cache's directory, and its bytes.
static ENTRIES: LazyLock<Vec<(PathBuf, Vec<u8>)>> = LazyLock::new(|| {
    let sandbox = Sandbox::without_cache();
    sandbox.write("a.hip", "");
    for version in CLANGS {
        let command = sandbox.fatcc(&format!("{BARE} --offload-arch=gfx906 -c a.hip")).on(version);
        command.env("FATCC_CACHE_DIR", sandbox.path("")).env("FATCC_JOBS", "2").silent();
    }
    let below = |dir: PathBuf| sandbox.list(&dir).into_iter().map(move |name| dir.join(name));
    let shards = below("store".into()).filter(|path| sandbox.path(path).is_dir());
    let entries = shards.flat_map(below).map(|path| (path.clone(), sandbox.read(path)));
    let tools: Vec<_> = entries.filter(|(_, bytes)| holds(bytes, LIBRARY)).collect();
    assert!(tools.len() >= CLANGS.len(), "no entry names {LIBRARY}; has the format changed?");
    tools
});

/// Makes the cache in `dir`, unless there is one.
pub fn seed_cache(dir: &Path) {
    if dir.exists() {
        return;
    }
    for (name, bytes) in &*ENTRIES {
        let path = dir.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
}
