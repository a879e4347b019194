//! Why work was done that the cache might have spared, and what would help.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use serde::Serialize;

use super::jobs::Job;
use crate::exec::Lookup;
use crate::reason::Cause;
use crate::speedup::WARM;
use crate::tools::Activity;

/// What a light source's front end still takes as a fork, in microseconds.
const FORK_COST: u64 = 200_000;

/// A smaller saving is not worth a word.
const LEAST_SAVING: u64 = 2_000_000;

#[derive(Serialize)]
pub struct CauseCost {
    pub cause: Cause,
    /// Whether the jobs could not be cached at all.
    pub is_bypass: bool,
    pub reason: String,
    pub remedy: &'static str,
    pub cpu_us: u64,
    pub files: usize,
}

/// A whole pass is charged to the first of its jobs that had to run.
pub fn by_cost(passes: &[Vec<&Job>], top: usize) -> Vec<CauseCost> {
    let mut costs = BTreeMap::<_, (Cause, u64, HashSet<usize>)>::new();
    for pass in passes {
        let first = pass.iter().find_map(|job| match job.details.lookup.as_ref()? {
            Lookup::Hit => None,
            Lookup::Miss(reason) => Some((reason, false)),
            Lookup::Bypass(reason) => Some((reason, true)),
        });
        let Some((reason, is_bypass)) = first else { continue };
        let entry = costs.entry((reason.to_string(), is_bypass));
        let (_, cpu, files) = entry.or_insert((reason.cause, 0, HashSet::new()));
        *cpu += pass.iter().map(|job| job.cpu).sum::<u64>();
        files.insert(pass[0].file);
    }
    let costs = costs.into_iter().map(|((reason, is_bypass), (cause, cpu_us, files))| CauseCost {
        cause,
        is_bypass,
        reason,
        remedy: cause.remedy(),
        cpu_us,
        files: files.len(),
    });
    let mut costs = Vec::from_iter(costs);
    costs.sort_by_key(|cost| Reverse(cost.cpu_us));
    costs.truncate(top);
    costs
}

/// The sources of one directory mostly start alike, so the cheapest of their front ends does little
/// but read the headers that all read. All but one would be spared that.
pub fn warm_saving(passes: &[Vec<&Job>], files: &[String]) -> Option<u64> {
    let mut groups = BTreeMap::<_, Vec<u64>>::new();
    for pass in passes.iter().filter(|pass| pass[0].target.is_some()) {
        if pass.iter().any(|job| job.details.saved_us.contains_key(WARM)) {
            return None;
        }
        let has_missed = |job: &&Job| {
            job.verb == "compile" && matches!(job.details.lookup, Some(Lookup::Miss(_)))
        };
        if pass.iter().any(has_missed) {
            let activities = pass.iter().flat_map(|job| &job.activities);
            let reading =
                activities.filter(|it| matches!(it.0, Activity::FrontEnd | Activity::WholePass));
            let group = (Path::new(&files[pass[0].file]).parent(), &pass[0].target);
            groups.entry(group).or_default().extend(reading.map(|it| it.1).max());
        }
    }
    let saving = |times: Vec<u64>| {
        Some(times.iter().min()?.saturating_sub(FORK_COST) * (times.len() as u64 - 1))
    };
    Some(groups.into_values().filter_map(saving).sum()).filter(|&saving| saving >= LEAST_SAVING)
}
