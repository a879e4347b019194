//! What a job gives when it has run.

use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::formats::{Contents, depfile};
use crate::tools::FileType;

/// A file's bytes. Small ones never touch the disk on a cache hit.
#[derive(Clone, Debug)]
pub enum Content {
    Memory(Arc<[u8]>),
    Disk(PathBuf),
    /// An option told the tool to write nothing. It reads as empty, and is never stored or published.
    Unwritten,
}

impl Content {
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

/// A file that a job has made, or is given.
#[derive(Clone, Debug)]
pub struct Artifact {
    pub kind: FileType,
    pub content: Content,
}

/// The first of `artifacts` that has this type.
pub fn of_type(artifacts: &[Artifact], kind: FileType) -> Result<&Content> {
    let found = artifacts.iter().find(|artifact| artifact.kind == kind);
    Ok(&found
        .with_context(|| format!("a job lacks its {kind:?} file; please report this"))?
        .content)
}

pub fn read_all(artifacts: &[Artifact]) -> Result<Vec<Contents<'_>>> {
    artifacts.iter().map(|artifact| artifact.content.read()).collect()
}

#[derive(Clone, Debug)]
pub struct Outcome {
    pub status: ExitStatus,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    /// After a failure, only those that the tool left.
    pub outputs: Vec<Artifact>,
    /// The files that options name for writing, each with its place.
    pub side_outputs: Vec<(PathBuf, Content)>,
    /// Whether a cache had it, so that nothing ran.
    pub is_cached: bool,
    /// The CPU time that its tools took, now or when it was stored.
    pub cost: Duration,
    /// The front end's part of that, if it ran apart from LLVM.
    pub front_end_cost: Option<Duration>,
}

impl Outcome {
    pub fn success(outputs: Vec<Artifact>) -> Self {
        let status = ExitStatus::from_raw(0);
        let (stdout, stderr, side_outputs, is_cached, cost, front_end_cost) = Default::default();
        Self { status, stdout, stderr, outputs, side_outputs, is_cached, cost, front_end_cost }
    }

    pub fn succeeded(&self) -> bool {
        self.status.success()
    }

    /// Whether the job succeeded and printed nothing.
    pub fn is_clean(&self) -> bool {
        self.succeeded() && self.stdout.is_empty() && self.stderr.is_empty()
    }

    pub fn read(&self, kind: FileType) -> Result<Contents<'_>> {
        of_type(&self.outputs, kind)?.read()
    }

    /// Replaces the output of the same type, if there is one.
    pub fn set(&mut self, output: Artifact) {
        self.outputs.retain(|other| other.kind != output.kind);
        self.outputs.push(output);
    }

    /// The source and the headers that a front end has read.
    pub fn files_read(&self) -> Result<Vec<PathBuf>> {
        Ok(depfile::parse(&self.read(FileType::HeaderList)?))
    }
}
