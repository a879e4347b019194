//! One job's row in the memo table: finds its result, stores it, and evicts it.
//!
//! A hermetic job reads only what its command names, and has one result. A front end has a record
//! of manifests, and a result for each. Failing those, one of them or another directory's may be
//! adapted.

use std::sync::Arc;

use anyhow::Result;
use bstr::ByteSlice;

use super::action::Action;
use super::entry::{Entry, Mark, evicted};
use super::history::{History, Provenance};
use super::near;
use super::portable::{self, Made, Neighbour, Portable};
use super::record::{Record, Variant};
use super::remote::RemoteLookup;
use super::tiers::Cache;
use crate::deps::{self, MainFile, Manifest};
use crate::graph::{Artifact, Launcher, Outcome};
use crate::reason::{Cause, Reason};
use crate::tools::{Cc1, Command, FileType};

/// Tells whether a result that a speed-up made may be served now.
pub type Accepts<'a> = &'a dyn Fn(&Mark) -> Result<(), Reason>;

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
            None => Record {
                variants: vec![Variant::new(&action, Manifest::default())],
                ..Record::default()
            },
        };
        Ok(Self { cache: Arc::clone(cache), action, record, remote: None })
    }

    pub fn history(&self) -> &History {
        &self.record.history
    }

    /// The local result for the files as they are now.
    pub fn find(&mut self, accepts: Accepts) -> Result<Entry, Reason> {
        let mut first_change = None;
        for (index, variant) in self.record.variants.iter_mut().enumerate() {
            // Under a prefix map the unit id changes with the text, which says more.
            let is_own = variant.unit_id == self.action.unit_id();
            if !is_own && first_change.is_some() {
                continue;
            }
            let is_renewed = match variant.manifest.check(&self.cache.tracker) {
                Ok(is_renewed) if is_own => is_renewed,
                other => {
                    first_change = first_change.or(other.err());
                    continue;
                }
            };
            let entry = self.cache.store.get(variant.result_key(&self.action));
            let entry = entry.ok_or_else(|| match self.action.command.frontend() {
                Some(_) => evicted(),
                None => Cause::New.because("its input is new"),
            })?;
            self.require_usable(&entry, accepts)?;
            if is_renewed || index > 0 {
                self.record.variants[..=index].rotate_right(1);
                self.save_record();
            }
            return Ok(entry);
        }
        Err(first_change.unwrap_or(Cause::New.because("it is new")))
    }

    /// After a `miss`, a [near hit](near::find).
    pub fn adapt(
        &self,
        accepts: Accepts,
        miss: Reason,
        typed: &[String],
    ) -> Result<(Entry, &'static str), Reason> {
        let is_usable = |entry: &Entry| self.require_usable(entry, accepts);
        near::find((&self.cache, &self.action, &self.record), &is_usable, miss, typed)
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
        // The symbols of these hold their source's inode, which no manifest does.
        let has = |part: &str| {
            let mut outputs =
                outcome.outputs.iter().filter_map(|output| output.content.read().ok());
            outputs.any(|bytes| bytes.contains_str(part))
        };
        if cc1.has("-fopenmp") && has("__omp_offloading_") {
            return Err(Cause::Untrackable.because("it has an OpenMP target region"));
        }
        if cc1.has("-fgpu-rdc") && cc1.unit_id().is_none() && (has(".static.") || has(".intern.")) {
            return Err(Cause::Untrackable.because("it has static symbols and -fuse-cuid=none"));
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
        if let Ok(variant) = manifest.map(|manifest| Variant::new(&self.action, manifest))
            && let Some(entry) = self.put(&variant, outcome, &provenance.made_with)
        {
            // Under a base directory that may run the preprocessor, which a hit must not wait for.
            if !outcome.is_cached || self.cache.base_dir.is_none() {
                self.share(&variant, entry, launcher);
            }
            self.record.add(variant, &self.action);
        }
        self.save_record();
    }

    /// Offers a stored result to other directories, and to the server.
    fn share(&mut self, variant: &Variant, entry: Entry, launcher: &dyn Launcher) -> Option<()> {
        let (cache, action, Variant { manifest, unit_id }) = (&*self.cache, &self.action, variant);
        let (command, remote) = (&*action.command, self.remote.take());
        if remote.is_none() && command.frontend().is_none() {
            return None;
        }
        let portable = Portable::new(cache, action)?;
        let snapshots = manifest.snapshots(&cache.store)?;
        let read: Vec<_> = snapshots.into_iter().flat_map(|snapshot| snapshot.files).collect();
        let made = Made { cache, command, entry: &entry, read: &read, launcher };
        let origin = portable::origin(&made, portable.roots.clone());
        if let Some(remote) = remote {
            remote.upload(entry, (manifest, &origin), launcher);
        }
        command.frontend()?;
        let (manifest, unit_id, result) =
            (manifest.clone(), unit_id.clone(), variant.result_key(action));
        let neighbour = Neighbour { action: action.key, result, unit_id, manifest, origin };
        portable::add_neighbour(cache, action, &portable, neighbour);
        Some(())
    }

    /// Sees that neither a wrong result nor its like is served again. `plain` is the right one.
    pub fn evict(&mut self, made_with: &[Mark], plain: &Outcome, launcher: &dyn Launcher) {
        for variant in std::mem::take(&mut self.record.variants) {
            self.cache.store.remove(variant.result_key(&self.action));
        }
        self.record.history.mark_wrong();
        self.save_record();
        // A hermetic job has no history. With the right result here, the server is not asked again.
        if self.action.command.frontend().is_none() && plain.is_clean() {
            self.put(&Variant::new(&self.action, Manifest::default()), plain, &[]);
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

    fn put(&self, variant: &Variant, outcome: &Outcome, made_with: &[Mark]) -> Option<Entry> {
        let presentation = self.action.presentation(&self.cache);
        let source = self.action.command.frontend().and_then(Cc1::source);
        let entry = Entry::new(outcome, made_with, presentation, source)?;
        self.cache.store.put(variant.result_key(&self.action), &entry);
        Some(entry)
    }

    fn save_record(&self) {
        if self.action.command.frontend().is_some() {
            self.cache.store.put(self.action.key, &self.record);
        }
    }
}
