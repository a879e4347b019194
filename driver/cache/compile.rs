//! The strategy for a front-end job: a stored result, else the quickest safe way to make one.

use std::path::{Path, PathBuf};

use anyhow::Result;
use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use super::disk::Stamp;
use super::history::{History, Setback};
use super::job::Job;
use super::key::Key;
use super::manifest::Manifest;
use super::preamble::Preamble;
use super::team::Sharing;
use super::{Counter, Reason, cut, scan};
use crate::plan::{Outcome, depfile};
use crate::toolchain::frontend::{self, Trait};

/// How many states of its files one command has results for.
const MOST_MANIFESTS: usize = 8;

/// Catches a clock macro that is pasted together, which no scan can see.
const CLOCK_WARNING: &str = "-Wdate-time";

/// What is stored under a compile's key.
#[derive(Default, Serialize, Deserialize)]
struct Record {
    /// The latest comes first.
    manifests: Vec<Manifest>,
    history: History,
}

/// One way to run the job.
#[derive(Default)]
pub struct Way {
    pub preamble: Option<Preamble>,
    pub is_cut: bool,
}

/// An outcome that is as good as the plain run's, with its manifest if it may be stored.
type Made = (Outcome, Result<Manifest, Reason>);

impl Job<'_> {
    pub fn compile(&self) -> Result<Outcome> {
        let mut record: Record = self.cache.store.get(self.key).unwrap_or_default();
        let why = match self.look_up(&mut record)? {
            Ok(outcome) => {
                self.note(Counter::Hit, "hit");
                return self.verified(outcome);
            }
            Err(why) => why,
        };
        if let Err(reason) = self.require_known_files().and_then(|()| self.require_trackable()) {
            return self.step_aside(&reason);
        }
        self.launcher.explain(&format!("missed: {why}"));
        self.cache.disk.pass_fence();
        let side_outputs = self.side_outputs();
        let mut sharing = self.sharing();
        let (outcome, manifest) = match self.fetch(sharing.as_mut())? {
            Some(fetched) => {
                sharing = None;
                fetched
            }
            None => {
                let (outcome, manifest) = self.make(&mut record.history)?;
                if manifest.is_ok() || !outcome.status.success() {
                    self.cache.counters.add(Counter::Miss);
                }
                (outcome, manifest)
            }
        };
        match manifest {
            _ if !outcome.status.success() => {}
            Ok(manifest) => {
                let stored = self.store(self.result_key(&manifest), &outcome, &side_outputs);
                if let (Some(sharing), Some(stored)) = (sharing, stored) {
                    sharing.share_compile(stored, &manifest);
                }
                let digest = manifest.digest();
                record.manifests.retain(|other| other.digest() != digest);
                record.manifests.insert(0, manifest);
                record.manifests.truncate(MOST_MANIFESTS);
                self.cache.store.put(self.key, &record);
            }
            Err(reason) => {
                self.cache.step_aside(self.launcher, &reason);
                self.cache.store.put(self.key, &record);
            }
        }
        Ok(outcome)
    }

    pub fn source(&self) -> &Path {
        self.command.source.as_deref().unwrap_or("".as_ref())
    }

    /// The stored outcome for the files as they are now, or why there is none.
    fn look_up(&self, record: &mut Record) -> Result<Result<Outcome, Reason>> {
        let mut why = None;
        for index in 0..record.manifests.len() {
            let manifest = &mut record.manifests[index];
            let is_renewed = match manifest.check(self.cache) {
                Ok(is_renewed) => is_renewed,
                Err(change) => {
                    why.get_or_insert(change);
                    continue;
                }
            };
            let Some(outcome) = self.find(self.result_key(manifest))? else {
                return Ok(Err(
                    "its result is evicted or damaged, or has diagnostics in another style".into(),
                ));
            };
            if is_renewed || index > 0 {
                record.manifests[..=index].rotate_right(1);
                self.cache.store.put(self.key, record);
            }
            return Ok(Ok(outcome));
        }
        Ok(Err(why.unwrap_or_else(|| self.what_is_new())))
    }

    /// The team's result, with a manifest of this machine's files.
    fn fetch(&self, sharing: Option<&mut Sharing>) -> Result<Option<Made>> {
        let Some(outcome) = sharing.map_or(Ok(None), Sharing::find_compile)? else {
            return Ok(None);
        };
        let list = self.command.header_list().unwrap_or_default();
        let read = depfile::parse(&outcome.outputs[list].read()?);
        Ok(Some((outcome, Manifest::record(self.cache, self.command, &read, None))))
    }

    fn result_key(&self, manifest: &Manifest) -> Key {
        Key::of("result").key(self.key).key(manifest.digest()).finish()
    }

    /// Spares a job that can never be stored the try with a speed-up.
    fn require_trackable(&self) -> Result<(), Reason> {
        let source = self.source();
        self.command.header_list().ok_or("it writes its own list of headers")?;
        let scanned = Stamp::of_file(source).and_then(|stamp| self.cache.disk.scan(source, stamp));
        let (_, scan) = scanned.ok_or("its source is not a regular file")?;
        let macros =
            || frontend::values(&self.command.args, Trait::Macro).map(|it| it.as_encoded_bytes());
        if macros().any(|it| it.contains_str("__has_include") || scan::untrackable(it).is_some()) {
            return Err("a macro option may name a file".into());
        }
        if self.watches_clock() && (scan.names_clock || macros().any(scan::names_clock)) {
            return Err("it names the date or the time".into());
        }
        scan.untrackable.map_or(Ok(()), |what| Err(format!("it {what}")))
    }

    fn watches_clock(&self) -> bool {
        !self.command.has("-source-date-epoch")
    }

    /// Tries the quickest way, then one without speed-ups, then the command just as it is.
    fn make(&self, history: &mut History) -> Result<Made> {
        let mut way = self.choose_way(history)?;
        let mut setback = None;
        loop {
            let is_fast = way.preamble.is_some() || way.is_cut;
            match self.attempt(&way)? {
                Ok((outcome, manifest)) => {
                    history.learn(&way, setback, &outcome);
                    return Ok((if is_fast { self.verified(outcome)? } else { outcome }, manifest));
                }
                Err(cause) => {
                    self.note(Counter::Rerun, &format!("ran again plainly: {}", cause.describe()));
                    if cause == Setback::Clock {
                        return Ok((
                            self.run_plainly()?,
                            Err("it reads the date or the time".into()),
                        ));
                    }
                    (way, setback) = (Way::default(), Some(cause));
                }
            }
        }
    }

    fn attempt(&self, way: &Way) -> Result<Result<Made, Setback>> {
        let is_fast = way.preamble.is_some() || way.is_cut;
        let mut command = self.command.clone();
        command.add_options(self.watches_clock().then(|| CLOCK_WARNING.into()));
        if let Some(preamble) = &way.preamble {
            command.add_options(preamble.words());
        }
        if way.is_cut {
            cut::stop_at_bitcode(&mut command);
        }
        let mut outcome = self.launcher.launch(&command, self.inputs)?;
        if outcome.stderr.contains_str("is not reproducible") {
            return Ok(Err(Setback::Clock));
        }
        if !outcome.status.success() {
            return Ok(if is_fast {
                Err(Setback::Failed)
            } else {
                Ok((outcome, Err(Reason::new())))
            });
        }
        let list = self.command.header_list().unwrap_or_default();
        let mut read = depfile::parse(&outcome.outputs[list].read()?);
        if let Some(preamble) = &way.preamble {
            if preamble.shows_in(&outcome.stderr) {
                return Ok(Err(Setback::PreambleShows));
            }
            read = preamble.as_if_plain(read);
            let rule = depfile::rule(depfile::TARGET.as_bytes(), read.iter().map(PathBuf::as_path));
            outcome.outputs[list] = self.launcher.keep(rule)?;
        }
        let manifest = Manifest::record(self.cache, self.command, &read, None);
        if is_fast && manifest.is_err() {
            return Ok(Err(Setback::Untracked));
        }
        if way.is_cut {
            let Some(object) = self.generate(outcome.outputs[0].clone())? else {
                return Ok(Err(Setback::BackEndSpoke));
            };
            outcome.outputs[0] = object;
        }
        if let Some(preamble) = &way.preamble {
            if preamble.reorders(&outcome.outputs[0].read()?) {
                return Ok(Err(Setback::Reordered));
            }
            self.note(
                Counter::PreambleUsed,
                &format!("used a preamble of {}", preamble.describe()),
            );
        }
        Ok(Ok((outcome, manifest)))
    }
}
