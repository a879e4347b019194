//! A job's result as it is stored. Only a success is.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use bstr::BString;
use serde::{Deserialize, Serialize};

use crate::deps::Name;
use crate::formats::depfile;
use crate::graph::{Artifact, Content, Launcher, Outcome};
use crate::reason::{Cause, Reason};
use crate::store::Key;
use crate::tools::{Cc1, FileType};

#[derive(Serialize, Deserialize)]
pub struct Entry {
    pub stdout: BString,
    pub stderr: BString,
    /// Of the options that shape `stderr` and nothing else.
    pub presentation: Key,
    pub outputs: Vec<(FileType, BString)>,
    pub side_outputs: Vec<(Name, BString)>,
    pub made_with: Vec<Mark>,
    /// The CPU time of its making.
    pub cost: Duration,
}

/// Says that a speed-up had a part in a result.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    pub speedup: String,
    /// How much its setting must allow, in the speed-up's own terms.
    pub level: u8,
    /// What it took from the cache, such as a preamble. That means nothing to another cache.
    pub state: Option<Key>,
}

pub fn evicted() -> Reason {
    Cause::Evicted
        .because("its result is evicted or damaged; a larger FATCC_CACHE_SIZE may keep it")
}

impl Entry {
    /// `None` if an output cannot be read.
    pub fn new(outcome: &Outcome, made_with: &[Mark], presentation: Key) -> Option<Self> {
        let bytes = |content: &Content| match content {
            Content::Unwritten => None,
            content => Some(content.read().ok()?[..].into()),
        };
        let output = |output: &Artifact| Some((output.kind, bytes(&output.content)?));
        let side_outputs =
            outcome.side_outputs.iter().map(|(path, content)| Some((path.into(), bytes(content)?)));
        Some(Self {
            stdout: outcome.stdout.clone().into(),
            stderr: outcome.stderr.clone().into(),
            presentation,
            outputs: outcome.outputs.iter().map(output).collect::<Option<_>>()?,
            side_outputs: side_outputs.collect::<Option<_>>()?,
            made_with: made_with.to_vec(),
            cost: outcome.cost,
        })
    }

    pub fn forget_files_read(&mut self) {
        self.outputs.retain(|(kind, _)| *kind != FileType::HeaderList);
    }

    /// Gives it the list that `cc1` would have written, had it read `headers`.
    pub fn set_files_read(&mut self, cc1: &Cc1, headers: &[PathBuf]) {
        let source = cc1.source().map(depfile::as_listed);
        let list =
            depfile::header_list(source.into_iter().chain(headers.iter().map(|path| &**path)));
        self.forget_files_read();
        self.outputs.push((FileType::HeaderList, list.into()));
    }

    /// The outcome, and the speed-ups that made it.
    pub fn restore(self, launcher: &dyn Launcher) -> Result<(Outcome, Vec<Mark>)> {
        let mut side_outputs = Vec::new();
        for (path, bytes) in self.side_outputs {
            side_outputs.push((path.to_path_buf(), launcher.keep(bytes.into())?));
        }
        let keep = |(kind, bytes): (_, BString)| {
            Ok(Artifact { kind, content: launcher.keep(bytes.into())? })
        };
        let outputs = self.outputs.into_iter().map(keep).collect::<Result<_>>()?;
        let (stdout, stderr, cost) = (self.stdout.into(), self.stderr.into(), self.cost);
        Ok((
            Outcome {
                stdout,
                stderr,
                side_outputs,
                is_cached: true,
                cost,
                ..Outcome::success(outputs)
            },
            self.made_with,
        ))
    }
}
