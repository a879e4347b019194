//! Tells when a preamble will pay for itself, from the compiles so far and the sources to come.
//!
//! A build and its audit cost what three uses save, and all of that is lost if the audit fails. So
//! a small project builds none from cold.

use std::path::PathBuf;
use std::time::Duration;

use super::candidate::{Candidate, Source};
use crate::store::{Key, Store};

/// How many counts each pass remembers.
const REMEMBERED: usize = 2048;

/// How many compiles pass before a build that came to nothing is tried again.
const RETRY_AFTER: i32 = 16;

/// The fewest uses that repay a build well.
const REPAYING_USES: usize = 4;

/// A heavy source's GPUs keep to LLVM's stored work, so only its host would use a new preamble. That
/// takes about so many compiles to repay the build, and is not risked before there have been as many.
pub const HEAVY_SOURCES_WAIT: i32 = 8;

/// How many of a directory's sources are read to foresee a prefix's uses.
const MOST_NEIGHBOURS: usize = 32;

/// How often a prefix has led a compile. A preamble is paid for only by those that it could serve.
#[derive(Clone, Copy)]
pub struct Seen {
    pub in_any_target: i32,
    pub in_this_target: i32,
}

/// What the earlier compiles have shown.
pub struct Sightings {
    /// For each candidate.
    pub counts: Vec<Seen>,
    /// How many were of this very source and command, as in a round of edits.
    pub of_itself: i32,
}

/// Also counts this compile, unless it `only_looks`.
pub fn sightings(source: &Source, candidates: &[Candidate], only_looks: bool) -> Sightings {
    let itself = Key::of("source").key(source.passes[0].own.family);
    let itself = itself.text(source.cache.cwd.join(&source.path)).finish();
    let keys =
        candidates.iter().flat_map(|candidate| counted_as(source, candidate)).chain([itself]);
    let mut counts = update(&source.cache.store, source.usage, keys, |count| {
        count.saturating_add(i32::from(!only_looks))
    });
    let of_itself = counts.pop().unwrap_or(0);
    let seen = |pair: &[i32]| Seen { in_any_target: pair[0], in_this_target: pair[1] };
    Sightings { counts: counts.chunks_exact(2).map(seen).collect(), of_itself }
}

/// The names of a candidate's counts, in the order of `Seen`.
fn counted_as(source: &Source, candidate: &Candidate) -> [Key; 2] {
    [candidate.text, candidate.key(&source.passes[0].own)]
}

/// Whether to build a prefix that was `seen` so often. One that extends a stored preamble saves
/// less, and so must be wanted more.
pub fn repays_a_build(seen: i32, has_shorter: bool, more_will_come: impl FnOnce() -> bool) -> bool {
    let (if_more_come, in_any_case) = if has_shorter { (4, 12) } else { (1, 4) };
    seen >= in_any_case || seen >= if_more_come && more_will_come()
}

/// The prefixes of the sources in one directory.
pub struct Neighbours(Vec<Key>);

impl Neighbours {
    /// Those with the same extension as `source`, itself included.
    pub fn of(source: &Source) -> Self {
        let entries = source.path.with_file_name(".").read_dir().into_iter().flatten().flatten();
        let paths = entries.map(|entry| source.path.with_file_name(entry.file_name()));
        let is_alike =
            |path: &PathBuf| path.extension() == source.path.extension() && path.is_file();
        let paths = paths.filter(is_alike).take(MOST_NEIGHBOURS);
        let candidates = paths.flat_map(|path| source.candidates_of(&path));
        Self(candidates.map(|candidate| candidate.text).collect())
    }

    /// Whether enough of them start with `prefix`, beyond those that were `seen`.
    pub fn will_repay(&self, prefix: Key, seen: i32) -> bool {
        let count = self.0.iter().filter(|other| **other == prefix).count();
        count >= REPAYING_USES + seen.unsigned_abs() as usize
    }
}

pub fn postpone<'a>(source: &Source, candidates: impl Iterator<Item = &'a Candidate>) {
    let keys = candidates.flat_map(|candidate| counted_as(source, candidate));
    update(&source.cache.store, source.usage, keys, |_| -RETRY_AFTER);
}

/// The same, but a target that wants one often enough itself may still build it.
pub fn postpone_sharing<'a>(source: &Source, candidates: impl Iterator<Item = &'a Candidate>) {
    let keys = candidates.map(|candidate| candidate.text);
    update(&source.cache.store, source.usage, keys, |_| -RETRY_AFTER);
}

/// Returns the counts as they were.
fn update(
    store: &Store,
    key: Key,
    counted: impl Iterator<Item = Key>,
    change: impl Fn(i32) -> i32,
) -> Vec<i32> {
    let _lock = store.lock(key, Duration::from_millis(200));
    let mut known: Vec<(Key, i32)> = store.get(key).unwrap_or_default();
    let mut counts = Vec::new();
    for item in counted {
        let place = known.iter().position(|(other, _)| *other == item);
        let count = place.map_or(0, |at| known.remove(at).1);
        known.push((item, change(count)));
        counts.push(count);
    }
    store.put(key, &&known[known.len().saturating_sub(REMEMBERED)..]);
    counts
}
