//! A tool as a worker's inputs: its program, its libraries and the loader that starts them.
//!
//! So a worker needs nothing installed, and no compiler of its own can answer for ours.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::deps::{FileState, ToolFiles};
use crate::formats::Contents;
use crate::locks::LockFile;
use crate::reapi::{Blob, Digest, Input, Task};
use crate::store::{Key, Store};

/// The longest wait for another process to hash or send the same files.
const UPLOAD_WAIT: Duration = Duration::from_secs(300);

/// How the names of glibc's loaders start.
const LOADERS: &[&str] = &["lib/ld-", "lib/ld64.so", "lib/ld.so"];

pub struct ToolInputs {
    identity: Key,
    /// The words that start the tool.
    start: Vec<String>,
    files: BTreeMap<String, Input>,
}

impl ToolInputs {
    /// `None` if a file has changed since the tool was identified, or has a name that is not UTF-8.
    pub fn new(tool: &ToolFiles, store: &Store) -> Option<Self> {
        let identity = tool.identity;
        let key = Key::of("tool's digests").key(identity).finish();
        let digests: Vec<Digest> = store.get(key).or_else(|| {
            let _lock = store.lock(key, UPLOAD_WAIT);
            store.get(key).or_else(|| {
                let digests: Vec<_> = tool.files.iter().map(digest).collect::<Option<_>>()?;
                store.put(key, &digests);
                Some(digests)
            })
        })?;
        let mut files = Vec::new();
        for (file, digest) in tool.files.iter().zip(digests) {
            let dir = if files.is_empty() { "bin" } else { "lib" };
            let name = format!("{dir}/{}", file.path.file_name()?.to_str()?);
            let blob = Blob::file(file.path.to_path_buf(), digest);
            files.push((name, Input { blob, is_executable: true }));
        }
        let names: Vec<_> = files.iter().map(|(name, _)| name.as_str()).collect();
        Some(Self { identity, start: start(&names)?, files: files.into_iter().collect() })
    }

    pub fn blobs(&self) -> Vec<Blob> {
        self.files.values().map(|input| input.blob.clone()).collect()
    }

    /// Keeps the compiles of one build from all sending the same files.
    pub fn lock(&self, store: &Store) -> Option<LockFile> {
        store.lock(Key::of("tool's upload").key(self.identity).finish(), UPLOAD_WAIT).ok()
    }

    /// A run of the tool, as yet with no words of its own.
    pub fn task(&self) -> Task {
        Task { arguments: self.start.clone(), inputs: self.files.clone(), ..Task::default() }
    }
}

fn digest(file: &FileState) -> Option<Digest> {
    let contents = Contents::open(&file.path).ok()?;
    (Key::of_content(&contents) == file.digest).then(|| Digest::of(&contents))
}

/// The paths are relative, since only some workers make the inputs their root.
fn start(names: &[&str]) -> Option<Vec<String>> {
    let (program, libraries) = names.split_first()?;
    if libraries.is_empty() {
        return Some(vec![(*program).into()]);
    }
    let loader =
        libraries.iter().find(|name| LOADERS.iter().any(|start| name.starts_with(start)))?;
    // A search path inside a file could lead to a worker's own library. The program's name is "".
    let all = format!(":{}", names.join(":"));
    let argv =
        [loader, "--inhibit-cache", "--inhibit-rpath", &all, "--library-path", "lib", program];
    Some(argv.map(str::to_owned).into())
}
