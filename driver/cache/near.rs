//! Near hits: after a miss, finds a result that can be made into the right one.

use super::action::Action;
use super::adapt::adapt;
use super::entry::{Entry, evicted};
use super::novelty;
use super::portable::{Portable, find_neighbour};
use super::record::Record;
use super::tiers::Cache;
use crate::deps::rewordings;
use crate::reason::{Cause, Reason};

/// The adapted result, with words for how it was near. Otherwise the best reason for the `miss`.
/// `typed` has the user's options.
pub fn find(
    (cache, action, record): (&Cache, &Action, &Record),
    is_usable: &dyn Fn(&Entry) -> Result<(), Reason>,
    mut miss: Reason,
    typed: &[String],
) -> Result<(Entry, &'static str), Reason> {
    let Some(cc1) = action.command.frontend() else { return Err(miss) };
    let history = &record.history;
    if record.variants.is_empty() {
        miss = novelty::what_is_new(cache, action, cc1, typed);
        if miss.cause == Cause::Evicted && (history.has_failed || history.veto.is_some()) {
            miss = Cause::New.because("its last run left no result");
        }
    }
    if history.was_wrong() {
        return Err(miss);
    }
    let mut obstacle = None;
    for variant in &record.variants {
        let Some(reworded) = rewordings(&variant.manifest, &cache.tracker) else { continue };
        let how = if reworded.is_empty() {
            "with another unit id"
        } else {
            "since only comments changed"
        };
        let entry = cache.store.get(variant.result_key(action)).ok_or_else(evicted);
        let entry = entry.and_then(|entry| is_usable(&entry).map(|()| entry));
        match entry.and_then(|entry| adapt(entry, cc1, &variant.unit_id, &reworded)) {
            Ok(entry) => return Ok((entry, how)),
            Err(reason) => obstacle.get_or_insert(reason),
        };
    }
    let portable = Portable::new(cache, action).ok_or_else(|| miss.clone())?;
    match find_neighbour(cache, action, &portable, is_usable) {
        Ok(entry) => Ok((entry, "from another directory")),
        Err(elsewhere) => {
            let elsewhere = elsewhere.filter(|_| miss.cause == Cause::New);
            Err(obstacle.or(elsewhere).unwrap_or(miss))
        }
    }
}
