//! The strategy for a front-end job: a stored result, else the quickest safe way to make one.

use std::path::{Path, PathBuf};

use anyhow::Result;
use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use super::disk::Stamp;
use super::history::{History, Setback};
use super::job::{Job, Made, SpeedUps};
use super::key::Key;
use super::manifest::Manifest;
use super::preamble::Preamble;
use super::team::Sharing;
use super::{Counter, Reason, cut, scan};
use crate::plan::{Artifact, Outcome, depfile};
use crate::toolchain::frontend::{self, Class};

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

impl Way {
    fn is_fast(&self) -> bool {
        self.preamble.is_some() || self.is_cut
    }

    fn speed_ups(&self) -> SpeedUps {
        let preamble = self.preamble.as_ref();
        SpeedUps {
            headers: preamble.map(Preamble::scope).unwrap_or_default(),
            preamble: preamble.map(|preamble| preamble.key),
            is_cut: self.is_cut,
        }
    }
}

/// A result, with its manifest if it may be stored.
type Recorded = (Made, Result<Manifest, Reason>);

impl Job<'_> {
    pub fn compile(&self) -> Result<Outcome> {
        let mut record: Record = self.cache.store.get(self.key).unwrap_or_default();
        let why = match self.look_up(&mut record)? {
            Ok(made) => {
                self.note(Counter::Hit, "hit");
                self.verify(&made, &mut record)?;
                return Ok(made.outcome);
            }
            Err(why) => why,
        };
        if let Err(reason) = self.require_trackable() {
            return self.step_aside(&reason);
        }
        self.launcher.explain(&format!("missed: {why}"));
        self.cache.disk.pass_fence();
        let side_outputs = self.side_outputs();
        let mut sharing = self.sharing();
        let server = sharing.as_mut().filter(|_| !record.history.was_wrong());
        let (made, manifest) = match self.fetch(server)? {
            Some((made, manifest)) => {
                self.verify(&made, &mut record)?;
                sharing = None;
                (made, manifest)
            }
            None => {
                let (made, manifest) = self.make(&mut record.history)?;
                if made.with != SpeedUps::default() {
                    self.verify(&made, &mut record)?;
                }
                if manifest.is_ok() || !made.outcome.status.success() {
                    self.cache.counters.add(Counter::Miss);
                }
                (made, manifest)
            }
        };
        match manifest {
            _ if !made.outcome.status.success() => {}
            Ok(manifest) => {
                let stored = self.store(self.result_key(&manifest), &made, &side_outputs);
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
        Ok(made.outcome)
    }

    /// If `FATCC_VERIFY` finds the result wrong, sees that neither it nor its like is served again.
    fn verify(&self, made: &Made, record: &mut Record) -> Result<()> {
        let Some(mismatch) = self.mismatch(&made.outcome)? else { return Ok(()) };
        for manifest in record.manifests.drain(..) {
            self.cache.store.remove(self.result_key(&manifest));
        }
        record.history.mark_wrong();
        self.cache.store.put(self.key, record);
        if let Some(preamble) = made.with.preamble {
            self.condemn_preamble(preamble);
        }
        if let Some(sharing) = self.sharing() {
            sharing.withdraw_compile();
        }
        Err(mismatch.error())
    }

    pub fn source(&self) -> &Path {
        self.command.source.as_deref().unwrap_or("".as_ref())
    }

    /// The stored outcome for the files as they are now, or why there is none.
    fn look_up(&self, record: &mut Record) -> Result<Result<Made, Reason>> {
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
            let made = match self.find(self.result_key(manifest))? {
                Ok(made) => made,
                Err(why) => return Ok(Err(why.into())),
            };
            if is_renewed || index > 0 {
                record.manifests[..=index].rotate_right(1);
                self.cache.store.put(self.key, record);
            }
            return Ok(Ok(made));
        }
        Ok(Err(why.unwrap_or_else(|| self.what_is_new())))
    }

    /// The team's result, with a manifest of this machine's files.
    fn fetch(&self, sharing: Option<&mut Sharing>) -> Result<Option<Recorded>> {
        let Some(made) = sharing.map_or(Ok(None), Sharing::find_compile)? else {
            return Ok(None);
        };
        let list = self.command.header_list().unwrap_or_default();
        let read = depfile::parse(&made.outcome.outputs[list].read()?);
        Ok(Some((made, Manifest::record(self.cache, self.command, &read, None))))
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
            || frontend::values(&self.command.args, Class::Macro).map(|it| it.as_encoded_bytes());
        if macros().any(|it| it.contains_str("__has_include") || scan::untrackable(it).is_some()) {
            return Err("a macro option may name a file".into());
        }
        if self.watches_clock() && (scan.names_clock || macros().any(scan::names_clock)) {
            return Err("it names the date or the time".into());
        }
        scan.untrackable.map_or(Ok(()), |what| Err(format!("it {what}")))
    }

    /// The symbol of an OpenMP target region holds its source's inode, which no manifest does.
    fn require_no_inode(&self, outcome: &Outcome) -> Result<(), Reason> {
        let has_region = |output: &Artifact| {
            output.read().is_ok_and(|bytes| bytes.contains_str("__omp_offloading_"))
        };
        if self.command.has("-fopenmp") && outcome.outputs.iter().any(has_region) {
            return Err("it has an OpenMP target region".into());
        }
        Ok(())
    }

    fn watches_clock(&self) -> bool {
        !self.command.has("-source-date-epoch")
    }

    /// Tries the quickest way, then one without speed-ups, then the command just as it is.
    fn make(&self, history: &mut History) -> Result<Recorded> {
        let mut way = self.choose_way(history)?;
        let mut setback = None;
        loop {
            match self.attempt(&way)? {
                Ok((made, manifest)) => {
                    history.learn(&way, setback, &made.outcome);
                    return Ok((made, manifest));
                }
                Err(cause) => {
                    self.note(Counter::Rerun, &format!("ran again plainly: {}", cause.describe()));
                    if cause == Setback::Clock {
                        return Ok((
                            Made::plainly(self.run_plainly()?),
                            Err("it reads the date or the time".into()),
                        ));
                    }
                    (way, setback) = (Way::default(), Some(cause));
                }
            }
        }
    }

    fn attempt(&self, way: &Way) -> Result<Result<Recorded, Setback>> {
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
            return Ok(if way.is_fast() {
                Err(Setback::Failed)
            } else {
                Ok((Made::plainly(outcome), Err(Reason::new())))
            });
        }
        let list = self.command.header_list().unwrap_or_default();
        let mut read = depfile::parse(&outcome.outputs[list].read()?);
        if let Some(preamble) = &way.preamble {
            if preamble.shows_in(&outcome.stderr) {
                return Ok(Err(Setback::PreambleShows));
            }
            if preamble.is_asked_too_much(&read) {
                return Ok(Err(Setback::AskedTooMuch));
            }
            read = preamble.as_if_plain(read);
            if !preamble.has_its_origins_in(&read) {
                return Ok(Err(Setback::OtherHeader));
            }
            let rule = depfile::rule(depfile::TARGET.as_bytes(), read.iter().map(PathBuf::as_path));
            outcome.outputs[list] = self.launcher.keep(rule)?;
        }
        let manifest = self
            .require_no_inode(&outcome)
            .and_then(|()| Manifest::record(self.cache, self.command, &read, None));
        if way.is_fast() && manifest.is_err() {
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
        Ok(Ok((Made { outcome, with: way.speed_ups() }, manifest)))
    }
}
