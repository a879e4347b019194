//! How busy the cores were over time.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use super::jobs::{Job, Trace};
use crate::exec::Lanes;
use crate::tools::Activity;

/// A longer time without a job lies between two builds, and is left out. Times are in microseconds.
const PAUSE: u64 = 60_000_000;

pub const SLICES: usize = 240;

/// How many of the longest jobs are drawn.
const MOST_BARS: usize = 400;

#[derive(Serialize)]
pub struct Timeline {
    pub wall_us: u64,
    pub pauses: usize,
    /// The machine's; in a trace that lacks those, the most jobs that ran at once.
    pub cores: usize,
    pub idle_core_us: u64,
    /// From when half of the most jobs that ever ran at once were left, to the end.
    pub tail_us: u64,
    /// The file that took most of that time.
    pub tail_file: Option<String>,
    /// The highest sum of the peaks of jobs that ran at once.
    pub peak_memory: u64,
    /// For each of the equal slices of the wall time, the mean number of cores at each activity.
    pub busy_cores: Vec<BTreeMap<Activity, f64>>,
    #[serde(skip)]
    pub bars: Vec<Bar>,
}

/// One of the longest jobs. Those of one lane do not overlap.
pub struct Bar {
    pub title: String,
    pub activity: Activity,
    pub lane: usize,
    pub start: u64,
    pub took: u64,
}

/// A job, with its start on the timeline.
type Placed<'a> = (u64, &'a Job);

impl Timeline {
    pub fn new(trace: &Trace) -> Self {
        let (mut jobs, pauses) = without_pauses(&trace.jobs);
        let wall_us = jobs.iter().map(|(start, job)| start + job.took).max().unwrap_or(0).max(1);
        let machine = trace.jobs.iter().filter_map(|job| job.details.cores).max();
        jobs.retain(|(_, job)| job.cpu > 0 && job.took > 0);
        let running = levels(&jobs, |_| 1);
        let most = running.iter().map(|it| it.1).max().unwrap_or(1) as usize;
        let cores = machine.unwrap_or(most).clamp(1, 1 << 16);
        let half = (most.min(cores) / 2) as u64;
        let last_busy = running.windows(2).rfind(|pair| pair[0].1 > half && half > 0);
        let tail_start = last_busy.map_or(wall_us, |pair| pair[1].0);
        let mut in_tail = BTreeMap::<_, u64>::new();
        for (start, job) in jobs.iter().filter(|(start, job)| start + job.took > tail_start) {
            *in_tail.entry(job.file).or_default() += start + job.took - tail_start.max(*start);
        }
        let tail_file = in_tail.into_iter().max_by_key(|it| it.1);
        let memory = levels(&jobs, |job| job.details.peak_memory.min(1 << 42));
        let cpu = jobs.iter().map(|(_, job)| job.cpu).sum();
        Self {
            wall_us,
            pauses,
            cores,
            idle_core_us: wall_us.saturating_mul(cores as u64).saturating_sub(cpu),
            tail_us: wall_us - tail_start,
            tail_file: tail_file.map(|(file, _)| trace.files[file].clone()),
            peak_memory: memory.iter().map(|it| it.1).max().unwrap_or(0),
            busy_cores: busy_cores(&jobs, wall_us),
            bars: bars(jobs, trace),
        }
    }

    /// One character for every few slices, as high as their share of the cores.
    pub fn sparkline(&self) -> String {
        const BLOCKS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
        let block = |slices: &[BTreeMap<Activity, f64>]| {
            let busy = slices.iter().flat_map(BTreeMap::values).sum::<f64>() / slices.len() as f64;
            BLOCKS[((8.0 * busy / self.cores as f64).ceil() as usize).min(8)]
        };
        self.busy_cores.chunks(4).map(block).collect()
    }
}

/// In the order of their starts, and with the number of pauses.
fn without_pauses(jobs: &[Job]) -> (Vec<Placed<'_>>, usize) {
    let mut jobs = Vec::from_iter(jobs.iter().map(|job| (job.start, job)));
    jobs.sort_by_key(|&(start, _)| start);
    let (mut skipped, mut end, mut pauses) = (jobs[0].0, jobs[0].0, 0);
    for (start, job) in &mut jobs {
        if *start > end + PAUSE {
            (skipped, pauses) = (skipped + *start - end, pauses + 1);
        }
        end = end.max(*start + job.took);
        *start -= skipped;
    }
    (jobs, pauses)
}

/// Each time at which the running jobs change, with the sum of their weights from then on.
fn levels(jobs: &[Placed], weight: impl Fn(&Job) -> u64) -> Vec<(u64, u64)> {
    let edges = jobs.iter().flat_map(|&(start, job)| {
        [(start, weight(job) as i64), (start + job.took, -(weight(job) as i64))]
    });
    let mut edges = Vec::from_iter(edges);
    edges.sort();
    let mut level = 0_u64;
    let step = |(time, change)| {
        level = level.saturating_add_signed(change);
        (time, level)
    };
    edges.into_iter().map(step).collect()
}

fn busy_cores(jobs: &[Placed], wall: u64) -> Vec<BTreeMap<Activity, f64>> {
    let mut slices = vec![BTreeMap::<_, f64>::new(); SLICES];
    let place = |time: u64| time as f64 * SLICES as f64 / wall as f64;
    for &(start, job) in jobs {
        let (from, to) = (place(start), place(start + job.took));
        for (index, slice) in
            slices.iter_mut().enumerate().take(to.ceil() as usize).skip(from as usize)
        {
            let overlap = to.min(index as f64 + 1.0) - from.max(index as f64);
            for &(activity, cpu) in &job.activities {
                *slice.entry(activity).or_default() += overlap * cpu as f64 / job.took as f64;
            }
        }
    }
    for cores in slices.iter_mut().flat_map(BTreeMap::values_mut) {
        *cores = (*cores * 100.0).round() / 100.0;
    }
    slices
}

fn bars(mut jobs: Vec<Placed>, trace: &Trace) -> Vec<Bar> {
    jobs.sort_by_key(|(_, job)| Reverse(job.took));
    jobs.truncate(MOST_BARS);
    jobs.sort_by_key(|&(start, _)| start);
    let mut lanes = Lanes::default();
    let bar = |(start, job): Placed| {
        let lane = lanes.place(start, job.took);
        let activity =
            job.activities.iter().max_by_key(|it| it.1).map_or(Activity::Other, |it| it.0);
        Bar { title: trace.title(job), activity, lane, start, took: job.took }
    };
    jobs.into_iter().map(bar).collect()
}
