//! What one process has learned of the disk, so that its jobs check each file once.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::disk::Disk;
use super::snapshot::Snapshot;
use super::tool::{self, ToolFiles};
use crate::invocation::Environment;
use crate::once_map::OnceMap;
use crate::reason::{Cause, Reason};
use crate::store::{Key, Store};
use crate::tools::Variables;

pub struct Tracker {
    pub store: Arc<Store>,
    pub disk: Disk,
    /// The variables that choose a tool's libraries.
    loader_variables: Variables,
    tools: OnceMap<PathBuf, Option<Arc<ToolFiles>>>,
    /// For each stored snapshot, what has changed in it. The passes share most of theirs.
    checks: OnceMap<Key, Result<(), Reason>>,
}

impl Tracker {
    pub fn new(store: Arc<Store>, environment: &Environment) -> Self {
        let loader_variables = environment.starting_with(&["LD_"]);
        let (tools, checks) = Default::default();
        Self { store, disk: Disk::new(), loader_variables, tools, checks }
    }

    /// The snapshot that is stored under `key`, if it holds now.
    pub fn current(&self, key: Key) -> Result<Snapshot, Reason> {
        let evicted = || Cause::Evicted.because("its list of headers was evicted");
        let mut snapshot: Snapshot = self.store.get(key).ok_or_else(evicted)?;
        if snapshot.check(&self.disk)? {
            self.store.put(key, &snapshot);
        }
        Ok(snapshot)
    }

    /// Whether that snapshot held when this process first asked.
    pub fn check(&self, key: Key) -> Result<(), Reason> {
        self.checks.get(key, || self.current(key).map(drop))
    }

    /// `None` for a script, which may run anything.
    pub fn tool(&self, program: &Path) -> Option<Arc<ToolFiles>> {
        self.tools.get(program.to_owned(), || {
            let key = Key::of("tool's files").text(program).variables(&self.loader_variables);
            let key = key.finish();
            let snapshot = self.current(key).ok().or_else(|| {
                let files = tool::files_of(program, &self.disk)?;
                let snapshot = Snapshot { files, ..Snapshot::default() };
                self.store.put(key, &snapshot);
                Some(snapshot)
            })?;
            Some(Arc::new(ToolFiles::new(snapshot.files)))
        })
    }
}
