//! Precompiles a prefix, and stores it or the reason why it cannot serve.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::json;

use super::own::OwnHeaders;
use super::screen::Screen;
use super::{Built, Candidate, Entry, Pass, audit, sightings};
use crate::cache::disk::{Name, Stamp};
use crate::cache::job::Job;
use crate::cache::key::Key;
use crate::cache::manifest::Manifest;
use crate::cache::snapshot::{FileState, Snapshot};
use crate::cache::{Counter, Reason, root};
use crate::invocation::PreambleScope;
use crate::plan::{Command, Outcome, Word, depfile};

/// The names under which clang reads the prefix, and the prefix with the audit's canary, when they
/// must seem to lie beside the source.
const LOCAL_PREFIX: &str = ".fatcc-preamble";
const LOCAL_AUDIT: &str = ".fatcc-audit";

/// The files of one pass's preamble that is being built.
pub struct Workbench<'a> {
    pub job: &'a Job<'a>,
    pub candidate: &'a Candidate<'a>,
    pass: &'a Pass,
    /// The files that the prefix includes, once they are known.
    pub headers: Option<Vec<PathBuf>>,
    /// Each name that clang is to see beside the source, with the file that it stands for.
    pretended: Vec<(PathBuf, PathBuf)>,
    /// The options that make clang see those names.
    overlay: Vec<Word>,
    companions: Snapshot,
}

/// Why a preamble cannot serve.
pub enum Refusal {
    /// It holds for as long as the headers stay as they are.
    Unfit(Reason),
    /// Nothing would show when the cause is gone, so it is tried again later.
    Unproven(Reason),
    Error(anyhow::Error),
}

impl From<anyhow::Error> for Refusal {
    fn from(error: anyhow::Error) -> Self {
        Self::Error(error)
    }
}

impl Job<'_> {
    pub(super) fn build(
        &self,
        candidate: &Candidate,
        pass: &Pass,
    ) -> Result<Result<Built, Reason>> {
        let mut bench = Workbench {
            job: self,
            candidate,
            pass,
            headers: None,
            pretended: Vec::new(),
            overlay: Vec::new(),
            companions: Snapshot::default(),
        };
        // The manifest comes last, so that it notices a header that changed under any of the runs.
        let recorded = match bench.build() {
            Ok(built) => bench.manifest().map(|manifest| (manifest, Ok(built))),
            Err(Refusal::Unfit(reason)) if bench.headers.is_some() => {
                bench.manifest().map(|manifest| (manifest, Err(reason)))
            }
            Err(Refusal::Unfit(reason) | Refusal::Unproven(reason)) => Err(reason),
            Err(Refusal::Error(error)) => return Err(error),
        };
        let (manifest, built) = match recorded {
            Ok(recorded) => recorded,
            Err(reason) => {
                sightings::postpone(&self.cache.store, candidate.tally, candidate.text);
                return Ok(Err(reason));
            }
        };
        match &built {
            Ok(_) => self.note(Counter::PreambleBuilt, "built a preamble"),
            Err(_) => self.note(Counter::PreambleRefused, "refused a preamble"),
        }
        // A refusal needs no files, and outlasts them.
        let companions = if built.is_ok() { bench.companions } else { Snapshot::default() };
        let entry = Entry { manifest, companions, built };
        self.cache.store.put(candidate.key(pass), &entry);
        Ok(entry.built)
    }
}

impl Workbench<'_> {
    fn build(&mut self) -> Result<Built, Refusal> {
        let (job, prefix) = (self.job, &self.candidate.prefix);
        let prefix_file = self.add_source("hip", LOCAL_PREFIX, &prefix.text)?;
        let outcome = self.launch(&self.command(&["-E", "-w"], &prefix_file))?;
        let headers = files_read(&outcome, &prefix_file)?;
        self.headers = Some(headers.clone());
        let screen = Screen {
            options: &self.pass.options,
            prefix,
            prefix_file: &prefix_file,
            headers: &headers,
            own: &OwnHeaders::new(&self.pass.options, job.rocm_headers()),
            takes_project_headers: job.preamble_scope() == PreambleScope::All,
        };
        let screened = screen.check(&outcome.outputs[0].read()?).map_err(Refusal::Unfit)?;

        let canary = audit::source(prefix, &screened.watched);
        let audit_file = self.add_source("audit", LOCAL_AUDIT, &canary)?;
        if !prefix.repeated.is_empty() {
            self.require_repeatable(&audit_file)?;
        }
        let load = self.precompile(&prefix_file)?;
        let with_preamble = self.compile_canary(&audit_file, &load)?;
        // The toolchain's headers are known to differ between GPUs in nothing that an audit sees.
        let is_audited = self.pass.is_witness || screened.has_project_headers;
        let orders = is_audited.then(|| self.audit(&audit_file, &with_preamble)).transpose()?;

        let known: HashSet<_> = headers.iter().map(|path| path.as_os_str()).collect();
        let mut echoes = files_read(&with_preamble, &audit_file)?;
        echoes.retain(|path| !known.contains(path.as_os_str()));
        echoes.push(prefix_file);
        Ok(Built {
            options: self.overlay.iter().chain(&load).map(|word| word.text().into()).collect(),
            headers: headers.into_iter().map(Name::from).collect(),
            has_project_headers: screened.has_project_headers,
            has_respelled_code: screened.has_respelled_code,
            echoes: echoes.into_iter().map(Name::from).collect(),
            orders,
        })
    }

    /// Returns the options that load the precompiled header.
    fn precompile(&mut self, prefix_file: &Path) -> Result<[Word; 2], Refusal> {
        let outcome =
            self.launch(&self.command(&["-emit-pch", "-fno-pch-timestamp"], prefix_file))?;
        if !outcome.is_clean() {
            return Err(Refusal::Unfit(format!(
                "its headers give a warning: {}",
                first_complaint(&outcome)
            )));
        }
        let precompiled = outcome.outputs[0].read()?;
        if precompiled.len() as u64 > self.job.largest_preamble() {
            return Err(Refusal::Unfit("it is too large for the cache".into()));
        }
        let path = self.add(&Key::of_content(&precompiled).to_string(), &precompiled)?;
        Ok(["-include-pch".into(), path.into()])
    }

    fn manifest(&self) -> Result<Manifest, Reason> {
        let command =
            Command { args: self.pass.options.clone(), source: None, ..self.job.command.clone() };
        let prefix = (&self.candidate.prefix.text[..], self.job.source());
        let headers = self.headers.as_deref().unwrap_or_default();
        Manifest::record(self.job.cache, &command, headers, Some(prefix))
    }

    /// Returns the name under which clang is to read `text`.
    fn add_source(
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
        let name = self.job.source().with_file_name(local_name);
        self.pretended.push((self.job.cache.environment.cwd.join(&name), real));
        let root = |(name, real): &(PathBuf, PathBuf)| {
            Some(
                json!({"type": "file", "name": name.to_str()?, "external-contents": real.to_str()?}),
            )
        };
        let roots: Option<Vec<_>> = self.pretended.iter().map(root).collect();
        let roots = roots.ok_or(Refusal::Unproven("a folder's name is not UTF-8".into()))?;
        let overlay = json!({"version": 0, "use-external-names": false, "roots": roots});
        let overlay = self.add(&format!("{extension}-overlay"), overlay.to_string().as_bytes())?;
        self.overlay = vec!["-ivfsoverlay".into(), overlay.into()];
        Ok(name)
    }

    fn add(&mut self, extension: &str, bytes: &[u8]) -> Result<PathBuf, Refusal> {
        let store = &self.job.cache.store;
        let root = root::safe_path(&store.root, &store.dir).map_err(Refusal::Unproven)?;
        let name = store.write(self.candidate.key(self.pass), extension, bytes);
        let name =
            name.map_err(|error| Refusal::Unproven(format!("the cache cannot take it: {error}")))?;
        let path = root.join(name);
        // Only this build writes a companion, so even a young stamp can be trusted.
        let (digest, stamp) = (Key::of_content(bytes), Stamp::of_file(&path));
        self.companions.files.push(FileState { path: path.clone().into(), digest, stamp });
        Ok(path)
    }

    /// The pass's command for `file`, with `action` for `-emit-obj`. Its second output lists the headers.
    pub fn command(&self, action: &[&str], file: &Path) -> Command {
        let mut command = Command { args: self.pass.options.clone(), ..self.job.command.clone() };
        command.replace("-emit-obj", action);
        command.args.extend(self.overlay.iter().cloned());
        command.args.extend([
            "-o".into(),
            Word::Output(0),
            "-dependency-file".into(),
            Word::Output(1),
        ]);
        command
            .args
            .extend(["-MT", depfile::TARGET, "-sys-header-deps", "-x", "hip"].map(Word::from));
        command.args.push(file.into());
        command
    }

    pub fn launch(&self, command: &Command) -> Result<Outcome, Refusal> {
        let outcome = self.job.launcher.launch(command, &[])?;
        let is_intact = || self.companions.files.iter().all(|file| file.path.exists());
        match outcome.status.code() {
            Some(0) => Ok(outcome),
            Some(_) if is_intact() => {
                Err(Refusal::Unfit(format!("clang rejects it: {}", first_complaint(&outcome))))
            }
            _ => Err(Refusal::Unproven("its build was cut short".into())),
        }
    }
}

/// What a run on `source` listed, less that source.
fn files_read(outcome: &Outcome, source: &Path) -> Result<Vec<PathBuf>> {
    let mut read = depfile::parse(&outcome.outputs[1].read()?);
    read.retain(|path| path.file_name() != source.file_name());
    Ok(read)
}

/// The first diagnostic, without the word by which an editor or a build tool would take it for one.
fn first_complaint(outcome: &Outcome) -> String {
    let text = String::from_utf8_lossy(&outcome.stderr);
    let label = if outcome.status.success() { " warning:" } else { " error:" };
    let line = text.lines().find(|line| line.contains(label));
    line.unwrap_or_default().replacen(label, "", 1)
}
