//! `FATCC_TRACE`: the jobs of many processes in one file, in Chrome's trace format.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::time::UNIX_EPOCH;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::log::Row;

/// Each process writes over this and adds it again, so the file is valid JSON between them.
const END: &[u8] = b"\n]\n";

pub struct Trace {
    path: PathBuf,
    events: Vec<String>,
    /// When each lane's latest job ends. Jobs that overlap need lanes of their own.
    lanes: Vec<u128>,
}

impl Trace {
    pub fn new(path: PathBuf) -> Self {
        Self { path, events: Vec::new(), lanes: Vec::new() }
    }

    pub fn add(&mut self, name: &str, why: &str, job: &Row) {
        let start = job
            .start
            .unwrap_or(UNIX_EPOCH)
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default()
            .as_micros();
        let lane = self.lanes.iter().position(|&end| end <= start).unwrap_or(self.lanes.len());
        self.lanes.resize(self.lanes.len().max(lane + 1), 0);
        self.lanes[lane] = start + job.took.as_micros();
        let event = json!({
            "name": name, "cat": job.verb, "ph": "X", "ts": start as u64,
            "dur": job.took.as_micros() as u64, "pid": std::process::id(), "tid": lane,
            "args": {"why": why, "causes": job.causes, "peak_memory": job.peak, "cpu_us": job.cpu.as_micros() as u64},
        });
        self.events.push(event.to_string());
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
