//! What the cache holds of one pass's preamble.

use serde::{Deserialize, Serialize};

use super::candidate::{Candidate, Pass};
use crate::cache::Cache;
use crate::deps::{Manifest, Name, Snapshot};
use crate::reason::{Cause, Reason};

/// What is stored under a preamble's key. A refusal lasts, like a build, while its files do.
#[derive(Serialize, Deserialize)]
pub struct PreambleEntry {
    pub manifest: Manifest,
    /// The precompiled header and the files that it refers to, all beside this entry.
    pub sidecars: Snapshot,
    pub built: Result<Built, Reason>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Built {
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
}

/// The headers' functions in a plain compile's order and in the preamble's, if those differ.
pub type Orders = [Vec<String>; 2];

/// `None` if it has not been built from the files as they are now, or lacks a needed audit.
pub fn find(cache: &Cache, candidate: &Candidate, pass: &Pass) -> Option<Result<Built, Reason>> {
    let key = candidate.key(pass);
    if cache.is_condemned(key) {
        return Some(Err(Cause::Mismatch.because("FATCC_VERIFY found a result of it wrong")));
    }
    let mut entry: PreambleEntry = cache.store.get(key)?;
    if entry.manifest.check(&cache.tracker).ok()?
        | entry.sidecars.check(&cache.tracker.disk).ok()?
    {
        cache.store.put(key, &entry);
    }
    match entry.built {
        Ok(Built { orders: None, .. }) if pass.is_witness => None,
        built => Some(built),
    }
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
    Some(Ok(Built { orders, ..built.swap_remove(0) }))
}
