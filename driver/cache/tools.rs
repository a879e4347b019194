//! A tool's identity: the content of its program, and of each library that it loads.

use std::path::Path;
use std::sync::Arc;
use std::thread;

use bstr::ByteSlice;

use super::Cache;
use super::key::Key;
use super::lookups::as_path;
use super::snapshot::{FileState, Snapshot};

pub struct Tool {
    /// The program comes first.
    pub files: Vec<FileState>,
}

impl Tool {
    pub fn identity(&self) -> Key {
        Key::of("tool")
            .keys(&self.files.iter().map(|file| file.digest).collect::<Vec<_>>())
            .finish()
    }
}

impl Cache {
    /// `None` for a script, which may run anything.
    pub(super) fn tool(&self, program: &Path) -> Option<Arc<Tool>> {
        self.tools.get(program.to_owned(), || {
            let key = Key::of("tool's files")
                .text(program)
                .variables(&self.environment.starting_with(&["LD_"]))
                .finish();
            if let Some(mut known) = self.store.get::<Snapshot>(key)
                && let Ok(is_renewed) = known.check(&self.disk)
            {
                if is_renewed {
                    self.store.put(key, &known);
                }
                return Some(Arc::new(Tool { files: known.files }));
            }
            let snapshot = Snapshot { files: self.files_of(program)?, ..Snapshot::default() };
            self.store.put(key, &snapshot);
            Some(Arc::new(Tool { files: snapshot.files }))
        })
    }

    fn files_of(&self, program: &Path) -> Option<Vec<FileState>> {
        crate::formats::is_elf(&crate::formats::Contents::open(program).ok()?).then_some(())?;
        // With this variable the loader lists the libraries and stops, as it does for ldd.
        let call =
            duct::cmd(program.as_os_str(), ["--version"]).env("LD_TRACE_LOADED_OBJECTS", "1");
        let listing =
            call.stdin_null().stderr_null().stdout_capture().unchecked().run().ok()?.stdout;
        let libraries = listing.lines().filter_map(|line| {
            let (named, _address) = line.trim_ascii().rsplit_once_str(" (0x")?;
            let path = named.split_once_str(" => ").map_or(named, |(_, path)| path);
            path.contains(&b'/').then(|| as_path(path))
        });
        // They come to hundreds of megabytes.
        thread::scope(|scope| {
            let hash = |path| {
                thread::Builder::new().spawn_scoped(scope, move || FileState::of(path, &self.disk))
            };
            let threads: Vec<_> = [program].into_iter().chain(libraries).map(hash).collect();
            threads.into_iter().map(|thread| thread.ok()?.join().ok()?.ok()).collect()
        })
    }
}
