//! All that a report says. This is also the JSON.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use super::causes::{self, CauseCost};
use super::costs::{Cost, Costs};
use super::jobs::{Job, Trace};
use super::time_traces::TimeTraces;
use super::timeline::Timeline;
use crate::demangle::signature;
use crate::exec::Lookup;
use crate::tools::Activity;

#[derive(Serialize)]
pub struct Summary {
    pub jobs: usize,
    pub file_count: usize,
    pub is_cut_short: bool,
    pub lacks_cpu_times: bool,
    pub cpu_us: u64,
    pub hits: usize,
    pub misses: usize,
    pub bypasses: usize,
    pub activities_us: BTreeMap<Activity, u64>,
    pub files: Vec<Cost>,
    pub targets: Vec<Cost>,
    /// Each has the share of its passes' time in LLVM that it has of their code.
    pub kernels: Vec<Cost>,
    pub memory: Vec<Peak>,
    pub saved_us: BTreeMap<String, u64>,
    pub lost_us: u64,
    pub causes: Vec<CauseCost>,
    pub warm_would_save_us: Option<u64>,
    pub timeline: Timeline,
    pub time_traces: TimeTraces,
}

#[derive(Serialize)]
pub struct Peak {
    pub job: String,
    pub bytes: u64,
}

impl Summary {
    pub fn new(trace: &Trace, time_traces: TimeTraces, top: usize) -> Self {
        let jobs = &trace.jobs;
        let mut passes = BTreeMap::<_, Vec<&Job>>::new();
        let (mut activities_us, mut saved_us) = (BTreeMap::new(), BTreeMap::new());
        for job in jobs {
            passes.entry(job.pass).or_default().push(job);
            for &(activity, time) in job.activities.iter().filter(|it| it.1 > 0) {
                *activities_us.entry(activity).or_default() += time;
            }
            for (speedup, time) in &job.details.saved_us {
                *saved_us.entry(speedup.clone()).or_default() += time;
            }
        }
        let passes = Vec::from_iter(passes.into_values());
        let [mut files, mut targets, mut kernels]: [Costs<&str>; 3] = Default::default();
        for pass in &passes {
            let cpu = pass.iter().map(|job| job.cpu).sum();
            files.add(&trace.files[pass[0].file], cpu);
            if let Some(target) = &pass[0].target {
                targets.add(target, cpu);
            }
            let activities = pass.iter().flat_map(|job| &job.activities);
            let for_code =
                activities.filter(|it| !matches!(it.0, Activity::FrontEnd | Activity::Preparation));
            let for_code = for_code.map(|it| it.1).sum::<u64>() as f32;
            for (symbol, share) in pass.iter().flat_map(|job| &job.details.kernels) {
                kernels.add(symbol, (share.clamp(0.0, 1.0) * for_code) as u64);
            }
        }
        let lookups = || jobs.iter().filter_map(|job| job.details.lookup.as_ref());
        Self {
            jobs: jobs.len(),
            file_count: trace.files.len(),
            is_cut_short: trace.is_cut_short,
            lacks_cpu_times: trace.lacks_cpu_times,
            cpu_us: jobs.iter().map(|job| job.cpu).sum(),
            hits: lookups().filter(|it| matches!(it, Lookup::Hit)).count(),
            misses: lookups().filter(|it| matches!(it, Lookup::Miss(_))).count(),
            bypasses: lookups().filter(|it| matches!(it, Lookup::Bypass(_))).count(),
            activities_us,
            files: files.top(top, String::from),
            targets: targets.top(usize::MAX, String::from),
            kernels: kernels.top(top, signature),
            memory: peaks(trace, top),
            saved_us,
            lost_us: jobs.iter().map(|job| job.details.lost_us).sum(),
            causes: causes::by_cost(&passes, top),
            warm_would_save_us: causes::warm_saving(&passes, &trace.files),
            timeline: Timeline::new(trace),
            time_traces,
        }
    }
}

fn peaks(trace: &Trace, top: usize) -> Vec<Peak> {
    let mut jobs = Vec::from_iter(trace.jobs.iter().filter(|job| job.details.peak_memory > 0));
    jobs.sort_by_key(|job| Reverse(job.details.peak_memory));
    let peak = |job: &Job| Peak { job: trace.title(job), bytes: job.details.peak_memory };
    jobs.into_iter().take(top).map(peak).collect()
}
