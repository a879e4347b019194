//! The job that builds one pass's preamble, and stores it or the reason why it cannot serve.

use std::collections::HashSet;
use std::io::ErrorKind::WouldBlock;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::Result;

use super::builder::{PchBuilder, Refusal, first_complaint};
use super::candidate::{Candidate, Pass, Source, largest_preamble};
use super::own::OwnHeaders;
use super::screen::Screen;
use super::stored::{self, Built, PreambleEntry};
use super::{audit, usage_counts};
use crate::deps::{MainFile, Manifest, Name, Snapshot};
use crate::graph::{Artifact, Builtin, Content, File, Job, Launcher, Op, Outcome, UnitId};
use crate::invocation::PreambleScope;
use crate::reason::{Cause, Reason};
use crate::store::{Counter, Key};
use crate::tools::FileType;

pub const BUILT: Counter = Counter::new("preambles_built", "Preambles built");
pub const REFUSED: Counter = Counter::new("preambles_refused", "Preambles refused");

/// The longest wait for another process to build a preamble.
const BUILD_WAIT: Duration = Duration::from_secs(60);

/// The names under which clang reads the prefix, and the prefix with the audit's canary, when they
/// must seem to lie beside the source.
const LOCAL_PREFIX: &str = ".fatcc-preamble";
const LOCAL_AUDIT: &str = ".fatcc-audit";

pub struct Precompile {
    source: Arc<Source>,
    candidate: Arc<Candidate>,
    /// Its index among the source's passes.
    pass: usize,
    result: OnceLock<Result<Built, Reason>>,
}

impl Precompile {
    /// The job, and the value that will have its result.
    pub fn job(
        source: &Arc<Source>,
        candidate: &Arc<Candidate>,
        pass: usize,
        unit: UnitId,
    ) -> (Job, Arc<Self>) {
        let (source, candidate) = (Arc::clone(source), Arc::clone(candidate));
        let build = Arc::new(Self { source, candidate, pass, result: OnceLock::new() });
        let target = build.pass().target.clone();
        let name = target.as_ref().map_or("pass".into(), ToString::to_string) + ".pch";
        let output = File::temporary(FileType::Other, name);
        (
            Job { unit, target, ..Job::new(Op::Builtin(build.clone()), Vec::new(), vec![output]) },
            build,
        )
    }

    /// `None` if the job has not come to its end.
    pub fn result(&self) -> Option<Result<Built, Reason>> {
        self.result.get().cloned()
    }

    fn pass(&self) -> &Pass {
        &self.source.passes[self.pass]
    }

    /// Of all who want it at once, the first with a core builds it, and the rest wait without one.
    fn build_once(&self, launcher: &dyn Launcher) -> Result<Built, Refusal> {
        let (cache, key) = (&self.source.cache, self.candidate.key(self.pass()));
        let stored = || stored::find(cache, &self.candidate, self.pass());
        if let Some(known) = stored() {
            return known.map_err(Refusal::Known);
        }
        launcher.claim_core()?;
        let lock = cache.store.lock_unless(key, &|waited| {
            launcher.yield_core();
            waited > BUILD_WAIT || launcher.is_cancelled()
        });
        match (&lock, stored()) {
            (_, Some(known)) => known.map_err(Refusal::Known),
            (Ok(_), None) => self.build_and_store(launcher),
            (Err(error), None) => {
                let why = match error.kind() {
                    WouldBlock => "the process that builds it is stopped or slow".into(),
                    _ => format!("the cache cannot be locked: {error}"),
                };
                Err(Refusal::Known(Cause::Unavailable.because(why)))
            }
        }
    }

    fn build_and_store(&self, launcher: &dyn Launcher) -> Result<Built, Refusal> {
        let (Source { cache, path, usage, .. }, candidate) = (&*self.source, &*self.candidate);
        let mut builder = PchBuilder::new(&self.source, candidate, self.pass(), launcher);
        let postpone = |reason| {
            usage_counts::postpone(&cache.store, *usage, candidate.text);
            Refusal::Known(reason)
        };
        let built = match build(&mut builder) {
            Ok(built) => Ok(built),
            Err(Refusal::Unfit(why)) => Err(Cause::UnsafeHeader.because(why)),
            Err(Refusal::Unproven(reason)) => return Err(postpone(reason)),
            Err(other) => return Err(other),
        };
        // The manifest comes last, so that it notices a header that changed under any of the runs.
        let excerpt = MainFile::Excerpt { text: &candidate.prefix.text, source: path };
        let manifest = match (&builder.headers, &built) {
            (None, Err(reason)) => Err(reason.clone()),
            (headers, _) => {
                let headers = headers.as_deref().unwrap_or_default();
                Manifest::record(&cache.tracker, &self.pass().cc1, excerpt, headers)
            }
        };
        let manifest = manifest.map_err(postpone)?;
        // A refusal needs no files, and outlasts them.
        let (counter, what, sidecars) = match built {
            Ok(_) => (BUILT, "built a preamble", builder.sidecars),
            Err(_) => (REFUSED, "refused a preamble", Snapshot::default()),
        };
        cache.store.count(counter);
        launcher.explain(what);
        let entry = PreambleEntry { manifest, sidecars, built };
        cache.store.put(candidate.key(self.pass()), &entry);
        entry.built.map_err(Refusal::Known)
    }
}

impl Builtin for Precompile {
    fn verb(&self) -> &'static str {
        "precompile"
    }

    /// The precompiled header itself lies in the cache.
    fn run(&self, _: &[Artifact], launcher: &dyn Launcher) -> Result<Vec<Content>> {
        let _ = self.result.set(match self.build_once(launcher) {
            Ok(built) => Ok(built),
            Err(Refusal::Unfit(why)) => Err(Cause::UnsafeHeader.because(why)),
            Err(Refusal::Known(reason) | Refusal::Unproven(reason)) => Err(reason),
            Err(Refusal::Error(error)) => return Err(error),
        });
        Ok(vec![Content::Unwritten])
    }
}

/// Screens the prefix, precompiles it and audits the result.
fn build(builder: &mut PchBuilder) -> Result<Built, Refusal> {
    let PchBuilder { source, candidate: Candidate { prefix, .. }, pass, .. } = *builder;
    let prefix_file = builder.add_source("hip", LOCAL_PREFIX, &prefix.text)?;
    let outcome = builder.launch(builder.cc1(&["-E", "-w"], &prefix_file))?;
    let headers = headers_of(&outcome, &prefix_file)?;
    builder.headers = Some(headers.clone());
    let screen = Screen {
        cc1: &pass.cc1,
        prefix,
        prefix_file: &prefix_file,
        headers: &headers,
        own: &OwnHeaders::new(&pass.cc1, source.rocm_headers.as_deref()),
        takes_project_headers: source.scope == PreambleScope::All,
    };
    let screened = screen.check(&outcome.read(FileType::Other)?).map_err(Refusal::Unfit)?;

    let canary = audit::source(prefix, &screened.watched);
    let audit_file = builder.add_source("audit", LOCAL_AUDIT, &canary)?;
    if !prefix.repeated.is_empty() {
        audit::require_repeatable(builder, &audit_file)?;
    }
    let precompiled = precompile(builder, &prefix_file)?;
    let with_preamble = audit::compile_canary(builder, &audit_file, &precompiled)?;
    // The toolchain's headers are known to differ between GPUs in nothing that an audit sees.
    let is_audited = pass.is_witness || screened.has_project_headers;
    let orders =
        is_audited.then(|| audit::compare(builder, &audit_file, &with_preamble)).transpose()?;

    let known: HashSet<_> = headers.iter().map(|path| path.as_os_str()).collect();
    let mut pch_only_paths = headers_of(&with_preamble, &audit_file)?;
    pch_only_paths.retain(|path| !known.contains(path.as_os_str()));
    pch_only_paths.push(prefix_file);
    let load = ["-include-pch".into(), precompiled.into()];
    Ok(Built {
        options: builder.overlay.iter().cloned().chain(load).map(Name::from).collect(),
        headers: headers.into_iter().map(Name::from).collect(),
        has_project_headers: screened.has_project_headers,
        has_respelled_code: screened.has_respelled_code,
        pch_only_paths: pch_only_paths.into_iter().map(Name::from).collect(),
        orders,
    })
}

/// Returns the path of the precompiled header.
fn precompile(builder: &mut PchBuilder, prefix_file: &Path) -> Result<PathBuf, Refusal> {
    let outcome = builder.launch(builder.cc1(&["-emit-pch", "-fno-pch-timestamp"], prefix_file))?;
    if !outcome.is_clean() {
        let complaint = first_complaint(&outcome);
        return Err(Refusal::Unfit(format!("its headers give a warning: {complaint}")));
    }
    let precompiled = outcome.read(FileType::Other)?;
    if precompiled.len() as u64 > largest_preamble(&builder.source.cache) {
        return Err(Refusal::Unfit("it is too large for the cache".into()));
    }
    builder.add(&Key::of_content(&precompiled).to_string(), &precompiled)
}

/// What a run on `main_file` listed, less that file.
fn headers_of(outcome: &Outcome, main_file: &Path) -> Result<Vec<PathBuf>> {
    let mut read = outcome.files_read()?;
    read.retain(|path| path.file_name() != main_file.file_name());
    Ok(read)
}
