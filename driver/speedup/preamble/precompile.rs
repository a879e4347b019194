//! The job that builds one pass's preamble, and stores it or the reason why it cannot serve.

use std::collections::HashSet;
use std::io::ErrorKind::WouldBlock;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::Result;

use super::builder::{PchBuilder, Refusal, first_complaint};
use super::candidate::{Candidate, Pass, Recipe, Source, largest_preamble};
use super::screen::Screen;
use super::sharing::Exposure;
use super::stored::{self, Built, PreambleEntry, Stored};
use super::{audit, demand};
use crate::deps::{MainFile, Manifest, Name, SearchedNames, Snapshot};
use crate::graph::{Artifact, Builtin, Content, File, Job, Launcher, Op, Outcome, UnitId};
use crate::invocation::PreambleScope;
use crate::reason::{Cause, Reason};
use crate::store::{Counter, Key};
use crate::tools::{Cc1Option, Class, FileType};

pub const BUILT: Counter = Counter::new("preambles_built", "Preambles built");
pub const REFUSED: Counter = Counter::new("preambles_refused", "Preambles refused");

/// The longest wait for another process to build a preamble.
const BUILD_WAIT: Duration = Duration::from_secs(60);

/// The names under which clang reads the prefix, and the prefix with the audit's canary, when they
/// must seem to lie beside the source.
const LOCAL_PREFIX: &str = ".fatcc-preamble";
const LOCAL_AUDIT: &str = ".fatcc-audit";

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Task {
    /// Build one that other targets can share, or else one for this target.
    Build,
    /// Build only the first kind, since this target alone would not repay one.
    BuildShared,
    /// Only see whether a shared preamble fits the pass's macros, which costs far less.
    CheckMacros,
}

pub struct Precompile {
    source: Arc<Source>,
    candidate: Arc<Candidate>,
    /// Its index among the source's passes.
    pass: usize,
    task: Task,
    result: OnceLock<Result<Built, Reason>>,
}

impl Precompile {
    /// The job, and the value that will have its result.
    pub fn job(
        source: &Arc<Source>,
        candidate: &Arc<Candidate>,
        pass: usize,
        task: Task,
        unit: UnitId,
    ) -> (Job, Arc<Self>) {
        let (source, candidate) = (Arc::clone(source), Arc::clone(candidate));
        let build = Arc::new(Self { source, candidate, pass, task, result: OnceLock::new() });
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

    fn builder<'a>(&'a self, recipe: &'a Recipe, launcher: &'a dyn Launcher) -> PchBuilder<'a> {
        PchBuilder::new(&self.source, &self.candidate, self.pass(), recipe, launcher)
    }

    /// Of all who want it at once, the first with a core builds it, and the rest wait without one.
    fn build_once(&self, launcher: &dyn Launcher) -> Result<Built, Refusal> {
        let stored = || stored::find(&self.source, &self.candidate, self.pass());
        if let Some(known) = stored().known() {
            return known.map_err(Refusal::Known);
        }
        launcher.claim_core()?;
        let lock_key = self.candidate.key(&self.pass().shared);
        let lock = self.source.cache.store.lock_unless(lock_key, &|waited| {
            launcher.yield_core();
            waited > BUILD_WAIT || launcher.is_cancelled()
        });
        let may_share = match (stored(), &lock) {
            (Stored::Known(known), _) => return known.map_err(Refusal::Known),
            (_, Err(error)) => {
                let why = match error.kind() {
                    WouldBlock => "the process that builds it is stopped or slow".into(),
                    _ => format!("the cache cannot be locked: {error}"),
                };
                return Err(Refusal::Known(Cause::Unavailable.because(why)));
            }
            (Stored::Unchecked(built, key), _) if self.check_macros(key, launcher)? => {
                return Ok(built);
            }
            (Stored::Missing, _) => !self.candidate.prefix.names_project_header,
            (Stored::Unchecked(..) | Stored::Unfitting, _) => false,
        };
        if self.task == Task::CheckMacros {
            let why = "the one that other targets share does not fit its macros";
            return Err(Refusal::Known(Cause::OptionChanged.because(why)));
        }
        if may_share {
            let mut builder = self.builder(&self.pass().shared, launcher);
            if let Some((preprocessed, exposure)) = preprocess_to_share(&mut builder)? {
                let built = build(&mut builder, &preprocessed);
                return self.store(builder, built, Some(exposure), launcher);
            }
        }
        if self.task == Task::BuildShared {
            let why = "one that all targets share would not fit its options";
            return Err(Refusal::Known(Cause::OptionChanged.because(why)));
        }
        let mut builder = self.builder(&self.pass().own, launcher);
        let built = preprocess(&mut builder, &[]).and_then(|text| build(&mut builder, &text));
        self.store(builder, built, None, launcher)
    }

    /// Whether the shared preamble's headers use none of the omitted macros. Stores that at `key`.
    fn check_macros(&self, key: Key, launcher: &dyn Launcher) -> Result<bool, Refusal> {
        let mut builder = self.builder(&self.pass().shared, launcher);
        let are_unused = match preprocess(&mut builder, &self.pass().omitted.poison()) {
            Ok(_) => true,
            Err(Refusal::Unfit(_)) => false,
            Err(other) => return Err(other),
        };
        if are_unused {
            // This fails if a header has changed under the run.
            self.manifest(&builder).map_err(Refusal::Known)?;
            launcher.explain("found that a shared preamble fits");
        }
        self.source.cache.store.put(key, &are_unused);
        Ok(are_unused)
    }

    fn manifest(&self, builder: &PchBuilder) -> Result<Manifest, Reason> {
        let Source { cache, path, .. } = &*self.source;
        let excerpt = MainFile::Excerpt { text: &self.candidate.prefix.text, source: path };
        let headers = builder.headers.as_deref().unwrap_or_default();
        Manifest::record(&cache.tracker, &builder.recipe.cc1, excerpt, headers)
    }

    fn store(
        &self,
        builder: PchBuilder,
        built: Result<Built, Refusal>,
        exposure: Option<Exposure>,
        launcher: &dyn Launcher,
    ) -> Result<Built, Refusal> {
        let (store, key) = (&self.source.cache.store, builder.key());
        let postpone = |reason| {
            demand::postpone(&self.source, [&*self.candidate].into_iter());
            Refusal::Known(reason)
        };
        let built = match built {
            Ok(built) => Ok(built),
            Err(Refusal::Unfit(why)) => Err(Cause::UnsafeHeader.because(why)),
            Err(Refusal::Unproven(reason)) => return Err(postpone(reason)),
            Err(other) => return Err(other),
        };
        // The manifest comes last, so that it notices a header that changed under any of the runs.
        let manifest = match (&builder.headers, &built) {
            (None, Err(reason)) => Err(reason.clone()),
            _ => self.manifest(&builder),
        };
        let manifest = manifest.map_err(postpone)?;
        if exposure.is_some() && !self.pass().omitted.macros.is_empty() {
            store.put(stored::macro_check_key(key, &manifest, self.pass()), &true);
        }
        // A refusal needs no files, and outlasts them.
        let (counter, what, sidecars) = match built {
            Ok(_) => (BUILT, "built a preamble", builder.sidecars),
            Err(_) => (REFUSED, "refused a preamble", Snapshot::default()),
        };
        store.count(counter);
        launcher.explain(what);
        let entry = PreambleEntry { manifest, sidecars, built, exposure };
        store.put(key, &entry);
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

struct Preprocessed {
    /// The name under which clang read the prefix.
    prefix_file: PathBuf,
    text: Vec<u8>,
}

/// Preprocesses the prefix after the header `poison`, if there is one, and lists its headers.
fn preprocess(builder: &mut PchBuilder, poison: &[u8]) -> Result<Preprocessed, Refusal> {
    let prefix_file = builder.add_source("hip", LOCAL_PREFIX, &builder.candidate.prefix.text)?;
    let mut cc1 = builder.cc1(&["-E", "-w"], &prefix_file);
    let mut poison_file = None;
    if !poison.is_empty() {
        let file = builder.add(&Key::of_content(poison).to_string(), poison)?;
        let first = cc1.options.iter().position(|option| option.is(Class::ForcedInclude));
        let at = first.unwrap_or(cc1.options.len());
        cc1.options.splice(at..at, Cc1Option::parse_all(["-include".as_ref(), file.as_os_str()]));
        poison_file = Some(file);
    }
    let outcome = builder.launch(cc1)?;
    let mut headers = headers_of(&outcome, &prefix_file)?;
    headers.retain(|header| Some(header) != poison_file.as_ref());
    builder.headers = Some(headers);
    Ok(Preprocessed { prefix_file, text: outcome.read(FileType::Other)?.to_vec() })
}

/// `None` unless the prefix is the same with and without what the pass omits, and would put only
/// the toolchain's headers into a preamble.
fn preprocess_to_share(
    builder: &mut PchBuilder,
) -> Result<Option<(Preprocessed, Exposure)>, Refusal> {
    let PchBuilder { source, candidate: Candidate { prefix, .. }, pass, .. } = *builder;
    let preprocessed = match preprocess(builder, &pass.omitted.poison()) {
        Ok(preprocessed) => preprocessed,
        // The build of its own meets any fault that is not the sharing's, and records it.
        Err(Refusal::Unfit(_) | Refusal::Unproven(_)) => return Ok(None),
        Err(other) => return Err(other),
    };
    let headers = builder.headers.as_deref().unwrap_or_default();
    // Under any other scope the screen refuses a project's header, and that holds for all targets.
    let is_own = |header: &PathBuf| pass.own_headers.contains(header);
    if source.scope == PreambleScope::All && !headers.iter().all(is_own) {
        return Ok(None);
    }
    let Some(names) = SearchedNames::of(&pass.shared.cc1, &prefix.text, headers) else {
        return Ok(None);
    };
    let exposure = Exposure { names, headers: headers.iter().map(Name::from).collect() };
    Ok(pass.omitted.spares(prefix, &exposure).then_some((preprocessed, exposure)))
}

/// Screens the prefix, precompiles it and audits the result: the cheapest check first.
fn build(builder: &mut PchBuilder, preprocessed: &Preprocessed) -> Result<Built, Refusal> {
    let PchBuilder { source, candidate: Candidate { prefix, .. }, pass, recipe, .. } = *builder;
    let Preprocessed { prefix_file, text } = preprocessed;
    let headers = builder.headers.clone().unwrap_or_default();
    let screen = Screen {
        cc1: &recipe.cc1,
        prefix,
        prefix_file,
        headers: &headers,
        own: &pass.own_headers,
        takes_project_headers: source.scope == PreambleScope::All,
    };
    let screened = screen.check(text).map_err(Refusal::Unfit)?;

    let canary = audit::source(prefix, &screened.watched);
    let audit_file = builder.add_source("audit", LOCAL_AUDIT, &canary)?;
    if !prefix.repeated.is_empty() {
        audit::require_repeatable(builder, &audit_file)?;
    }
    let precompiled = precompile(builder, prefix_file)?;
    let with_preamble = audit::compile_canary(builder, &audit_file, &precompiled)?;
    // The toolchain's headers are known to differ between GPUs in nothing that an audit sees.
    let is_audited = pass.is_witness || screened.has_project_headers;
    let plain = is_audited.then(|| audit::compile_plainly(builder, &audit_file)).transpose()?;
    let orders = plain.as_ref().map(|plain| audit::compare(builder, plain, &with_preamble));

    let known: HashSet<_> = headers.iter().map(|path| path.as_os_str()).collect();
    let mut pch_only_paths = headers_of(&with_preamble, &audit_file)?;
    pch_only_paths.retain(|path| !known.contains(path.as_os_str()));
    pch_only_paths.push(prefix_file.clone());
    let load = ["-include-pch".into(), precompiled.into()];
    Ok(Built {
        key: builder.key(),
        options: builder.overlay.iter().cloned().chain(load).map(Name::from).collect(),
        headers: headers.into_iter().map(Name::from).collect(),
        has_project_headers: screened.has_project_headers,
        has_respelled_code: screened.has_respelled_code,
        pch_only_paths: pch_only_paths.into_iter().map(Name::from).collect(),
        orders: orders.transpose()?,
        saving: plain.map(|plain| plain.cost.saturating_sub(with_preamble.cost)),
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
