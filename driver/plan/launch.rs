//! What it means to run a [`Command`]. `run` does it, and the strategies in between ask for it.

use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::Command;
use crate::formats::Contents;

/// The content of one of the plan's files. Small ones never touch the disk on a cache hit.
#[derive(Clone, Debug)]
pub enum Artifact {
    Memory(Arc<[u8]>),
    Disk(PathBuf),
    /// An option told the tool to write nothing. It reads as empty, and is never stored or published.
    Unwritten,
}

impl Artifact {
    pub fn read(&self) -> Result<Contents<'_>> {
        match self {
            Self::Memory(bytes) => Ok(Contents::Borrowed(bytes)),
            Self::Unwritten => Ok(Contents::Borrowed(b"")),
            Self::Disk(path) => {
                Contents::open(path).with_context(|| format!("cannot read '{}'", path.display()))
            }
        }
    }
}

#[derive(Clone, Debug)]
pub struct Outcome {
    pub status: ExitStatus,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    /// One for each [`Word::Output`](super::Word::Output), after a success.
    pub outputs: Vec<Artifact>,
}

impl Outcome {
    pub fn success(outputs: Vec<Artifact>) -> Self {
        Self { status: ExitStatus::from_raw(0), stdout: Vec::new(), stderr: Vec::new(), outputs }
    }

    /// Whether the command succeeded and printed nothing.
    pub fn is_clean(&self) -> bool {
        self.status.success() && self.stdout.is_empty() && self.stderr.is_empty()
    }
}

/// Runs commands on behalf of one job.
pub trait Launcher: Sync {
    /// An error means that the tool could not be run; a tool's own failure is an outcome.
    fn launch(&self, command: &Command, inputs: &[Artifact]) -> Result<Outcome>;

    /// Waits for a core, as a launch does. The job keeps it to its end, or until it yields it.
    fn claim_core(&self);

    /// Lets another job have the core, ahead of a wait for something else.
    fn yield_core(&self);

    /// Holds `bytes` for the rest of the plan.
    fn keep(&self, bytes: Vec<u8>) -> Result<Artifact>;

    /// Puts a file in place whole.
    fn publish(&self, path: &Path, bytes: &[u8]) -> Result<()>;

    /// Adds to the job's line under `FATCC_EXPLAIN`.
    fn explain(&self, what: &str);
}
