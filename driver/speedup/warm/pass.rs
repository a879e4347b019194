//! A front end that is to run as a fork, and what comes of that.

use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::Duration;

use bstr::ByteSlice;

use crate::cache::Cache;
use crate::deps::Stamp;
use crate::formats::{self, depfile};
use crate::graph::{Artifact, Launcher, Outcome};
use crate::reason::{Cause, Reason};
use crate::speedup::rewrite::Site;
use crate::store::Key;
use crate::tools::{Cc1, Command, FileType};

pub struct Pass {
    pub cache: Arc<Cache>,
    pub command: Command,
    pub cc1: Cc1,
    /// Stands for this speed-up with the pass's clang.
    pub state: Key,
    pub source: PathBuf,
    pub text: Vec<u8>,
    /// The fat binary or its placeholder, if the pass embeds one.
    pub input: Vec<u8>,
    pub output: FileType,
    /// What the plain pass makes. It differs from `output` if other jobs go on from that.
    pub code: FileType,
    /// For people.
    pub target: String,
}

/// What a fork has made, with the traces of its script until those are repaired.
pub struct Made {
    pub status: i32,
    pub output: Vec<u8>,
    pub stderr: Vec<u8>,
    pub read: Vec<PathBuf>,
    pub cost: Duration,
}

/// The line of the baseline's pass, for which the job of `site` may only stand.
pub fn plain_line<'a>(site: &Site<'a>) -> Option<&'a Cc1> {
    let jobs = site.graph.jobs_of(site.job.unit).filter(|(_, job)| job.target == site.job.target);
    jobs.filter_map(|(_, job)| job.command()?.frontend()).next()
}

pub fn failure(error: impl ToString) -> Reason {
    Cause::Failure.because(error.to_string())
}

impl Pass {
    pub fn new(site: &Site, command: &Command, state: Key) -> Result<Self, Reason> {
        let other = || failure("it is another kind of job");
        let mut cc1 = command.frontend().ok_or_else(other)?.clone();
        cc1.watch_clock();
        let source = cc1.source().ok_or_else(other)?.to_owned();
        let output = command.output_types().into_iter().find(|&kind| kind != FileType::HeaderList);
        let input = match site.inputs {
            [] => Vec::new(),
            [input] => input.content.read().map_err(failure)?.to_vec(),
            _ => return Err(other()),
        };
        Ok(Self {
            cache: Arc::clone(site.cache),
            command: command.clone(),
            text: std::fs::read(&source).map_err(failure)?,
            output: output.ok_or_else(other)?,
            code: plain_line(site).and_then(Cc1::code_type).ok_or_else(other)?,
            target: site.job.target.as_ref().map_or("host".into(), ToString::to_string),
            cc1,
            state,
            source,
            input,
        })
    }

    /// Whether a back end reads the output, and writes it anew.
    pub fn stops_before_llvm(&self) -> bool {
        self.cc1.has("-disable-llvm-passes")
    }

    /// Clang takes such a one for the end of a line, so that counting newlines gives other numbers.
    pub fn has_lone_carriage_return(&self) -> bool {
        self.text.find_iter("\r").count() != self.text.find_iter("\r\n").count()
    }

    /// The padding moves each offset into the headers.
    pub fn require_no_offsets(&self, made: &Made) -> Result<(), Reason> {
        if made.status == 0
            && self.code != FileType::Object
            && formats::has_source_offsets(&made.output).map_err(failure)?
        {
            return Err(Cause::UnlistedCode.because("its bitcode has the place of some assembly"));
        }
        Ok(())
    }

    /// From what has been repaired.
    pub fn outcome(&self, made: Made, launcher: &dyn Launcher) -> Result<Outcome, Reason> {
        // Clang has taken the buffer for another file than the source.
        let source = Stamp::of(&self.source);
        if made.read.iter().filter(|path| Stamp::of(path) == source).count() > 1 {
            return Err(Cause::Diagnostic.because("the source includes itself"));
        }
        let list = depfile::header_list(made.read.iter().map(PathBuf::as_path));
        let mut outputs = Vec::new();
        for (kind, bytes, exists) in [
            (self.output, made.output, made.status == 0),
            (FileType::HeaderList, list, !made.read.is_empty()),
        ] {
            if exists {
                outputs.push(Artifact { kind, content: launcher.keep(bytes).map_err(failure)? });
            }
        }
        let status = ExitStatus::from_raw(made.status << 8);
        Ok(Outcome { status, stderr: made.stderr, cost: made.cost, ..Outcome::success(outputs) })
    }
}
