//! Preambles: a pass's leading includes, precompiled once they have been seen before.
//!
//! Clang leaves some of its state out of a precompiled header. So a preamble holds only what is on
//! the lists in `toolchains/preamble.toml`, and serves no pass before the host and the device have
//! both passed an audit.

mod audit;
mod build;
mod code;
mod constructs;
mod crossings;
mod options;
mod own;
mod pragmas;
mod prefix;
mod screen;
mod sightings;
mod table;

use std::collections::HashSet;
use std::ffi::OsStr;
use std::io::ErrorKind::WouldBlock;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use bstr::ByteSlice;
use object::{Object, ObjectSymbol};
use serde::{Deserialize, Serialize};

use super::Reason;
use super::disk::{Name, Stamp};
use super::job::Job;
use super::key::Key;
use super::manifest::Manifest;
use super::snapshot::Snapshot;
use crate::invocation::PreambleScope;
use crate::plan::{Command, Sides, Word};
use crate::toolchain::frontend::{self, Class, SearchPath};
use own::OwnHeaders;
use prefix::{Finder, Prefix};

/// The longest wait for another process to build a preamble.
const PATIENCE: Duration = Duration::from_secs(60);

pub enum Choice {
    Best,
    /// This one, if it is still there.
    Prefer(Key),
}

/// A preamble that is ready for one source.
pub struct Preamble {
    pub key: Key,
    prefix: Prefix,
    built: Built,
}

/// What is stored under a preamble's key. A refusal lasts, like a build, while its files do.
#[derive(Serialize, Deserialize)]
struct Entry {
    manifest: Manifest,
    /// The precompiled header and the files that it refers to, all beside this entry.
    companions: Snapshot,
    built: Result<Built, Reason>,
}

#[derive(Serialize, Deserialize)]
struct Built {
    /// The options that load it.
    options: Vec<Name>,
    /// The headers in it, as a plain compile names them.
    headers: Vec<Name>,
    has_project_headers: bool,
    has_respelled_code: bool,
    /// The names that a compile reports only when it has the preamble.
    echoes: Vec<Name>,
    /// `None` if it has had no audit of its own.
    orders: Option<Orders>,
}

/// The headers' functions in a plain compile's order and in the preamble's, if those differ.
type Orders = [Vec<String>; 2];

/// One pass of a source, as far as its preambles go.
struct Pass {
    /// Without anything that is particular to the source.
    options: Vec<Word>,
    /// Of all that the preambles of this pass have in common.
    family: Key,
    /// Whether it is the host or the first GPU, whose audits make the verdict.
    is_witness: bool,
}

/// One preamble that a job could use.
struct Candidate<'a> {
    prefix: Prefix,
    /// Of the prefix, whatever the pass.
    text: Key,
    /// The job's own, and then the witnesses that it is not.
    passes: &'a [Pass],
    /// Where it is counted how often these passes have met each prefix.
    tally: Key,
}

impl Job<'_> {
    pub fn preamble(&self, choice: Choice) -> Result<Result<Preamble, Reason>> {
        let passes = match self.passes() {
            Ok(passes) => passes,
            Err(reason) => return Ok(Err(reason)),
        };
        let candidates = self.candidates(&passes);
        let Some(first) = candidates.first() else {
            return Ok(Err("it starts with none of the toolchain's own headers".into()));
        };
        if let Choice::Prefer(key) = choice
            && let Some(candidate) = candidates.iter().find(|other| other.key(&passes[0]) == key)
            && let Some(Ok(preamble)) = self.stored_verdict(candidate)
        {
            return Ok(Ok(preamble));
        }
        let texts = candidates.iter().map(|candidate| candidate.text);
        let seen = sightings::count(&self.cache.store, first.tally, texts);
        let (mut reason, mut has_built) = (None, false);
        for (index, candidate) in candidates.iter().enumerate().rev() {
            // After a refusal only the shortest is tried, since it may well have the same fault.
            let may_build = seen[index] > 0 && (!has_built || index == 0);
            let verdict = match self.stored_verdict(candidate) {
                Some(verdict) => verdict,
                None if may_build && self.is_worth_building(seen[index], &candidates[..index]) => {
                    has_built = true;
                    self.reach_verdict(candidate)?
                }
                None => continue,
            };
            match verdict {
                Ok(preamble) => {
                    if let Some(reason) = reason {
                        self.launcher.explain(&format!("no preamble of more includes: {reason}"));
                    }
                    return Ok(Ok(preamble));
                }
                Err(refusal) => reason = Some(refusal),
            }
        }
        Ok(Err(reason.unwrap_or("its includes are new".into())))
    }

    /// A prefix that extends a refused one is not.
    fn is_worth_building(&self, sightings: i32, shorter: &[Candidate]) -> bool {
        let verdicts: Vec<_> =
            shorter.iter().filter_map(|other| self.stored_verdict(other)).collect();
        verdicts.iter().all(Result::is_ok)
            && sightings::pay_for_a_build(sightings, !verdicts.is_empty())
    }

    /// Ends the use of a preamble that had a part in a wrong result, and of all its results.
    pub fn condemn_preamble(&self, key: Key) {
        self.cache.store.put(Key::of("condemned").key(key).finish(), &());
    }

    pub fn is_condemned(&self, key: Key) -> bool {
        self.cache.store.get::<()>(Key::of("condemned").key(key).finish()).is_some()
    }

    fn sides(&self) -> Option<&Sides> {
        self.command.sides.as_deref()
    }

    /// The job's own pass, and then the witnesses that it is not.
    fn passes(&self) -> Result<Vec<Pass>, Reason> {
        if self.cache.scope == PreambleScope::Off {
            return Err("FATCC_PREAMBLE is off".into());
        }
        options::require_safe(self.command)?;
        let sides = self.sides().ok_or("no GPU's pass can vouch for one")?;
        let mut passes = vec![self.pass(self.command, false)];
        for command in [&sides.device].into_iter().chain(&sides.host) {
            let witness = self.pass(command, true);
            if witness.family == passes[0].family {
                passes[0].is_witness = true;
            } else {
                passes.push(witness);
            }
        }
        Ok(passes)
    }

    fn pass(&self, command: &Command, is_witness: bool) -> Pass {
        let options = options::general(command);
        let is_relative = frontend::values(&options, Class::ForcedInclude)
            .any(|header| Path::new(header).is_relative() && Path::new(header).exists())
            || SearchPath::of(&options).all().any(|folder| folder.is_relative());
        let family = Key::of("preambles")
            .key(self.tool)
            .words(&options)
            .list(is_relative.then_some(&self.cache.environment.cwd))
            .list([&self.cache.store.root])
            .list(self.rocm_headers())
            .bytes(&[self.preamble_scope() as u8])
            .bytes(&self.largest_preamble().to_le_bytes())
            .finish();
        Pass { options, family, is_witness }
    }

    fn rocm_headers(&self) -> Option<&Path> {
        self.sides()?.rocm_headers.as_deref()
    }

    /// In a small cache, the passes' preambles would only evict each other.
    fn largest_preamble(&self) -> u64 {
        (self.cache.store.limit / 8).min(256 << 20)
    }

    /// From the shortest to the longest.
    fn candidates<'p>(&self, passes: &'p [Pass]) -> Vec<Candidate<'p>> {
        let (source, options) = (self.source(), &passes[0].options);
        let own = OwnHeaders::new(options, self.rocm_headers());
        let finder = Finder {
            search: &SearchPath::of(options),
            is_own: &|header| own.contains(header),
            takes_all: self.cache.scope == PreambleScope::All,
        };
        let mut prefixes = finder.prefixes(source, &std::fs::read(source).unwrap_or_default());
        if frontend::first_with(options, Class::ForcedInclude).is_none() {
            prefixes.retain(|prefix| prefix.includes > 0);
        }
        let families: Vec<_> = passes.iter().map(|pass| pass.family).collect();
        let tally = Key::of("sightings").keys(&families).finish();
        let folder = self.cache.environment.cwd.as_path();
        let candidate = |prefix: Prefix| {
            let place = prefix.is_local.then(|| [folder, source.parent().unwrap_or(folder)]);
            let text = Key::of("prefix")
                .bytes(&prefix.text)
                .bytes(&prefix.repeated)
                .bytes(&bstr::join(" ", &prefix.guards))
                .list(place.into_iter().flatten())
                .finish();
            Candidate { prefix, text, passes, tally }
        };
        prefixes.into_iter().map(candidate).collect()
    }

    /// `None` while some pass has yet to be built and none has refused.
    fn stored_verdict(&self, candidate: &Candidate) -> Option<Result<Preamble, Reason>> {
        let stored: Vec<_> =
            candidate.passes.iter().filter_map(|pass| self.stored(candidate, pass)).collect();
        let is_known = stored.len() == candidate.passes.len() || stored.iter().any(Result::is_err);
        is_known.then(|| candidate.verdict(stored))
    }

    fn reach_verdict(&self, candidate: &Candidate) -> Result<Result<Preamble, Reason>> {
        let mut all = Vec::new();
        for pass in candidate.passes {
            all.push(self.build_once(candidate, pass)?);
            if all.iter().any(Result::is_err) {
                break;
            }
        }
        Ok(candidate.verdict(all))
    }

    /// `None` if it has not been built from the files as they are now, or lacks a needed audit.
    fn stored(&self, candidate: &Candidate, pass: &Pass) -> Option<Result<Built, Reason>> {
        let key = candidate.key(pass);
        if self.is_condemned(key) {
            return Some(Err("FATCC_VERIFY found a result of it wrong".into()));
        }
        let mut entry: Entry = self.cache.store.get(key)?;
        if entry.manifest.check(self.cache).ok()? | entry.companions.check(&self.cache.disk).ok()? {
            self.cache.store.put(key, &entry);
        }
        match entry.built {
            Ok(Built { orders: None, .. }) if pass.is_witness => None,
            built => Some(built),
        }
    }

    /// Of all who want it at once, the first with a core builds it, and the rest wait without one.
    fn build_once(&self, candidate: &Candidate, pass: &Pass) -> Result<Result<Built, Reason>> {
        let (store, key) = (&self.cache.store, candidate.key(pass));
        self.launcher.claim_core();
        let lock = match store.lock(key, Duration::ZERO) {
            Err(error) if error.kind() == WouldBlock => {
                self.launcher.yield_core();
                store.lock(key, PATIENCE)
            }
            taken => taken,
        };
        match (&lock, self.stored(candidate, pass)) {
            (_, Some(state)) => Ok(state),
            (Ok(_), None) => self.build(candidate, pass),
            (Err(error), None) if error.kind() == WouldBlock => {
                Ok(Err("the process that builds it is stopped or slow".into()))
            }
            (Err(error), None) => Ok(Err(format!("the cache cannot be locked: {error}"))),
        }
    }
}

impl Candidate<'_> {
    fn key(&self, pass: &Pass) -> Key {
        Key::of("preamble").key(self.text).key(pass.family).finish()
    }

    /// `built` follows `self.passes`, to its end or to a refusal.
    fn verdict(&self, built: Vec<Result<Built, Reason>>) -> Result<Preamble, Reason> {
        let mut built = built.into_iter().collect::<Result<Vec<_>, _>>()?;
        // A GPU with no audit of its own goes by the first GPU's.
        let orders = built.iter_mut().find_map(|built| built.orders.take());
        let built = Built { orders, ..built.swap_remove(0) };
        Ok(Preamble { key: self.key(&self.passes[0]), prefix: self.prefix.clone(), built })
    }
}

impl Preamble {
    pub fn words(&self) -> impl Iterator<Item = Word> {
        let skip = format!("-preamble-bytes={},1", self.prefix.skipped);
        self.built.options.iter().map(|word| Word::from(&**word)).chain([skip.into()])
    }

    /// The narrowest setting that allows it.
    pub fn scope(&self) -> PreambleScope {
        if self.built.has_project_headers { PreambleScope::All } else { PreambleScope::System }
    }

    pub fn describe(&self) -> String {
        match self.prefix.includes {
            0 => "the forced includes".into(),
            1 => "1 include".into(),
            many => format!("{many} includes"),
        }
    }

    /// Whether diagnostics have a name that the plain compile's would not have.
    pub fn shows_in(&self, stderr: &[u8]) -> bool {
        self.built
            .echoes
            .iter()
            .any(|name| stderr.contains_str(name.as_os_str().as_encoded_bytes()))
    }

    /// Whether a file that the compile read after the preamble may ask for what that has lost: a
    /// path as it was spelled, or a macro that was pushed where no scan could see.
    pub fn is_asked_too_much(&self, read: &[PathBuf]) -> bool {
        let known = self.known_names();
        read.iter().filter(|path| !known.contains(path.as_os_str())).any(|path| {
            let text = std::fs::read(path).unwrap_or_default();
            let asks_for_path = screen::PATH_BUILTINS.iter().any(|name| text.contains_str(name));
            text.find_iter("pop_macro").count() > text.find_iter("push_macro").count()
                || self.built.has_respelled_code && asks_for_path
        })
    }

    /// What a compile lists only because it has the preamble.
    fn known_names(&self) -> HashSet<&OsStr> {
        self.built.echoes.iter().chain(&self.built.headers).map(|name| name.as_os_str()).collect()
    }

    /// Whether the compile read the headers that includes were lifted from, and no namesakes.
    pub fn has_its_origins_in(&self, read: &[PathBuf]) -> bool {
        self.prefix.lifted_from.iter().all(|header| {
            let mut namesakes = read.iter().filter(|path| path.file_name() == header.file_name());
            namesakes.any(|path| Stamp::of(path) == Stamp::of(header))
        })
    }

    /// The files that the plain compile reads, given those that this one listed.
    pub fn as_if_plain(&self, mut read: Vec<PathBuf>) -> Vec<PathBuf> {
        let known = self.known_names();
        read.retain(|path| !known.contains(path.as_os_str()));
        read.extend(self.built.headers.iter().map(|path| path.to_path_buf()));
        read
    }

    /// Whether the headers' functions that survive in `object` would lie in another order.
    pub fn reorders(&self, object: &[u8]) -> bool {
        let (Ok(object), Some(orders)) = (object::File::parse(object), &self.built.orders) else {
            return true;
        };
        let symbols: HashSet<_> =
            object.symbols().filter_map(|symbol| symbol.name().ok()).collect();
        let [plain, ours] = orders
            .each_ref()
            .map(|order| order.iter().filter(|name| symbols.contains(name.as_str())));
        !plain.eq(ours)
    }
}
