//! Precompiles a prefix, and stores it or the reason why it cannot serve.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::json;

use super::{Built, Candidate, Entry, audit, hazards, sightings};
use crate::cache::disk::{Name, Stamp};
use crate::cache::job::Job;
use crate::cache::key::Key;
use crate::cache::manifest::Manifest;
use crate::cache::snapshot::{FileState, Snapshot};
use crate::cache::{Counter, Reason};
use crate::plan::{Command, Outcome, Word, depfile};
use crate::toolchain::frontend::{self, SearchPath, Trait};

/// The files of a preamble that is being built.
pub struct Workbench<'a> {
    pub job: &'a Job<'a>,
    pub candidate: &'a Candidate,
    /// The names under which clang reads the prefix, and the prefix with the audit's canary.
    pub prefix_file: PathBuf,
    pub audit_file: PathBuf,
    /// The options that make clang see those names.
    overlay: Vec<Word>,
    companions: Snapshot,
}

/// Why a preamble cannot serve.
pub enum Refusal {
    ThisPass(Reason),
    AllPasses(Reason),
    /// There is no manifest that would show when the cause is gone, so it is tried again later.
    Unproven(Reason),
    Error(anyhow::Error),
}

impl From<anyhow::Error> for Refusal {
    fn from(error: anyhow::Error) -> Self {
        Self::Error(error)
    }
}

impl Job<'_> {
    pub(super) fn build(&self, candidate: &Candidate) -> Result<Result<Built, Reason>> {
        let (mut manifest, mut companions) = (Manifest::default(), Snapshot::default());
        let built = Workbench::new(self, candidate).and_then(|mut bench| {
            let built = bench.build(&mut manifest)?;
            companions = bench.companions;
            Ok(built)
        });
        let (key, built) = match built {
            Ok(built) => (candidate.key, Ok(built)),
            Err(Refusal::ThisPass(reason)) => (candidate.key, Err(reason)),
            Err(Refusal::AllPasses(reason)) => (candidate.shared_key, Err(reason)),
            Err(Refusal::Unproven(reason)) => {
                sightings::postpone(&self.cache.store, candidate.family, candidate.key);
                return Ok(Err(reason));
            }
            Err(Refusal::Error(error)) => return Err(error),
        };
        match &built {
            Ok(_) => self.note(Counter::PreambleBuilt, "built a preamble"),
            Err(reason) => {
                self.note(Counter::PreambleRefused, &format!("refused a preamble: {reason}"))
            }
        }
        let entry = Entry { manifest, companions, built };
        self.cache.store.put(key, &entry);
        Ok(entry.built)
    }
}

impl<'a> Workbench<'a> {
    fn new(job: &'a Job<'a>, candidate: &'a Candidate) -> Result<Self, Refusal> {
        let (prefix_file, audit_file) = Default::default();
        let mut bench = Self {
            job,
            candidate,
            prefix_file,
            audit_file,
            overlay: Vec::new(),
            companions: Snapshot::default(),
        };
        let prefix = &candidate.prefix;
        bench.prefix_file = bench.add("hip", &prefix.text)?;
        bench.audit_file = bench.add("audit", &audit::source(prefix))?;
        if prefix.is_local {
            // Clang takes them to lie beside the source, where nothing is written.
            let mut roots = Vec::new();
            for (file, name) in [
                (&mut bench.prefix_file, ".fatcc-preamble"),
                (&mut bench.audit_file, ".fatcc-audit"),
            ] {
                let real = std::mem::replace(file, job.source().with_file_name(name));
                let pretended = job.cache.environment.folder.join(file);
                let texts = pretended.to_str().zip(real.to_str());
                let (name, real) =
                    texts.ok_or(Refusal::ThisPass("a folder's name is not UTF-8".into()))?;
                roots.push(json!({"type": "file", "name": name, "external-contents": real}));
            }
            let overlay = json!({"version": 0, "use-external-names": false, "roots": roots});
            bench.overlay = vec![
                "-ivfsoverlay".into(),
                bench.add("json", overlay.to_string().as_bytes())?.into(),
            ];
        }
        Ok(bench)
    }

    fn add(&mut self, extension: &str, bytes: &[u8]) -> Result<PathBuf, Refusal> {
        let path = self.job.cache.store.put_companion(self.candidate.key, extension, bytes);
        let path =
            path.map_err(|error| Refusal::Unproven(format!("the cache cannot take it: {error}")))?;
        // A companion's name settles its content, so even a young stamp can be trusted.
        let (digest, stamp) = (Key::of_content(bytes), Stamp::of_file(&path));
        self.companions.files.push(FileState { path: path.clone().into(), digest, stamp });
        Ok(path)
    }

    /// The pass's command for `file`, with `action` for `-emit-obj`. Its second output lists the headers.
    pub fn command(&self, action: &[&str], file: &Path) -> Command {
        let mut command = self.job.general_command();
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
                Err(Refusal::ThisPass("its headers do not compile on their own".into()))
            }
            _ => Err(Refusal::Unproven("its build was cut short".into())),
        }
    }

    /// Fills in `manifest` as soon as it is known, so that a refusal ends when a header changes.
    fn build(&mut self, manifest: &mut Manifest) -> Result<Built, Refusal> {
        let job = self.job;
        let mut command = self.command(&["-emit-pch", "-fno-pch-timestamp"], &self.prefix_file);
        let outcome = self.launch(&command).map_err(|refusal| match refusal {
            Refusal::ThisPass(reason) => Refusal::Unproven(reason),
            other => other,
        })?;
        let mut headers = depfile::parse(&outcome.outputs[1].read()?);
        headers.retain(|path| path.file_name() != self.prefix_file.file_name());
        command.source = None;
        let prefix = (&self.candidate.prefix.text[..], job.source());
        *manifest = Manifest::record(job.cache, &command, &headers, Some(prefix))
            .map_err(Refusal::Unproven)?;
        if !outcome.is_clean() {
            return Err(Refusal::ThisPass("its headers give a warning".into()));
        }
        self.require_fit(&headers).map_err(Refusal::ThisPass)?;
        let precompiled = outcome.outputs[0].read()?;
        if precompiled.len() as u64 > job.largest_preamble() {
            return Err(Refusal::ThisPass("it is too large for the cache".into()));
        }
        let precompiled = self.add(&Key::of_content(&precompiled).to_string(), &precompiled)?;
        let load = [Word::from("-include-pch"), precompiled.into()];
        let report = self.audit(&load)?;

        let known: HashSet<_> = headers.iter().map(|path| path.as_os_str()).collect();
        let mut echoes: Vec<_> = report
            .read
            .iter()
            .filter(|path| !known.contains(path.as_os_str()))
            .map(Name::from)
            .collect();
        echoes.push(self.prefix_file.clone().into());
        Ok(Built {
            options: self.overlay.iter().chain(&load).map(|word| word.text().into()).collect(),
            headers: headers.into_iter().map(Name::from).collect(),
            echoes,
            orders: report.orders,
        })
    }

    fn require_fit(&self, headers: &[PathBuf]) -> Result<(), Reason> {
        let (job, prefix) = (self.job, &self.candidate.prefix);
        let search = SearchPath::of(&job.command.args);
        let resources =
            frontend::values(&job.command.args, Trait::Resources).last().unwrap_or_default();
        let hazard =
            |path: &Path, text: &[u8]| hazards::find(path, text, prefix, resources.as_ref());
        let macros =
            frontend::values(&job.command.args, Trait::Macro).map(|it| it.as_encoded_bytes());
        if let Some(what) =
            macros.chain([&prefix.text[..]]).find_map(|text| hazard("/".as_ref(), text))
        {
            return Err(format!("a macro has {what}"));
        }
        for path in headers {
            if !job.takes_project_headers() && !search.is_system(path) {
                return Err(format!(
                    "'{}' is the project's; FATCC_PREAMBLE=all allows that",
                    path.display()
                ));
            }
            if let Some(what) = hazard(path, &fs::read(path).unwrap_or_default()) {
                return Err(format!("'{}' has {what}", path.display()));
            }
        }
        Ok(())
    }
}
