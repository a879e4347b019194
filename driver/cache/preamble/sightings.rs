//! Counts how often each prefix has led a compile, to tell when a preamble will pay for itself.

use std::time::Duration;

use crate::cache::key::Key;
use crate::cache::store::Store;

/// How many prefixes each pass remembers.
const REMEMBERED: usize = 1024;

/// How many compiles pass before a build that came to nothing is tried again.
const RETRY_AFTER: i32 = 16;

/// A build and its audit cost two plain passes, and the first preamble saves most of each.
/// A longer one saves less, and so must be wanted more often.
pub fn pay_for_a_build(sightings: i32, has_shorter: bool) -> bool {
    sightings >= if has_shorter { 4 } else { 1 }
}

/// Counts these prefixes, and returns how often each was seen before.
pub fn count(store: &Store, tally: Key, prefixes: impl Iterator<Item = Key>) -> Vec<i32> {
    update(store, tally, prefixes, |count| count.saturating_add(1))
}

pub fn postpone(store: &Store, tally: Key, prefix: Key) {
    update(store, tally, [prefix].into_iter(), |_| -RETRY_AFTER);
}

fn update(
    store: &Store,
    tally: Key,
    prefixes: impl Iterator<Item = Key>,
    change: fn(i32) -> i32,
) -> Vec<i32> {
    let _lock = store.lock(tally, Duration::from_millis(200));
    let mut known: Vec<(Key, i32)> = store.get(tally).unwrap_or_default();
    let mut counts = Vec::new();
    for prefix in prefixes {
        let count =
            known.iter().position(|(key, _)| *key == prefix).map_or(0, |at| known.remove(at).1);
        known.push((prefix, change(count)));
        counts.push(count);
    }
    store.put(tally, &&known[known.len().saturating_sub(REMEMBERED)..]);
    counts
}
