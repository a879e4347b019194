//! `FATCC_TRACE`: the jobs of many processes in one file, in Chrome's trace format.

use std::cmp::Reverse;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use bstr::ByteSlice;

use super::event::{Details, Event};
use super::lanes::Lanes;
use super::log::Row;
use crate::formats;
use crate::graph::Content;

/// Each process writes over this and adds it again, so the file is valid JSON between them.
const END: &[u8] = b"\n]\n";

/// Symbols are long, so a job names only a few.
const MOST_KERNELS: usize = 5;

pub struct Trace {
    path: PathBuf,
    events: Vec<String>,
    lanes: Lanes,
    cores: Option<usize>,
    directory: String,
}

impl Trace {
    pub fn new(path: PathBuf) -> Self {
        let cores = std::thread::available_parallelism().ok().map(usize::from);
        let directory = std::env::current_dir().unwrap_or_default().to_string_lossy().into();
        Self { path, events: Vec::new(), lanes: Lanes::default(), cores, directory }
    }

    /// `code` is the code object that the job has linked.
    pub fn add(&mut self, name: &str, why: &str, job: &Row, code: Option<Content>) {
        let start = job.start.unwrap_or(UNIX_EPOCH).duration_since(UNIX_EPOCH).unwrap_or_default();
        let micros = |time: &Duration| time.as_micros() as u64;
        let args = Details {
            why: why.into(),
            causes: job.causes.clone(),
            peak_memory: job.peak,
            cpu_us: Some(micros(&job.cpu())),
            activities_us: Some(
                job.activities.iter().map(|(&it, time)| (it, micros(time))).collect(),
            ),
            cores: self.cores,
            directory: self.directory.clone(),
            lookup: job.lookup.clone(),
            saved_us: job.saved.iter().map(|(&name, time)| (name.into(), micros(time))).collect(),
            lost_us: micros(&job.lost),
            kernels: code.and_then(|code| largest_kernels(&code.read().ok()?)).unwrap_or_default(),
            time_trace: job.time_trace.as_ref().map(|path| path.to_string_lossy().into()),
        };
        let (name, cat, pid) = (name.into(), job.verb.into(), std::process::id());
        let (ts, dur) = (micros(&start), micros(&job.took));
        let event =
            Event { name, cat, ph: 'X', ts, dur, pid, tid: self.lanes.place(ts, dur), args };
        self.events.extend(serde_json::to_string(&event));
    }

    pub fn append(self) -> Result<()> {
        self.write().with_context(|| format!("cannot add to the trace '{}'", self.path.display()))
    }

    fn write(&self) -> Result<()> {
        if self.events.is_empty() {
            return Ok(());
        }
        let file =
            File::options().read(true).write(true).create(true).truncate(false).open(&self.path)?;
        file.lock()?;
        let size = file.metadata()?.len();
        let (at, mut end) = (size.saturating_sub(END.len() as u64), [0; END.len()]);
        let is_trace = size == 0 || (file.read_exact_at(&mut end, at).is_ok() && end == END);
        ensure!(is_trace, "it holds something else; remove it, or give FATCC_TRACE another name");
        let text = format!("{}\n{}", if size == 0 { "[" } else { "," }, self.events.join(",\n"));
        Ok(file.write_all_at(&[text.as_bytes(), END].concat(), at)?)
    }
}

/// Each with its share of all kernels' bytes.
fn largest_kernels(code_object: &[u8]) -> Option<Vec<(String, f32)>> {
    let mut kernels = formats::kernel_bodies(code_object).ok()?;
    let all = kernels.iter().map(|kernel| kernel.code.len()).sum::<usize>().max(1) as f32;
    kernels.sort_by_key(|kernel| Reverse(kernel.code.len()));
    let largest = kernels.iter().take(MOST_KERNELS);
    Some(largest.map(|it| (it.symbol.to_str_lossy().into(), it.code.len() as f32 / all)).collect())
}
