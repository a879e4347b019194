//! Times that add up by name.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::hash::Hash;

use serde::Serialize;

#[derive(Serialize)]
pub struct Cost {
    pub name: String,
    pub cpu_us: u64,
    /// How many passes have added to it. For a file, the jobs that join its passes count as one more.
    pub count: usize,
}

#[derive(Default)]
pub struct Costs<K>(HashMap<K, (u64, usize)>);

impl<K: Hash + Ord> Costs<K> {
    pub fn add(&mut self, key: K, time: u64) {
        let (sum, count) = self.0.entry(key).or_default();
        (*sum, *count) = (sum.saturating_add(time), *count + 1);
    }

    /// The costliest first.
    pub fn top(self, top: usize, name: impl Fn(K) -> String) -> Vec<Cost> {
        let costs = self.0.into_iter().map(|(key, (time, count))| (Reverse(time), key, count));
        let mut costs = Vec::from_iter(costs.filter(|&(Reverse(time), ..)| time > 0));
        costs.sort();
        let cost = |(Reverse(cpu_us), key, count)| Cost { name: name(key), cpu_us, count };
        costs.into_iter().take(top).map(cost).collect()
    }
}
