//! The results that this cache has for a job in other directories.

use bstr::BString;
use serde::{Deserialize, Serialize};

use super::key::Portable;
use super::manifest::PortableManifest;
use super::origin::Origin;
use crate::cache::action::Action;
use crate::cache::adapt::adapt;
use crate::cache::entry::{Entry, evicted};
use crate::cache::tiers::Cache;
use crate::deps::Manifest;
use crate::reason::{Cause, Reason};
use crate::store::Key;

/// How many results one text of a source has listed.
const MOST_NEIGHBOURS: usize = 16;

#[derive(Serialize, Deserialize)]
pub struct Neighbour {
    pub action: Key,
    pub result: Key,
    pub unit_id: BString,
    pub manifest: Manifest,
    pub origin: Origin,
}

pub fn add_neighbour(cache: &Cache, action: &Action, portable: &Portable, new: Neighbour) {
    let key = list_key(action, portable);
    let mut list: Vec<Neighbour> = cache.store.get(key).unwrap_or_default();
    list.retain(|other| other.result != new.result);
    list.insert(0, new);
    list.truncate(MOST_NEIGHBOURS);
    cache.store.put(key, &list);
}

/// One of their results, as this command would have stored it. Otherwise says what kept one from
/// serving that had the same files, if there was such.
pub fn find_neighbour(
    cache: &Cache,
    action: &Action,
    portable: &Portable,
    is_usable: &dyn Fn(&Entry) -> Result<(), Reason>,
) -> Result<Entry, Option<Reason>> {
    let cc1 = action.command.frontend().ok_or(None)?;
    let list: Vec<Neighbour> = cache.store.get(list_key(action, portable)).unwrap_or_default();
    let mut obstacle = None;
    for other in list.into_iter().filter(|other| other.action != action.key) {
        let take = || {
            other.origin.require_unmoved(&portable.roots)?;
            let manifest = PortableManifest::of(&other.manifest, &other.origin, &cache.store);
            let headers =
                manifest.ok_or_else(evicted)?.check(&portable.roots, &cache.tracker.disk)?;
            let mut entry: Entry = cache.store.get(other.result).ok_or_else(evicted)?;
            if !entry.side_outputs.is_empty() {
                return Err(Cause::OtherCommand.because("it writes more files than its output"));
            }
            is_usable(&entry)?;
            entry.relocate(cc1, &headers).ok_or_else(evicted)?;
            adapt(entry, cc1, &other.unit_id, &[])
        };
        match take() {
            Ok(entry) => return Ok(entry),
            Err(reason) => obstacle.get_or_insert(reason),
        };
    }
    Err(obstacle)
}

/// On one machine, all the tool's variables count.
fn list_key(action: &Action, portable: &Portable) -> Key {
    Key::of("neighbours").key(action.compiler).key(portable.key).finish()
}
