//! A job's result as it is stored. Only a success is.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use bstr::BString;
use serde::{Deserialize, Serialize};

use crate::deps::Name;
use crate::formats::{self, depfile};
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
    /// Whether its output is bitcode that has the source's path, as it was given, for a name.
    pub names_source: bool,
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
    pub fn new(
        outcome: &Outcome,
        made_with: &[Mark],
        presentation: Key,
        source: Option<&Path>,
    ) -> Option<Self> {
        let is_source =
            |name: &[u8]| source.is_some_and(|path| path.as_os_str().as_bytes() == name);
        let bitcode = outcome.read(FileType::Bitcode).or_else(|_| outcome.read(FileType::LtoInput));
        let names_source = bitcode.is_ok_and(|bitcode| {
            formats::source_name(&bitcode).is_some_and(is_source)
                && formats::with_source_name(&bitcode, b"-").is_some()
        });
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
            names_source,
        })
    }

    pub fn forget_files_read(&mut self) {
        self.outputs.retain(|(kind, _)| *kind != FileType::HeaderList);
    }

    /// Gives a result from another directory the paths that `cc1` would have, had it read `headers`.
    /// Bitcode that only lld reads stays as it is, so that lld's result serves too.
    pub fn relocate(&mut self, cc1: &Cc1, headers: &[PathBuf]) -> Option<()> {
        let source = cc1.source()?;
        let read = [depfile::as_listed(source)].into_iter().chain(headers.iter().map(|it| &**it));
        self.forget_files_read();
        self.outputs.push((FileType::HeaderList, depfile::header_list(read).into()));
        for (kind, bytes) in &mut self.outputs {
            if self.names_source && *kind == FileType::Bitcode {
                *bytes = formats::with_source_name(bytes, source.as_os_str().as_bytes())?.into();
            }
        }
        Some(())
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
