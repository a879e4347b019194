//! A job's result as it is stored. Only a success is.

use std::path::PathBuf;

use anyhow::Result;
use bstr::BString;
use serde::{Deserialize, Serialize};

use crate::deps::{Name, Stamp};
use crate::graph::{Artifact, Content, Launcher, Outcome};
use crate::store::Key;
use crate::tools::{Command, FileType};

#[derive(Serialize, Deserialize)]
pub struct Entry {
    pub stdout: BString,
    pub stderr: BString,
    /// Of the options that shape `stderr` and nothing else.
    pub presentation: Key,
    pub outputs: Vec<(FileType, BString)>,
    pub side_outputs: Vec<(Name, BString)>,
    pub made_with: Vec<Mark>,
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

/// The files that a job may write beside its outputs, as they were before it ran.
#[derive(Default)]
pub struct SideOutputs(Vec<(PathBuf, Option<Stamp>)>);

impl SideOutputs {
    pub fn before(command: &Command) -> Self {
        Self(command.side_outputs().map(|path| (path.into(), Stamp::of(path))).collect())
    }
}

impl Entry {
    /// `None` if an output cannot be read.
    pub fn new(
        outcome: &Outcome,
        made_with: &[Mark],
        presentation: Key,
        before: &SideOutputs,
    ) -> Option<Self> {
        let output = |output: &Artifact| match &output.content {
            Content::Unwritten => None,
            content => Some((output.kind, content.read().ok()?[..].into())),
        };
        let written = before.0.iter().filter(|(path, stamp)| Stamp::of(path) != *stamp);
        let side_outputs = written.map(|(path, _)| {
            let bytes = path.is_file().then(|| std::fs::read(path))?.ok()?;
            Some((path.into(), bytes.into()))
        });
        Some(Self {
            stdout: outcome.stdout.clone().into(),
            stderr: outcome.stderr.clone().into(),
            presentation,
            outputs: outcome.outputs.iter().map(output).collect::<Option<_>>()?,
            side_outputs: side_outputs.collect::<Option<_>>()?,
            made_with: made_with.to_vec(),
        })
    }

    /// Puts the side outputs back. Returns the rest, and the speed-ups that made it.
    pub fn restore(self, launcher: &dyn Launcher) -> Result<(Outcome, Vec<Mark>)> {
        for (path, bytes) in &self.side_outputs {
            launcher.publish(path, bytes)?;
        }
        let keep = |(kind, bytes): (_, BString)| {
            Ok(Artifact { kind, content: launcher.keep(bytes.into())? })
        };
        let outputs = self.outputs.into_iter().map(keep).collect::<Result<_>>()?;
        let (stdout, stderr) = (self.stdout.into(), self.stderr.into());
        Ok((
            Outcome { stdout, stderr, is_cached: true, ..Outcome::success(outputs) },
            self.made_with,
        ))
    }
}
