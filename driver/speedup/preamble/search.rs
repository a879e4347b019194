//! Chooses a job's preamble: the longest that is stored and sound, or that is worth building.

use std::sync::Arc;

use super::candidate::{self, Candidate, Source};
use super::precompile::{self, Precompile};
use super::stored::{self, Built};
use super::substitute::{self, Preamble};
use super::usage_counts;
use crate::cache::Mark;
use crate::graph::{Job, Unit, UnitId};
use crate::invocation::{PreambleScope, Settings};
use crate::once_map::OnceMap;
use crate::reason::{Cause, Reason};
use crate::speedup::rewrite::{Offer, Site, Speedup};
use crate::speedup::split;
use crate::store::{Counter, Key};

/// The jobs that precompile, which the passes of a unit share.
type Builds = OnceMap<(UnitId, Key), (Job, Arc<Precompile>)>;

#[derive(Default)]
pub struct Preambles(Arc<Builds>);

impl Speedup for Preambles {
    fn name(&self) -> &'static str {
        "preamble"
    }

    fn counters(&self) -> &'static [Counter] {
        &[precompile::BUILT, precompile::REFUSED, substitute::USED]
    }

    fn rewrite(&self, site: &Site) -> Result<Offer, Reason> {
        let Some((command, cc1)) = site.job.hip_compile() else { return Ok(Offer::None) };
        // Another preamble gives other bitcode, and would lose more in LLVM than it saves.
        let preferred = match site.history.mark_of(self.name()) {
            _ if !split::has_stored_work(site.job, site.history) => None,
            Some(mark) => mark.state,
            None => {
                return Err(Cause::NotWorthIt.because("LLVM's stored work was done without one"));
            }
        };
        let source = Arc::new(Source::new(site, command, cc1)?);
        let candidates = source.candidates(site.settings.preamble == PreambleScope::All);
        if candidates.is_empty() {
            return Err(
                Cause::UnsafeHeader.because("it starts with none of the toolchain's own headers")
            );
        }
        let is_preferred = |other: &&Candidate| Some(other.key(&source.passes[0])) == preferred;
        if let Some(candidate) = candidates.iter().find(is_preferred)
            && let Some(Ok(built)) = stored_verdict(&source, candidate)
        {
            return Preamble::new(&source, candidate, built).offer(site, None);
        }
        let texts = candidates.iter().map(|candidate| candidate.text);
        let uses = usage_counts::add(&site.cache.store, source.usage, texts, site.is_preview);
        let candidates = candidates.into_iter().map(Arc::new).zip(uses).collect();
        let builds = Arc::clone(&self.0);
        Search { source, builds, candidates, has_built: false, refusal: None }.go_on(site)
    }

    fn accept(&self, mark: &Mark, settings: &Settings, unit: &Unit) -> Result<(), Reason> {
        if mark.level > candidate::scope(settings, unit) as u8 {
            let why = "its result was made with a preamble that FATCC_PREAMBLE rules out";
            return Err(Cause::Setting.because(why));
        }
        Ok(())
    }
}

/// One job's search, from its longest candidate to its shortest.
struct Search {
    source: Arc<Source>,
    builds: Arc<Builds>,
    /// Those that are left, each with how often it was seen before.
    candidates: Vec<(Arc<Candidate>, i32)>,
    has_built: bool,
    refusal: Option<Reason>,
}

impl Search {
    fn go_on(mut self, site: &Site) -> Result<Offer, Reason> {
        while let Some((candidate, uses)) = self.candidates.pop() {
            match stored_verdict(&self.source, &candidate) {
                Some(verdict) => return self.decide(site, &candidate, verdict),
                // A user who is mending errors wants the next one soon.
                None if !site.history.has_failed && self.is_worth_building(uses) => {
                    return Ok(self.build(site, candidate));
                }
                None => {}
            }
        }
        Err(self.refusal.unwrap_or(Cause::New.because("its includes are new")))
    }

    fn decide(
        self,
        site: &Site,
        candidate: &Candidate,
        verdict: Result<Built, Reason>,
    ) -> Result<Offer, Reason> {
        match verdict {
            Ok(built) => Preamble::new(&self.source, candidate, built).offer(site, self.refusal),
            Err(refusal) => Self { refusal: Some(refusal), ..self }.go_on(site),
        }
    }

    /// After a refusal only the shortest is tried, since the others may well have the same fault.
    /// For the same reason, no prefix that extends a refused one is.
    fn is_worth_building(&self, uses: i32) -> bool {
        if uses <= 0 || (self.has_built && !self.candidates.is_empty()) {
            return false;
        }
        let shorter = self.candidates.iter();
        let shorter: Vec<_> =
            shorter.filter_map(|(other, _)| stored_verdict(&self.source, other)).collect();
        shorter.iter().all(Result::is_ok)
            && usage_counts::pay_for_a_build(uses, !shorter.is_empty())
    }

    fn build(self, site: &Site, candidate: Arc<Candidate>) -> Offer {
        let build = |(index, pass)| {
            let key = (site.job.unit, candidate.key(pass));
            self.builds.get(key, || Precompile::job(&self.source, &candidate, index, site.job.unit))
        };
        let (jobs, builds): (_, Vec<_>) = self.source.passes.iter().enumerate().map(build).unzip();
        let reach_verdict = move |site: &Site| {
            let verdict = stored::verdict(builds.iter().map(|build| build.result()).collect());
            let cut_short = Err(Cause::Failure.because("its build was cut short"));
            Self { has_built: true, ..self }.decide(site, &candidate, verdict.unwrap_or(cut_short))
        };
        Offer::Prepare(jobs, Box::new(reach_verdict))
    }
}

fn stored_verdict(source: &Source, candidate: &Candidate) -> Option<Result<Built, Reason>> {
    let passes = source.passes.iter();
    stored::verdict(passes.map(|pass| stored::find(&source.cache, candidate, pass)).collect())
}
