//! Code generation kernel by kernel. The optimiser still sees the whole module.
//!
//! ```text
//!                  +-> frame ----+
//! optimise -> cut -+-> batch ... +-> merge -> object
//!                  +-> (cache) --+
//! ```
//!
//! A *batch* is a module of kernels that the cache lacks. The *frame* is the module with all else,
//! and with stubs in the place of kernels. The merged object is the plain job's, byte for byte.

mod batches;
mod canary;
mod carryover;
#[cfg(fuzzing)]
pub mod exercise;
mod frame;
mod framing;
mod generator;
mod order;
mod parts;
mod screen;
mod table;
mod work;

use std::sync::Arc;

use self::canary::Canary;
use self::generator::Generator;
use self::work::{GENERATED, NAME, REUSED, Work};
use super::rewrite::{Done, Offer, Site, Speedup};
use super::split::looks_light;
use crate::cache::Mark;
use crate::formats;
use crate::graph::{Artifact, File, Job, Launcher, Outcome, Unit};
use crate::invocation::Settings;
use crate::reason::{Cause, Reason};
use crate::store::{Counter, Key};
use crate::tools::{Cc1, Cc1Option, Class, FileType, is_amd_gpu};

/// For a smaller object, LLVM's code generator takes less than about half a second.
const HEAVY_OBJECT: usize = 64 << 10;

/// The same for bitcode that is yet to be optimised.
const HEAVY_BITCODE: usize = 96 << 10;

pub struct Kernels;

impl Speedup for Kernels {
    fn name(&self) -> &'static str {
        NAME
    }

    fn counters(&self) -> &'static [Counter] {
        &[REUSED, GENERATED]
    }

    fn rewrite(&self, site: &Site) -> Result<Offer, Reason> {
        let (job, Some(command)) = (site.job, site.job.command()) else { return Ok(Offer::None) };
        let Some(cc1) = command.cc1().filter(|cc1| is_heavy_gpu_pass(site, cc1)) else {
            return Ok(Offer::None);
        };
        require_on(site.settings)?;
        require_listed(cc1)?;
        let generator = Generator::new(command, cc1, site.cache)?;
        if site.cache.is_condemned(state(&generator)) {
            return Err(Cause::Mismatch.because("FATCC_VERIFY found one of this clang's wrong"));
        }
        let mut outputs = vec![File::temporary(FileType::PrintedIr, "optimised.ll")];
        outputs.extend(job.output(FileType::HeaderList).map(File::draft));
        let optimise = Job::run(generator::optimiser(command), job.inputs.clone(), outputs);
        let mut jobs = vec![optimise.beside(job)];
        let canary = Canary { generator: generator.clone(), cache: Arc::clone(site.cache) };
        match canary.verdict() {
            Some(verdict) => verdict?,
            None => jobs.push(Job::builtin(canary, Vec::new(), Vec::new()).beside(job)),
        }
        Ok(Offer::Begin(
            jobs,
            Box::new(|site, outcomes, launcher| cut(generator, site, outcomes, launcher)),
        ))
    }

    fn accept(&self, _: &Mark, settings: &Settings, _: &Unit) -> Result<(), Reason> {
        require_on(settings)
    }
}

/// Goes on once the optimiser has run. What that has said, the plain job would have.
fn cut(
    generator: Generator,
    site: &Site,
    outcomes: Vec<Outcome>,
    launcher: &dyn Launcher,
) -> Result<Offer, Reason> {
    let optimised = outcomes.into_iter().next().filter(Outcome::succeeded);
    let mut outcome = optimised.ok_or_else(|| Cause::Failure.because("it failed"))?;
    let state = Some(state(&generator));
    let begin = || {
        launcher.claim_core()?;
        Work::begin(&outcome.read(FileType::PrintedIr)?, generator, site)
    };
    let (work, jobs) = begin().map_err(refusal)?;
    let merge = move |site: &Site, outcomes: Vec<Outcome>, launcher: &dyn Launcher| {
        let (object, cost) =
            work.finish(&outcomes, &site.cache.store, launcher).map_err(refusal)?;
        let content = launcher.keep(object).map_err(refusal)?;
        outcome.set(Artifact { kind: FileType::Object, content });
        outcome.cost += cost;
        Ok(Offer::Done(Done { outcome, level: 0, state }.into()))
    };
    Ok(Offer::Begin(jobs, Box::new(merge)))
}

/// Whether `cc1` makes a GPU's object, and seems to have several kernels that take a while.
fn is_heavy_gpu_pass(site: &Site, cc1: &Cc1) -> bool {
    let makes_object = cc1.is_for_device()
        && is_amd_gpu(&cc1.text("-triple"))
        && cc1.code_type() == Some(FileType::Object);
    let last_was_heavy = site.history.object_size.map(|size| size >= HEAVY_OBJECT);
    match site.inputs {
        _ if !makes_object || last_was_heavy == Some(false) => false,
        [] if cc1.is_language("hip") => {
            last_was_heavy.is_some() || !looks_light(cc1, &site.cache.tracker.disk)
        }
        [input] if input.kind == FileType::CodeInput => input.content.read().is_ok_and(|bitcode| {
            (last_was_heavy.is_some() || bitcode.len() >= HEAVY_BITCODE)
                && formats::kernel_count(&bitcode).is_ok_and(|count| count > 1)
        }),
        _ => false,
    }
}

fn require_on(settings: &Settings) -> Result<(), Reason> {
    if settings.split { Ok(()) } else { Err(Cause::Setting.because("FATCC_SPLIT is off")) }
}

/// The options are those of the split at bitcode, less a few.
fn require_listed(cc1: &Cc1) -> Result<(), Reason> {
    let is_listed = |option: &&Cc1Option| {
        let name = option.name();
        let llvm_name =
            format!("-{}", name.trim_start_matches('-').split('=').next().unwrap_or_default());
        (cc1.allows(option, Class::Split) || option.is_any(&[Class::SplitAsKey, Class::Preloaded]))
            && !option.is(Class::WholeModule)
            && (!option.is(Class::Llvm) || table::lists(table::LLVM_OPTIONS, &llvm_name))
    };
    if let Some(option) = cc1.options.iter().find(|option| !is_listed(option)) {
        return Err(option.unlisted());
    }
    match cc1.is_optimised() {
        true => Ok(()),
        false => Err(Cause::NotWorthIt.because("it is not optimised")),
    }
}

/// What `FATCC_VERIFY` condemns if a result proves wrong: this speed-up, for that clang.
fn state(generator: &Generator) -> Key {
    Key::of("kernel split").key(generator.compiler).finish()
}

fn refusal(error: anyhow::Error) -> Reason {
    let cause = if error.is::<formats::Error>() { Cause::UnlistedCode } else { Cause::Failure };
    error.downcast().unwrap_or_else(|error| cause.because(error.to_string()))
}
