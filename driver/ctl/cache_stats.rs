//! `fatctl cache stats`: what the cache has done for its user, and why it has not done more.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};

use indicatif::HumanBytes;
use serde_json::{Map, json};

use crate::reason::{CAUSES, Cause};
use crate::speedup;
use crate::store::{Counter, Store};

/// The counters that have reasons, each with their key in JSON.
const EXPLAINED: [(Counter, &str); 2] =
    [(Counter::MISS, "miss_reasons"), (Counter::BYPASS, "bypass_reasons")];

struct Totals(BTreeMap<String, u64>);

impl Totals {
    fn of(&self, counter: Counter) -> u64 {
        self.0.get(counter.name).copied().unwrap_or(0)
    }

    /// The most frequent comes first.
    fn reasons(&self, counter: Counter) -> Vec<(u64, Cause, &'static str)> {
        let count = |&(cause, words)| Some((*self.0.get(&counter.name_for(cause))?, cause, words));
        let mut reasons: Vec<_> = CAUSES.iter().filter_map(count).collect();
        reasons.sort_by_key(|&(count, ..)| Reverse(count));
        reasons
    }

    /// The jobs that some cache had, and all jobs.
    fn hits_and_jobs(&self) -> (u64, u64) {
        let hits = self.of(Counter::HIT).saturating_add(self.of(Counter::SERVED));
        (hits, hits.saturating_add(self.of(Counter::MISS)).saturating_add(self.of(Counter::BYPASS)))
    }
}

pub fn print(store: &Store, as_json: bool) -> io::Result<()> {
    let (entries, totals) = (store.entries(), Totals(store.totals()));
    let size: u64 = entries.iter().map(|entry| entry.size).sum();
    let dir = store.root.parent().unwrap_or(&store.root).to_string_lossy();
    let speedups = speedup::all();
    let all = Counter::GENERAL.iter().chain(speedups.iter().flat_map(|speedup| speedup.counters()));
    let (hits, jobs) = totals.hits_and_jobs();
    let rate = (jobs > 0).then(|| hits as f64 / jobs as f64);
    let mut out = io::stdout().lock();
    if as_json {
        let mut report = json!({
            "folder": dir, "entries": entries.len(), "size": size, "limit": store.limit,
            "hit_rate": rate,
        });
        for &counter in all.chain(&[Counter::SAVED, Counter::LOST]) {
            report[counter.name] = totals.of(counter).into();
        }
        for (counter, key) in EXPLAINED {
            let reasons = totals.reasons(counter).into_iter();
            report[key] =
                Map::from_iter(reasons.map(|(n, cause, _)| (cause.name(), n.into()))).into();
        }
        return writeln!(out, "{report:#}");
    }
    match rate {
        Some(rate) => writeln!(out, "Hit rate: {:.0}% ({hits} of {jobs} jobs)", 100.0 * rate)?,
        None => writeln!(out, "Hit rate: no jobs so far")?,
    }
    let [saved, lost] = [Counter::SAVED, Counter::LOST].map(|it| totals.of(it) as f64 / 1e3);
    let (verb, net) = (if saved >= lost { "saved" } else { "lost" }, (saved - lost).abs());
    writeln!(out, "CPU time {verb}: {net:.1} s ({saved:.1} s spared, {lost:.1} s of extra work)")?;
    let (size, limit) = (HumanBytes(size), HumanBytes(store.limit));
    writeln!(out, "{dir}: {} entries, {size} of {limit}\n", entries.len())?;
    for &counter in all {
        writeln!(out, "{:>9}  {}", totals.of(counter), counter.label)?;
        for (count, _, words) in totals.reasons(counter) {
            writeln!(out, "{count:>13}  {words}")?;
        }
    }
    Ok(())
}
