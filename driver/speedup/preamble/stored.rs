//! What the cache holds of one pass's preamble.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::candidate::{Candidate, Pass, Source};
use super::sharing::Exposure;
use crate::cache::Cache;
use crate::deps::{Manifest, Name, Snapshot};
use crate::reason::{Cause, Reason};
use crate::store::Key;

/// What is stored under a preamble's key. A refusal lasts, like a build, while its files do.
#[derive(Serialize, Deserialize)]
pub struct PreambleEntry {
    pub manifest: Manifest,
    /// The precompiled header and the files that it refers to, all beside this entry.
    pub sidecars: Snapshot,
    pub built: Result<Built, Reason>,
    /// `None` unless it is for other targets too.
    pub exposure: Option<Exposure>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Built {
    /// Of its entry.
    pub key: Key,
    /// The options that load it.
    pub options: Vec<Name>,
    /// The headers in it, as a plain compile names them.
    pub headers: Vec<Name>,
    pub has_project_headers: bool,
    pub has_respelled_code: bool,
    /// The paths that a compile reports only when it has the preamble.
    pub pch_only_paths: Vec<Name>,
    /// `None` if it has had no audit of its own.
    pub orders: Option<Orders>,
    /// The CPU time that it spared the audit's compile.
    pub saving: Option<Duration>,
}

/// The headers' functions in a plain compile's order and in the preamble's, if those differ.
pub type Orders = [Vec<String>; 2];

/// What the cache can give one pass for a prefix.
pub enum Stored {
    Known(Result<Built, Reason>),
    /// A shared preamble, which serves if its headers turn out to use none of the pass's omitted
    /// macros. The answer belongs under this key.
    Unchecked(Built, Key),
    /// A shared one that does not fit, so the pass needs its own.
    Unfitting,
    /// None was built from the files as they are now, with the audit that the pass needs.
    Missing,
}

impl Stored {
    pub fn known(self) -> Option<Result<Built, Reason>> {
        match self {
            Self::Known(known) => Some(known),
            _ => None,
        }
    }
}

pub fn find(source: &Source, candidate: &Candidate, pass: &Pass) -> Stored {
    let cache = &*source.cache;
    let (own, shared) = (candidate.key(&pass.own), candidate.key(&pass.shared));
    if cache.is_condemned(own) || cache.is_condemned(shared) {
        let why = "FATCC_VERIFY found a result of it wrong";
        return Stored::Known(Err(Cause::Mismatch.because(why)));
    }
    if let Some(entry) = current(cache, own, pass) {
        return Stored::Known(entry.built);
    }
    let Some(entry) = current(cache, shared, pass) else { return Stored::Missing };
    if !entry.exposure.is_some_and(|exposure| pass.omitted.spares(&candidate.prefix, &exposure)) {
        return Stored::Unfitting;
    }
    match entry.built {
        Ok(built) if !pass.omitted.macros.is_empty() => {
            let key = macro_check_key(shared, &entry.manifest, pass);
            match cache.store.get(key) {
                Some(true) => Stored::Known(Ok(built)),
                Some(false) => Stored::Unfitting,
                None => Stored::Unchecked(built, key),
            }
        }
        built => Stored::Known(built),
    }
}

/// Has whether a shared preamble's headers, in one state, use none of the pass's omitted macros.
pub fn macro_check_key(preamble: Key, manifest: &Manifest, pass: &Pass) -> Key {
    let key = Key::of("unused macros").key(preamble).key(manifest.digest());
    key.bytes(&pass.omitted.poison()).finish()
}

fn current(cache: &Cache, key: Key, pass: &Pass) -> Option<PreambleEntry> {
    let mut entry: PreambleEntry = cache.store.get(key)?;
    if entry.manifest.check(&cache.tracker).ok()?
        | entry.sidecars.check(&cache.tracker.disk).ok()?
    {
        cache.store.put(key, &entry);
    }
    let lacks_audit = pass.is_witness && matches!(entry.built, Ok(Built { orders: None, .. }));
    (!lacks_audit).then_some(entry)
}

/// The preamble of the first of `passes`, if none of them refuses. `None` while one has yet to be
/// built and none has refused.
pub fn verdict(passes: Vec<Option<Result<Built, Reason>>>) -> Option<Result<Built, Reason>> {
    let count = passes.len();
    let mut built = match passes.into_iter().flatten().collect::<Result<Vec<_>, _>>() {
        Ok(built) if built.len() == count => built,
        Ok(_) => return None,
        Err(refusal) => return Some(Err(refusal)),
    };
    // A GPU with no audit of its own goes by the first GPU's.
    let orders = built.iter_mut().find_map(|built| built.orders.take());
    let saving = built.iter().find_map(|built| built.saving);
    Some(Ok(Built { orders, saving, ..built.swap_remove(0) }))
}
