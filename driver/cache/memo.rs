//! One job's row in the memo table: finds its result, stores it, and evicts it.
//!
//! A hermetic job reads only what its command names, and has one result. A front end has a record
//! of manifests, and a result for each.

use std::sync::Arc;

use anyhow::Result;
use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use super::action::Action;
use super::entry::{Entry, Mark};
use super::history::{History, Provenance};
use super::novelty;
use super::remote::RemoteLookup;
use super::tiers::Cache;
use crate::deps::{self, MainFile, Manifest, ToolFiles};
use crate::graph::{Artifact, Launcher, Outcome};
use crate::reason::{Cause, Reason};
use crate::store::Key;
use crate::tools::{Command, FileType};

/// How many states of its files one command has results for.
const MOST_MANIFESTS: usize = 8;

/// Tells whether a result that a speed-up made may be served now.
pub type Accepts<'a> = &'a dyn Fn(&Mark) -> Result<(), Reason>;

/// What is stored under a front end's key.
#[derive(Default, Serialize, Deserialize)]
struct Record {
    /// The latest comes first.
    manifests: Vec<Manifest>,
    history: History,
}

pub struct Memo {
    cache: Arc<Cache>,
    action: Action,
    record: Record,
    /// Set once the server is known to lack the result.
    remote: Option<RemoteLookup>,
}

impl Memo {
    /// Fails for a command that cannot be cached.
    pub fn open(
        cache: &Arc<Cache>,
        command: &Arc<Command>,
        inputs: &[Artifact],
    ) -> Result<Self, Reason> {
        let action = Action::new(cache, Arc::clone(command), inputs)?;
        let record = match command.frontend() {
            Some(_) => cache.store.get(action.key).unwrap_or_default(),
            None => Record { manifests: vec![Manifest::default()], ..Record::default() },
        };
        Ok(Self { cache: Arc::clone(cache), action, record, remote: None })
    }

    pub fn history(&self) -> &History {
        &self.record.history
    }

    pub fn tool(&self) -> &ToolFiles {
        &self.action.tool
    }

    /// The local result for the files as they are now.
    pub fn find(&mut self, accepts: Accepts) -> Result<Entry, Reason> {
        let mut first_change = None;
        for index in 0..self.record.manifests.len() {
            let is_renewed = match self.record.manifests[index].check(&self.cache.tracker) {
                Ok(is_renewed) => is_renewed,
                Err(change) => {
                    first_change.get_or_insert(change);
                    continue;
                }
            };
            let key = self.result_key(&self.record.manifests[index]);
            let entry =
                self.cache.store.get(key).ok_or_else(|| match self.action.command.frontend() {
                    Some(_) => Cause::Evicted.because("its result is evicted or damaged"),
                    None => Cause::New.because("its input is new"),
                })?;
            self.require_usable(&entry, accepts)?;
            if is_renewed || index > 0 {
                self.record.manifests[..=index].rotate_right(1);
                self.save_record();
            }
            return Ok(entry);
        }
        let cc1 = self.action.command.frontend();
        let novelty = || Some(novelty::what_is_new(&self.cache, &self.action, cc1?));
        Err(first_change.or_else(novelty).unwrap_or(Cause::New.because("it is new")))
    }

    /// Prepares to store a result that is yet to be made. Fails if none can be stored.
    pub fn begin(&self) -> Result<(), Reason> {
        let command = &self.action.command;
        if let Some(cc1) = command.frontend() {
            if !command.output_types().contains(&FileType::HeaderList) {
                return Err(Cause::Untrackable.because("fatcc cannot have it list its headers"));
            }
            deps::require_trackable(cc1, &self.cache.tracker.disk)?;
            self.cache.tracker.disk.pass_fence();
        }
        Ok(())
    }

    /// The server's result. If it has none, it gets the one that is stored next.
    pub fn fetch(&mut self, accepts: Accepts, launcher: &dyn Launcher) -> Option<Entry> {
        let mut remote = RemoteLookup::new(&self.cache, &self.action)?;
        let is_trusted = !self.record.history.was_wrong();
        let is_usable = |entry: &Entry| self.require_usable(entry, accepts);
        let found = is_trusted.then(|| remote.find(&is_usable, launcher)).flatten();
        self.remote = found.is_none().then_some(remote);
        found
    }

    /// The manifest of a success.
    pub fn track(&self, outcome: &Outcome) -> Result<Manifest, Reason> {
        let Some(cc1) = self.action.command.frontend() else { return Ok(Manifest::default()) };
        // The symbol of a target region holds its source's inode, which no manifest does.
        let has_region = |output: &Artifact| {
            output.content.read().is_ok_and(|bytes| bytes.contains_str("__omp_offloading_"))
        };
        if cc1.has("-fopenmp") && outcome.outputs.iter().any(has_region) {
            return Err(Cause::Untrackable.because("it has an OpenMP target region"));
        }
        let read = outcome.files_read();
        let read = read.map_err(|error| Cause::Untrackable.because(error.to_string()))?;
        let source = MainFile::Source(cc1.source().unwrap_or("".as_ref()));
        Manifest::record(&self.cache.tracker, cc1, source, &read)
    }

    /// Adds a run to the history, and stores its outcome if that has a manifest.
    pub fn store(
        mut self,
        outcome: &Outcome,
        provenance: &Provenance,
        manifest: Result<Manifest, Reason>,
        launcher: &dyn Launcher,
    ) {
        self.record.history.learn(outcome, provenance, manifest.as_ref().err());
        if let Ok(manifest) = manifest
            && let Some(entry) = self.put(&manifest, outcome, &provenance.made_with)
        {
            if let Some(remote) = self.remote.take() {
                remote.upload(entry, &manifest, launcher);
            }
            let digest = manifest.digest();
            self.record.manifests.retain(|other| other.digest() != digest);
            self.record.manifests.insert(0, manifest);
            self.record.manifests.truncate(MOST_MANIFESTS);
        }
        self.save_record();
    }

    /// Sees that neither a wrong result nor its like is served again. `plain` is the right one.
    pub fn evict(&mut self, made_with: &[Mark], plain: &Outcome, launcher: &dyn Launcher) {
        for manifest in std::mem::take(&mut self.record.manifests) {
            self.cache.store.remove(self.result_key(&manifest));
        }
        self.record.history.mark_wrong();
        self.save_record();
        // A hermetic job has no history. With the right result here, the server is not asked again.
        if self.action.command.frontend().is_none() && plain.is_clean() {
            self.put(&Manifest::default(), plain, &[]);
        }
        for state in made_with.iter().filter_map(|mark| mark.state) {
            self.cache.condemn(state);
        }
        if let Some(remote) = RemoteLookup::new(&self.cache, &self.action) {
            remote.withdraw(launcher);
        }
    }

    fn require_usable(&self, entry: &Entry, accepts: Accepts) -> Result<(), Reason> {
        for mark in &entry.made_with {
            accepts(mark)?;
            if mark.state.is_some_and(|state| self.cache.is_condemned(state)) {
                let why =
                    format!("FATCC_VERIFY found another result of its {} wrong", mark.speedup);
                return Err(Cause::Mismatch.because(why));
            }
        }
        if !entry.stderr.is_empty() && entry.presentation != self.action.presentation(&self.cache) {
            return Err(Cause::OtherCommand.because("its diagnostics are in another style"));
        }
        Ok(())
    }

    fn put(&self, manifest: &Manifest, outcome: &Outcome, made_with: &[Mark]) -> Option<Entry> {
        let presentation = self.action.presentation(&self.cache);
        let entry = Entry::new(outcome, made_with, presentation)?;
        self.cache.store.put(self.result_key(manifest), &entry);
        Some(entry)
    }

    fn result_key(&self, manifest: &Manifest) -> Key {
        Key::of("result").key(self.action.key).key(manifest.digest()).finish()
    }

    fn save_record(&self) {
        if self.action.command.frontend().is_some() {
            self.cache.store.put(self.action.key, &self.record);
        }
    }
}
