//! Split compilation: a pass becomes a front end that writes bitcode, and a back end.
//!
//! ```text
//! front end -> mask -> back end -> guard, which takes the mask off
//! ```
//!
//! The back end is keyed on the bitcode. An edit that leaves this pass's code as it was, such as one
//! to the other side's, so skips LLVM.

mod as_key;
mod mask;
mod pass;
mod traces;
mod warnings;
mod weight;

use std::sync::Arc;

pub use self::pass::NAME;
use self::pass::{GENERATED, MAY_BE_IN_PARTS, Pass, SKIPPED};
pub use self::weight::{has_stored_work, looks_light, was_heavy};
use super::kernels::Kernels;
use super::rewrite::{Guard, Offer, Rewrite, Site, Speedup};
use super::warm;
use crate::cache::Mark;
use crate::graph::{Job, Unit};
use crate::invocation::Settings;
use crate::reason::{Cause, Reason};
use crate::store::Counter;
use crate::tools::{Cc1Option, Class};

pub struct Split;

impl Speedup for Split {
    fn name(&self) -> &'static str {
        NAME
    }

    fn counters(&self) -> &'static [Counter] {
        &[SKIPPED, GENERATED]
    }

    fn rewrite(&self, site: &Site) -> Result<Offer, Reason> {
        let Some(pass) = Pass::of(site) else { return Ok(Offer::None) };
        let cc1 = &pass.cc1;
        let is_exact =
            |option: &Cc1Option| cc1.allows(option, Class::Split) || option.is(Class::Preloaded);
        let is_listed = |option: &&Cc1Option| is_exact(option) || option.is(Class::SplitAsKey);
        if let Some(option) = cc1.options.iter().find(|option| !is_listed(option)) {
            return Err(option.unlisted());
        }
        // A constant that the front end made and dropped still marks its symbols in `.llvm_addrsig`.
        // Bitcode lacks it, and only the optimiser would remove it.
        if !cc1.is_for_device() && !cc1.is_optimised() {
            return Err(Cause::UnlistedOption.because("the host's code is not optimised"));
        }
        let has_workers = site.cache.workers().is_some() && cc1.is_for_device();
        let is_new = site.history.object_size.is_none();
        if !cc1.options.iter().all(is_exact) || as_key::is_needed(&pass, is_new) {
            as_key::offer(pass, site)
        } else if has_workers || weight::is_heavy(site, cc1) || warm::serves(site) {
            // A warm compiler makes one kind of output, so all that share it are split.
            Ok(Offer::Rewrite(split(pass, site.job).into()))
        } else {
            Err(weight::too_light())
        }
    }

    fn accept(&self, mark: &Mark, settings: &Settings, unit: &Unit) -> Result<(), Reason> {
        if mark.level == MAY_BE_IN_PARTS { Kernels.accept(mark, settings, unit) } else { Ok(()) }
    }
}

fn split(pass: Pass, job: &Job) -> Rewrite {
    let (front, mask) = pass.front_jobs(job);
    let back = Job::run(pass.back_end(), mask.outputs.clone(), vec![pass.code.draft()]);
    let store = Arc::clone(&pass.cache.store);
    let guard: Guard = Box::new(move |outcome, followers, launcher| {
        let [masked, back_end] = followers else { return Ok(()) };
        let front_end_cost = outcome.cost.saturating_sub(back_end.cost);
        let kind = pass.code.kind;
        let trace = || traces::find(&masked.read(pass.mask.kind)?, &back_end.read(kind)?, kind);
        let trace = trace().map_err(|error| Cause::Failure.because(error.to_string()))?;
        // From bitcode, LLVM's warnings lack their source lines, and obey no pragma.
        if trace.is_some() || !back_end.is_clean() {
            let is_of_use = trace.is_none() && warnings::are_the_optimisers(&back_end.stderr);
            if !is_of_use {
                launcher.add_loss(back_end.cost);
            }
            let why = trace.as_deref().unwrap_or("LLVM has a warning");
            launcher.explain(&format!("ran again from the source, since {why}"));
            as_key::remember_need(&pass);
            outcome.cost = front_end_cost;
            let back_end = is_of_use.then_some(back_end);
            return as_key::complete(&pass, masked, back_end, outcome, launcher);
        }
        outcome.front_end_cost = Some(front_end_cost);
        pass.deliver(back_end, outcome, launcher)?;
        if back_end.is_cached {
            store.count(SKIPPED);
            launcher.explain(pass::SAME_BITCODE);
        } else {
            store.count(GENERATED);
            launcher.explain("split at bitcode");
        }
        Ok(())
    });
    Rewrite::new(front, vec![mask.into(), back.beside(job).into()], guard)
}
