//! A summary in words and tables, for the terminal and the page alike.

use std::cmp::Reverse;

use indicatif::HumanBytes;

use super::causes::CauseCost;
use super::costs::Cost;
use super::summary::Summary;
use crate::ctl::table::{Table, share};
use crate::ctl::terminal::{count, printable, shortened};

pub fn duration(microseconds: u64) -> String {
    match microseconds as f64 / 1e6 {
        seconds @ ..1.0 => format!("{:.0} ms", seconds * 1e3),
        seconds @ ..100.0 => format!("{seconds:.1} s"),
        seconds @ ..6000.0 => format!("{seconds:.0} s"),
        seconds => format!("{:.1} h", seconds / 3600.0),
    }
}

pub fn headlines(summary: &Summary) -> Vec<String> {
    let Summary { hits, misses, bypasses, timeline, .. } = summary;
    let (jobs, files) = (count(summary.jobs, "job"), count(summary.file_count, "file"));
    let (cpu, wall) = (duration(summary.cpu_us), duration(timeline.wall_us));
    let idle = share(timeline.idle_core_us, timeline.wall_us.saturating_mul(timeline.cores as u64));
    let (cores, tail) = (count(timeline.cores, "core"), duration(timeline.tail_us));
    let has_tail = timeline.tail_us > timeline.wall_us / 20;
    let lines = [
        Some(format!("{jobs} for {files} took {cpu} of CPU time in {wall}; {cores}, {idle} idle.")),
        timeline.tail_file.as_ref().filter(|_| has_tail).map(|file| {
            format!("For the last {tail} few jobs were left, chiefly {}.", printable(file))
        }),
        (hits + misses + bypasses > 0)
            .then(|| format!("Cache hits: {hits}; misses: {misses}; not cached: {bypasses}.")),
        (timeline.peak_memory > 0).then(|| {
            format!(
                "Jobs that ran at once took up to {} of memory.",
                HumanBytes(timeline.peak_memory)
            )
        }),
        summary.warm_would_save_us.map(|time| {
            format!("`fatctl warm -- COMMAND` would save about {} of CPU time.", duration(time))
        }),
        (timeline.pauses > 0).then(|| {
            format!("This leaves out {} of over a minute.", count(timeline.pauses, "pause"))
        }),
        summary.is_cut_short.then(|| "The trace is cut short; this is what it has.".into()),
        summary.lacks_cpu_times.then(|| "The trace lacks CPU times; wall times stand in.".into()),
    ];
    lines.into_iter().flatten().collect()
}

/// Each has at most `top` rows, unless its length is bounded anyway.
pub fn all(summary: &Summary, top: usize) -> Vec<Table> {
    let of_all = |time| [duration(time), share(time, summary.cpu_us)];
    let costs = |title: &str, what, costs: &[Cost]| {
        let row = |cost: &Cost| {
            let [time, share] = of_all(cost.cpu_us);
            [time, share, cost.count.to_string(), shortened(&cost.name)]
        };
        Table::new(title, (["CPU", "Share", "Passes", what], 3), costs.iter().take(top).map(row))
    };
    let mut activities = Vec::from_iter(&summary.activities_us);
    activities.sort_by_key(|&(_, time)| Reverse(time));
    let activities = activities.into_iter().map(|(activity, &time)| {
        let [time, share] = of_all(time);
        [time, share, activity.in_words().into()]
    });
    let files = summary.files.iter().take(top).map(|file| {
        let [time, share] = of_all(file.cpu_us);
        [time, share, file.name.clone()]
    });
    let memory = summary.memory.iter().take(top);
    let memory = memory.map(|peak| [HumanBytes(peak.bytes).to_string(), peak.job.clone()]);
    let time_traces = &summary.time_traces;
    vec![
        causes(&summary.causes[..summary.causes.len().min(top)]),
        Table::new("Where the time went", (["CPU", "Share", "Activity"], 2), activities),
        savings(summary),
        Table::new("Slowest files", (["CPU", "Share", "File"], 2), files),
        costs("Slowest targets", "Target", &summary.targets),
        costs("Slowest kernels, by their share of the code", "Kernel", &summary.kernels),
        costs("Costliest headers, with those that they include", "Header", &time_traces.headers),
        costs("Costliest templates, with those that they use", "Template", &time_traces.templates),
        costs("Slowest functions in code generation", "Function", &time_traces.functions),
        Table::new("Most memory", (["Peak", "Job"], 1), memory),
    ]
}

/// A remedy follows the first reason of its kind.
fn causes(causes: &[CauseCost]) -> Table {
    let mut rows = Vec::new();
    for (index, cost) in causes.iter().enumerate() {
        let kind = if cost.is_bypass { "not cached" } else { "missed" };
        let reason = format!("{kind}: {}", cost.reason);
        rows.push([duration(cost.cpu_us), cost.files.to_string(), reason]);
        if causes[..index].iter().all(|earlier| earlier.cause != cost.cause) {
            rows.push([String::new(), String::new(), format!("  → {}", cost.remedy)]);
        }
    }
    Table::new("Why jobs ran", (["CPU", "Files", "Reason and remedy"], 2), rows)
}

fn savings(summary: &Summary) -> Table {
    let mut saved = Vec::from_iter(summary.saved_us.iter().filter(|&(_, &time)| time > 0));
    saved.sort_by_key(|&(_, time)| Reverse(time));
    let saved = saved.into_iter().map(|(speedup, &time)| [duration(time), speedup.clone()]);
    let lost = (summary.lost_us > 0).then(|| {
        [format!("-{}", duration(summary.lost_us)), "work that clang would not have done".into()]
    });
    Table::new("What the speed-ups saved", (["CPU", "Speed-up"], 1), saved.chain(lost))
}
