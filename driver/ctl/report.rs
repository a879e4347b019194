//! `fatctl report`.

mod causes;
mod costs;
mod jobs;
mod page;
mod summary;
mod tables;
mod time_traces;
mod timeline;

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};

use self::summary::Summary;
use self::time_traces::TimeTraces;
use super::terminal::{printable, write_json};
use crate::atomic::{self, Symlink};

/// Show where a build's time went, from the file that FATCC_TRACE named
#[derive(clap::Args)]
pub struct Command {
    /// The trace of one build or of several
    trace: PathBuf,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    /// Also write a page that needs no other file
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Read files of -ftime-trace that the trace does not name: one, or all below a directory
    #[arg(long, value_name = "PATH")]
    time_trace: Vec<PathBuf>,
    /// The most rows of each list [default: 5, and 20 in JSON and on the page]
    #[arg(long, value_name = "N")]
    top: Option<usize>,
}

impl Command {
    pub fn run(self) -> Result<ExitCode> {
        let name = printable(&self.trace);
        let mut trace = jobs::read(&self.trace).with_context(|| name.clone())?;
        let top = self.top.unwrap_or(20);
        let time_traces = TimeTraces::read(&mut trace.jobs, &self.time_trace, top)?;
        let summary = Summary::new(&trace, time_traces, top);
        if let Some(path) = &self.html {
            ensure!(
                path.canonicalize().ok() != self.trace.canonicalize().ok(),
                "{name} is the trace; give --html another name"
            );
            let page = page::render(&summary, &name);
            atomic::write_with(path, Symlink::Follow, 0o666, |out| out.write_all(page.as_bytes()))
                .with_context(|| format!("cannot write {}", printable(path)))?;
        }
        let mut out = BufWriter::new(io::stdout().lock());
        if self.json {
            write_json(&mut out, &summary)?;
            writeln!(out)?;
        } else {
            for line in tables::headlines(&summary) {
                writeln!(out, "{line}")?;
            }
            writeln!(out, "Busy cores: {}", summary.timeline.sparkline())?;
            for table in tables::all(&summary, self.top.unwrap_or(5)) {
                table.print(&mut out)?;
            }
        }
        out.flush()?;
        Ok(ExitCode::SUCCESS)
    }
}
