//! Reads a trace of any release, as far as it goes.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde::de::{Deserializer, SeqAccess, Visitor};

use crate::exec::{Details, Event, Lookup};
use crate::formats::Contents;
use crate::reason::Cause;
use crate::tools::Activity;

/// No time in a trace counts for more, so that no sum overflows. It is over a day.
const LONGEST: u64 = 100_000_000_000;

pub struct Trace {
    pub jobs: Vec<Job>,
    /// The names that jobs give by their index, less the directory that all share.
    pub files: Vec<String>,
    pub is_cut_short: bool,
    /// Whether some job's CPU time is taken to be its wall time.
    pub lacks_cpu_times: bool,
}

/// Times are in microseconds.
pub struct Job {
    pub verb: String,
    pub file: usize,
    pub target: Option<String>,
    /// Is the same for all jobs of one command for one file and target.
    pub pass: usize,
    pub start: u64,
    pub took: u64,
    pub cpu: u64,
    pub activities: Vec<(Activity, u64)>,
    pub details: Details,
}

impl Trace {
    /// As under `FATCC_EXPLAIN`.
    pub fn title(&self, job: &Job) -> String {
        let target = job.target.as_ref().map(|target| format!(" for {target}"));
        format!("{} {}{}", job.verb, self.files[job.file], target.unwrap_or_default())
    }
}

pub fn read(path: &Path) -> Result<Trace> {
    let bytes = Contents::open(path).context("cannot read it")?;
    let mut reader = Reader::default();
    let outcome = serde_json::Deserializer::from_slice(&bytes).deserialize_seq(&mut reader);
    if reader.jobs.is_empty() {
        let cause = outcome.as_ref().err().map(|error| format!(" ({:.200})", error.to_string()));
        bail!(
            "it holds no job of fatcc's{}; build with FATCC_TRACE set to an absolute path, and \
             name that file. Those of -ftime-trace go with --time-trace",
            cause.unwrap_or_default().escape_debug()
        );
    }
    let Reader { jobs, files, lacks_cpu_times, .. } = reader;
    Ok(Trace { jobs, files: short_names(files), is_cut_short: outcome.is_err(), lacks_cpu_times })
}

#[derive(Default)]
struct Reader {
    jobs: Vec<Job>,
    files: HashMap<PathBuf, usize>,
    /// The latest process and its passes. Each writes all its events at once.
    process: (u32, HashMap<(usize, Option<String>), usize>),
    passes: usize,
    lacks_cpu_times: bool,
}

impl<'de> Visitor<'de> for &mut Reader {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list of events")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut events: A) -> Result<(), A::Error> {
        while let Some(event) = events.next_element()? {
            self.add(event);
        }
        Ok(())
    }
}

impl Reader {
    fn add(&mut self, Event { name, cat: verb, ts, dur, pid, args: mut details, .. }: Event) {
        let title = name.strip_prefix(&verb).unwrap_or(&name).trim_start();
        let is_target = |it: &str| it == "host" || it.starts_with("gfx") || it == "amdgcnspirv";
        let split = title.rsplit_once(" for ").filter(|(_, it)| is_target(it) && !it.contains('.'));
        let (file, target) = split.map_or((title, None), |(file, it)| (file, Some(it.to_owned())));
        let (path, next) = (Path::new(&details.directory).join(file), self.files.len());
        let file = *self.files.entry(path).or_insert(next);
        if self.process.0 != pid {
            self.process = (pid, HashMap::new());
        }
        let pass = *self.process.1.entry((file, target.clone())).or_insert_with(|| {
            self.passes += 1;
            self.passes - 1
        });

        let took = dur.min(LONGEST);
        self.lacks_cpu_times |= details.cpu_us.is_none();
        // Clang on its own is not timed.
        let cpu = details.cpu_us.filter(|_| verb != "clang").unwrap_or(took).min(LONGEST);
        if details.activities_us.is_none() {
            details.lookup = lookup_in(&details.why, &verb);
        }
        if let Some(reason) = details.why.strip_prefix("passed through to clang: ") {
            let text = format!("the command went to clang: {reason}");
            details.lookup = Some(Lookup::Bypass(Cause::UnlistedOption.because(text)));
        }
        let activities = match details.activities_us.take().filter(|it| !it.is_empty()) {
            _ if verb == "precompile" || verb == "canary" => [(Activity::Preparation, cpu)].into(),
            Some(activities) => activities,
            None => BTreeMap::from([(activity_of(&verb), cpu)]),
        };
        let activities = activities.into_iter().map(|(it, cpu)| (it, cpu.min(LONGEST))).collect();
        for time in details.saved_us.values_mut().chain([&mut details.lost_us]) {
            *time = LONGEST.min(*time);
        }
        (details.why, details.directory) = Default::default();
        let start = ts.min(u64::MAX / 2);
        self.jobs.push(Job { verb, file, target, pass, start, took, cpu, activities, details });
    }
}

/// For a release that recorded no activities.
fn activity_of(verb: &str) -> Activity {
    match verb {
        "compile" => Activity::WholePass,
        "generate" => Activity::Llvm,
        "device link" | "link" => Activity::Link,
        _ => Activity::Other,
    }
}

/// For a release that said only in words what the cache had.
fn lookup_in(why: &str, verb: &str) -> Option<Lookup> {
    let text_after = |start| why.split("; ").find_map(|note| note.strip_prefix(start));
    if verb == "generate" {
        return None;
    }
    if let Some(text) = text_after("not cached: ") {
        return Some(Lookup::Bypass(Cause::UnlistedOption.because(text)));
    }
    let Some(text) = text_after("missed: ") else { return text_after("hit").map(|_| Lookup::Hit) };
    let cause = match text {
        _ if text.starts_with('\'') => Cause::FileChanged,
        _ if text.contains("option") => Cause::OptionChanged,
        _ if text.contains("compiler") => Cause::CompilerChanged,
        _ if text.contains("evicted") => Cause::Evicted,
        _ => Cause::New,
    };
    Some(Lookup::Miss(cause.because(text)))
}

fn short_names(files: HashMap<PathBuf, usize>) -> Vec<String> {
    let mut files = Vec::from_iter(files);
    files.sort_by_key(|&(_, index)| index);
    let mut shared = files[0].0.ancestors().skip(1);
    let shared = shared.find(|dir| files.iter().all(|(path, _)| path.starts_with(dir)));
    let shared = shared.filter(|dir| dir.parent().is_some()).unwrap_or(Path::new(""));
    let short = |path: &Path| path.strip_prefix(shared).unwrap_or(path).display().to_string();
    files.iter().map(|(path, _)| short(path)).collect()
}
