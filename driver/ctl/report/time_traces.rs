//! Adds up the files of clang's `-ftime-trace`, over all passes.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::costs::{Cost, Costs};
use super::jobs::Job;
use crate::ctl::progress;
use crate::ctl::terminal::printable;
use crate::demangle::{signature, template_of};
use crate::formats::Contents;
use crate::tools::Activity;

/// The events in which clang sums up each activity.
const TOTALS: [(&str, Activity); 3] = [
    ("Total Frontend", Activity::FrontEnd),
    ("Total Optimizer", Activity::Optimiser),
    ("Total CodeGenPasses", Activity::CodeGeneration),
];

/// A header's or a template's time includes that of the others which it uses.
#[derive(Serialize)]
pub struct TimeTraces {
    pub files: usize,
    pub headers: Vec<Cost>,
    pub templates: Vec<Cost>,
    /// By their time in code generation.
    pub functions: Vec<Cost>,
}

#[derive(Deserialize)]
struct File<'a> {
    #[serde(rename = "traceEvents", borrow)]
    events: Vec<Event<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Event<'a> {
    #[serde(borrow)]
    name: Cow<'a, str>,
    ph: char,
    ts: u64,
    dur: u64,
    #[serde(borrow)]
    args: Arguments<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Arguments<'a> {
    #[serde(borrow)]
    detail: Cow<'a, str>,
}

#[derive(Default)]
struct Sums {
    files: usize,
    headers: Costs<String>,
    templates: Costs<String>,
    functions: Costs<String>,
}

impl TimeTraces {
    /// Reads those that `jobs` name and those in `places`. It also divides the time of each such job.
    pub fn read(jobs: &mut [Job], places: &[PathBuf], top: usize) -> Result<Self> {
        // The file holds the last job's events.
        let mut paths = BTreeMap::new();
        for job in jobs {
            let path = job.details.time_trace.as_ref().map(|it| Path::new(it).canonicalize());
            paths.extend(path.and_then(Result::ok).map(|path| (path, Some(job))));
        }
        for place in places {
            let found = files_in(place).with_context(|| printable(place))?;
            found.into_iter().for_each(|path| _ = paths.entry(path).or_default());
        }
        let (mut sums, bar) = (Sums::default(), progress::bar(paths.len() as u64, "Reading"));
        for (path, job) in bar.wrap_iter(paths.into_iter()) {
            match (sums.add(&path), job) {
                (Ok(totals), Some(job)) => divide(job, &totals),
                (Ok(_), None) => {}
                (Err(error), _) => {
                    let (path, error) = (printable(path), printable(error.to_string()));
                    bar.suspend(|| {
                        anstream::eprintln!("fatctl: warning: left out {path}: {error}")
                    });
                }
            }
        }
        Ok(Self {
            files: sums.files,
            headers: sums.headers.top(top, |name| name),
            templates: sums.templates.top(top, |name| name),
            functions: sums.functions.top(top, |symbol| signature(&symbol)),
        })
    }
}

fn files_in(place: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in WalkDir::new(place.canonicalize()?) {
        let path = entry?.into_path();
        let is_json = path.extension().is_some_and(|it| it == "json") && path.is_file();
        if is_json && Contents::open(&path).is_ok_and(|it| it.starts_with(b"{\"traceEvents\"")) {
            paths.push(path);
        }
    }
    ensure!(!paths.is_empty(), "it has no file of -ftime-trace; build with that option");
    Ok(paths)
}

impl Sums {
    /// Returns the file's time for each activity.
    fn add(&mut self, path: &Path) -> Result<Vec<(Activity, u64)>> {
        let bytes = Contents::open(path)?;
        let mut events = serde_json::from_slice::<File>(&bytes)?.events;
        // From clang 19 on, a header's end is an event of its own, right after its start.
        for index in 1..events.len() {
            if events[index].ph == 'e' {
                events[index - 1].dur = events[index].ts.saturating_sub(events[index - 1].ts);
            }
        }
        events.retain(|event| event.ph != 'e');
        events.sort_by_key(|event| (event.ts, std::cmp::Reverse(event.dur)));
        let named = |names: &'static [&str]| events.iter().filter(|it| names.contains(&&*it.name));
        let as_written = |detail: &str| detail.to_owned();
        let as_template = |detail: &str| template_of(detail).unwrap_or(detail.into());
        let instantiations = named(&["InstantiateClass", "InstantiateFunction"]);
        add_outermost(&mut self.headers, named(&["Source"]), as_written);
        add_outermost(&mut self.templates, instantiations, as_template);
        add_outermost(&mut self.functions, named(&["OptFunction"]), as_written);
        self.files += 1;
        let total = |&(name, activity): &(&str, _)| {
            events.iter().find(|event| event.name == name).map(|event| (activity, event.dur))
        };
        Ok(TOTALS.iter().filter_map(total).collect())
    }
}

/// An event within another of the same name does not count again.
fn add_outermost<'e>(
    costs: &mut Costs<String>,
    events: impl Iterator<Item = &'e Event<'e>>,
    name: impl Fn(&str) -> String,
) {
    let mut ends_and_sums = HashMap::<_, (u64, u64)>::new();
    for event in events {
        let (end, sum) = ends_and_sums.entry(name(&event.args.detail)).or_default();
        if event.ts >= *end {
            (*end, *sum) = (event.ts.saturating_add(event.dur), sum.saturating_add(event.dur));
        }
    }
    ends_and_sums.into_iter().for_each(|(name, (_, sum))| costs.add(name, sum));
}

fn divide(job: &mut Job, totals: &[(Activity, u64)]) {
    let sum: f64 = totals.iter().map(|it| it.1 as f64).sum();
    if let ([(Activity::WholePass, cpu)], true) = (&job.activities[..], sum > 0.0) {
        let part =
            |&(activity, time): &(_, u64)| (activity, (*cpu as f64 * time as f64 / sum) as u64);
        job.activities = totals.iter().map(part).collect();
    }
}
