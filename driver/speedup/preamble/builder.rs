//! The files of a preamble that is being built, and the runs of clang on them.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::candidate::{Candidate, Pass, Recipe, Source};
use super::stored::{self, Stored};
use crate::deps::{FileState, Snapshot, Stamp};
use crate::diagnostics;
use crate::formats::depfile;
use crate::graph::{Launcher, Outcome};
use crate::reason::{Cause, Reason};
use crate::store::Key;
use crate::tools::{Cc1, CommandLine, FileType, Word};

pub struct PchBuilder<'a> {
    pub source: &'a Source,
    pub candidate: &'a Candidate,
    pub pass: &'a Pass,
    pub recipe: &'a Recipe,
    launcher: &'a dyn Launcher,
    /// The files that the prefix includes, once they are known.
    pub headers: Option<Vec<PathBuf>>,
    /// Each name that clang is to see beside the source, with the file that it stands for.
    virtual_files: Vec<(PathBuf, PathBuf)>,
    /// The options that make clang see those names.
    pub overlay: Vec<OsString>,
    pub sidecars: Snapshot,
}

/// Why a build gives no preamble.
pub enum Refusal {
    /// It holds for as long as the headers stay as they are.
    Unfit(String),
    /// Nothing would show when the cause is gone, so it is tried again later.
    Unproven(Reason),
    /// There is nothing to record of it, or that is done.
    Known(Reason),
    Error(anyhow::Error),
}

impl From<anyhow::Error> for Refusal {
    fn from(error: anyhow::Error) -> Self {
        Self::Error(error)
    }
}

impl<'a> PchBuilder<'a> {
    pub fn new(
        source: &'a Source,
        candidate: &'a Candidate,
        pass: &'a Pass,
        recipe: &'a Recipe,
        launcher: &'a dyn Launcher,
    ) -> Self {
        let (headers, virtual_files, overlay, sidecars) = Default::default();
        Self {
            source,
            candidate,
            pass,
            recipe,
            launcher,
            headers,
            virtual_files,
            overlay,
            sidecars,
        }
    }

    pub fn key(&self) -> Key {
        self.candidate.key(self.recipe)
    }

    /// Returns the name under which clang is to read `text`.
    pub fn add_source(
        &mut self,
        extension: &str,
        local_name: &str,
        text: &[u8],
    ) -> Result<PathBuf, Refusal> {
        let real = self.add(extension, text)?;
        if !self.candidate.prefix.is_local {
            return Ok(real);
        }
        // Clang takes it to lie beside the source, where nothing is written.
        let name = self.source.path.with_file_name(local_name);
        self.virtual_files.push((self.source.cache.cwd.join(&name), real));
        let root = |(name, real): &(PathBuf, PathBuf)| {
            let (name, real) = (name.to_str()?, real.to_str()?);
            Some(json!({"type": "file", "name": name, "external-contents": real}))
        };
        let roots: Option<Vec<_>> = self.virtual_files.iter().map(root).collect();
        let roots = roots.ok_or_else(|| unproven("a directory's name is not UTF-8"))?;
        let overlay = json!({"version": 0, "use-external-names": false, "roots": roots});
        let overlay = self.add(&format!("{extension}-overlay"), overlay.to_string().as_bytes())?;
        self.overlay = vec!["-ivfsoverlay".into(), overlay.into()];
        Ok(name)
    }

    /// Writes a sidecar, and returns its path.
    pub fn add(&mut self, extension: &str, bytes: &[u8]) -> Result<PathBuf, Refusal> {
        let store = &self.source.cache.store;
        let root = store.safe_root().map_err(Refusal::Unproven)?;
        let name = store.write(self.key(), extension, bytes);
        let path = root
            .join(name.map_err(|error| unproven(format!("the cache cannot take it: {error}")))?);
        // Only this build writes a sidecar, so even a young stamp can be trusted.
        let (digest, stamp) = (Key::of_content(bytes), Stamp::of_file(&path));
        self.sidecars.files.push(FileState {
            code: None,
            path: path.clone().into(),
            digest,
            stamp,
        });
        Ok(path)
    }

    /// The pass's command line for `file`, which does `action`.
    pub fn cc1(&self, action: &[&str], file: &Path) -> Cc1 {
        let mut cc1 = self.recipe.cc1.clone();
        cc1.set_action(action);
        cc1.add(&self.overlay);
        cc1.add(["-o".into(), Word::output(FileType::Other)]);
        cc1.list_headers(depfile::TARGET);
        cc1.set_input("hip", file.into());
        cc1
    }

    /// Runs clang, unless a witness has refused the prefix by now.
    pub fn launch(&self, cc1: Cc1) -> Result<Outcome, Refusal> {
        let witnesses = self.source.passes.iter().filter(|pass| pass.is_witness);
        for witness in witnesses.filter(|witness| !std::ptr::eq(*witness, self.pass)) {
            if let Stored::Known(Err(refusal)) = stored::find(self.source, self.candidate, witness)
            {
                return Err(Refusal::Known(refusal));
            }
        }
        let command = self.source.command.with_line(CommandLine::Frontend(cc1));
        let outcome = self.launcher.launch(&command, &[])?;
        let is_intact = || self.sidecars.files.iter().all(|file| file.path.exists());
        match outcome.status.code() {
            Some(0) => Ok(outcome),
            Some(_) if is_intact() => {
                Err(Refusal::Unfit(format!("clang rejects it: {}", first_complaint(&outcome))))
            }
            _ => Err(unproven("its build was cut short")),
        }
    }
}

fn unproven(why: impl Into<String>) -> Refusal {
    Refusal::Unproven(Cause::Unavailable.because(why))
}

/// The first diagnostic, without the label by which an editor or a build tool would take it for one.
pub fn first_complaint(outcome: &Outcome) -> String {
    let wanted =
        if outcome.succeeded() { diagnostics::Level::Warning } else { diagnostics::Level::Error };
    let first = diagnostics::headings(&outcome.stderr).find(|heading| heading.level == wanted);
    first.map(|first| format!("{}: {}", first.place, first.message)).unwrap_or_default()
}
