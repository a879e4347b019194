//! Counts how often each prefix has led a compile, to tell when a preamble will pay for itself.

use std::time::Duration;

use crate::store::{Key, Store};

/// How many prefixes each pass remembers.
const REMEMBERED: usize = 1024;

/// How many compiles pass before a build that came to nothing is tried again.
const RETRY_AFTER: i32 = 16;

/// A build and its audit cost two plain passes, and the first preamble saves most of each.
/// A longer one saves less, and so must be wanted more often.
pub fn pay_for_a_build(uses: i32, has_shorter: bool) -> bool {
    uses >= if has_shorter { 4 } else { 1 }
}

/// Returns how often each of these prefixes was seen before, and counts it unless it `only_looks`.
pub fn add(
    store: &Store,
    key: Key,
    prefixes: impl Iterator<Item = Key>,
    only_looks: bool,
) -> Vec<i32> {
    update(store, key, prefixes, |count| count.saturating_add(i32::from(!only_looks)))
}

pub fn postpone(store: &Store, key: Key, prefix: Key) {
    update(store, key, [prefix].into_iter(), |_| -RETRY_AFTER);
}

fn update(
    store: &Store,
    key: Key,
    prefixes: impl Iterator<Item = Key>,
    change: impl Fn(i32) -> i32,
) -> Vec<i32> {
    let _lock = store.lock(key, Duration::from_millis(200));
    let mut known: Vec<(Key, i32)> = store.get(key).unwrap_or_default();
    let mut counts = Vec::new();
    for prefix in prefixes {
        let place = known.iter().position(|(other, _)| *other == prefix);
        let count = place.map_or(0, |at| known.remove(at).1);
        known.push((prefix, change(count)));
        counts.push(count);
    }
    store.put(key, &&known[known.len().saturating_sub(REMEMBERED)..]);
    counts
}
