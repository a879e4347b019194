//! Preambles: a pass's leading includes, precompiled once they have been seen before.

mod audit;
mod build;
mod hazards;
mod prefix;
mod sightings;

use std::collections::HashSet;
use std::io::ErrorKind::WouldBlock;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use bstr::ByteSlice;
use object::{Object, ObjectSymbol};
use serde::{Deserialize, Serialize};

use super::Reason;
use super::disk::Name;
use super::job::Job;
use super::key::Key;
use super::manifest::Manifest;
use super::snapshot::Snapshot;
use crate::invocation::PreambleScope;
use crate::plan::{Command, Word};
use crate::toolchain::frontend::{self, SearchPath, Trait};
use prefix::Prefix;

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
    /// The names that a compile reports only when it has the preamble.
    echoes: Vec<Name>,
    /// The headers' functions in a plain compile's order and in the preamble's, if those differ.
    orders: [Vec<String>; 2],
}

/// One preamble that a job could use.
struct Candidate {
    prefix: Prefix,
    key: Key,
    /// Of all that the preambles of this pass have in common.
    family: Key,
    /// The same for all passes. One pass that fails its audit speaks for the others.
    shared_key: Key,
}

impl Job<'_> {
    pub fn preamble(
        &self,
        search: &SearchPath,
        choice: Choice,
    ) -> Result<Result<Preamble, Reason>> {
        let candidates = match self.require_safe().and_then(|()| self.candidates(search)) {
            Ok(candidates) => candidates,
            Err(reason) => return Ok(Err(reason)),
        };
        if let Choice::Prefer(key) = choice
            && let Some(candidate) = candidates.iter().find(|candidate| candidate.key == key)
            && let Some(Ok(built)) = self.stored(candidate)
        {
            return Ok(Ok(candidate.with(built)));
        }
        let seen = sightings::count(
            &self.cache.store,
            candidates[0].family,
            candidates.iter().map(|it| it.key),
        );
        let mut stored: Vec<_> =
            candidates.iter().map(|candidate| self.stored(candidate)).collect();
        let mut reason = None;
        while let (Some(state), Some(candidate)) = (stored.pop(), candidates.get(stored.len())) {
            let has_fallback = stored.iter().any(|state| matches!(state, Some(Ok(_))));
            let state = match state {
                None if sightings::pay_for_a_build(seen[stored.len()], has_fallback) => {
                    Some(self.build_once(candidate)?)
                }
                state => state,
            };
            match state {
                Some(Ok(built)) => return Ok(Ok(candidate.with(built))),
                Some(Err(refusal)) => reason = Some(refusal),
                None => {}
            }
        }
        Ok(Err(reason.unwrap_or("its includes are new".into())))
    }

    fn require_safe(&self) -> Result<(), Reason> {
        let command = self.command;
        if self.cache.scope == PreambleScope::Off {
            return Err("FATCC_PREAMBLE is off".into());
        }
        let level =
            command.args.iter().rfind(|word| word.text().as_encoded_bytes().starts_with(b"-O"));
        if command.has("-fcuda-is-device") && level.is_none_or(|level| level.is("-O0")) {
            return Err("it has -O0".into());
        }
        frontend::first_with(&command.args, Trait::NoPreamble)
            .map_or(Ok(()), |option| Err(format!("it has {option}")))
    }

    fn takes_project_headers(&self) -> bool {
        self.cache.scope == PreambleScope::All || self.command.precompiles_includes
    }

    /// The command without anything that is particular to its source.
    fn general_command(&self) -> Command {
        let options = self.command.options();
        let args = frontend::without(
            options,
            &[Trait::PerFile, Trait::Listing, Trait::Folder, Trait::Presentation],
        );
        Command { args, ..self.command.clone() }
    }

    fn family(&self, search: &SearchPath) -> Key {
        let forced = frontend::values(&self.command.args, Trait::ForcedInclude).map(Path::new);
        let is_relative = search.all().any(|folder| folder.is_relative()) || { forced }
            .any(|it| it.is_relative() && it.exists());
        Key::of("preambles")
            .key(self.tool)
            .words(&self.general_command().args)
            .list(is_relative.then_some(&self.cache.environment.folder))
            .list([&self.cache.store.root])
            .bytes(&[self.takes_project_headers().into()])
            .bytes(&self.largest_preamble().to_le_bytes())
            .finish()
    }

    /// In a small cache, the passes' preambles would only evict each other.
    fn largest_preamble(&self) -> u64 {
        (self.cache.store.limit / 8).min(256 << 20)
    }

    /// From the shortest to the longest.
    fn candidates(&self, search: &SearchPath) -> Result<Vec<Candidate>, Reason> {
        let text = std::fs::read(self.source()).map_err(|error| error.to_string())?;
        let mut prefixes =
            prefix::prefixes(self.source(), &text, search, self.cache.scope == PreambleScope::All);
        let forced: Vec<_> = frontend::values(&self.command.args, Trait::ForcedInclude).collect();
        prefixes.retain(|prefix| prefix.includes + forced.len() > 0);
        let (family, folder) = (self.family(search), &self.cache.environment.folder);
        let candidate = |prefix: Prefix| {
            let place = prefix
                .is_local
                .then(|| [folder.as_path(), self.source().parent().unwrap_or(folder)]);
            let text = Key::of("prefix")
                .bytes(&prefix.text)
                .bytes(&prefix.repeated)
                .bytes(&bstr::join(" ", &prefix.guards));
            let text = text.list(place.into_iter().flatten());
            let shared_key = text.clone().key(self.tool).list(&forced).list(&search.user).finish();
            Candidate { key: text.key(family).finish(), family, shared_key, prefix }
        };
        let candidates: Vec<_> = prefixes.into_iter().map(candidate).collect();
        if candidates.is_empty() {
            Err("it starts with no system header".into())
        } else {
            Ok(candidates)
        }
    }

    /// `None` if it has not been built from the files as they are now.
    fn stored(&self, candidate: &Candidate) -> Option<Result<Built, Reason>> {
        let current = |key| {
            let mut entry: Entry = self.cache.store.get(key)?;
            if entry.manifest.check(self.cache).ok()?
                | entry.companions.check(&self.cache.disk).ok()?
            {
                self.cache.store.put(key, &entry);
            }
            Some(entry.built)
        };
        current(candidate.shared_key).or_else(|| current(candidate.key))
    }

    /// Of all who want it at once, the first with a core builds it, and the rest wait without one.
    fn build_once(&self, candidate: &Candidate) -> Result<Result<Built, Reason>> {
        let store = &self.cache.store;
        self.launcher.claim_core();
        let lock = match store.lock(candidate.key, Duration::ZERO) {
            Err(error) if error.kind() == WouldBlock => {
                self.launcher.yield_core();
                store.lock(candidate.key, PATIENCE)
            }
            taken => taken,
        };
        match (&lock, self.stored(candidate)) {
            (_, Some(state)) => Ok(state),
            (Ok(_), None) => self.build(candidate),
            (Err(error), None) => Ok(Err(format!("the cache cannot be locked: {error}"))),
        }
    }
}

impl Candidate {
    fn with(&self, built: Built) -> Preamble {
        Preamble { key: self.key, prefix: self.prefix.clone(), built }
    }
}

impl Preamble {
    pub fn words(&self) -> impl Iterator<Item = Word> {
        let skip = format!("-preamble-bytes={},1", self.prefix.skipped);
        self.built.options.iter().map(|word| Word::from(&**word)).chain([skip.into()])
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

    /// The files that the plain compile reads, given those that this one listed.
    pub fn as_if_plain(&self, mut read: Vec<PathBuf>) -> Vec<PathBuf> {
        let known: HashSet<_> =
            self.built.echoes.iter().chain(&self.built.headers).map(|it| it.as_os_str()).collect();
        read.retain(|path| !known.contains(path.as_os_str()));
        read.extend(self.built.headers.iter().map(|path| path.to_path_buf()));
        read
    }

    /// Whether the headers' functions that survive in `object` would lie in another order.
    pub fn reorders(&self, object: &[u8]) -> bool {
        let Ok(object) = object::File::parse(object) else { return true };
        let symbols: HashSet<_> =
            object.symbols().filter_map(|symbol| symbol.name().ok()).collect();
        let [plain, ours] = self
            .built
            .orders
            .each_ref()
            .map(|order| order.iter().filter(|name| symbols.contains(name.as_str())));
        !plain.eq(ours)
    }
}
