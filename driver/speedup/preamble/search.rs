//! Chooses a job's preamble: the longest that is stored and sound, or that is worth building.

use std::sync::{Arc, OnceLock};

use super::candidate::{self, Candidate, Pass, Source};
use super::demand::{self, Neighbours, Seen, Sightings};
use super::precompile::{self, Precompile, Task};
use super::prefix::Prefix;
use super::stored::{self, Built, Stored};
use super::substitute::{self, Preamble};
use crate::cache::Mark;
use crate::graph::{Job, Unit, UnitId};
use crate::invocation::Settings;
use crate::once_map::OnceMap;
use crate::reason::{Cause, Reason};
use crate::speedup::rewrite::{Offer, Site, Speedup};
use crate::speedup::{split, warm};
use crate::store::{Counter, Key};

/// The jobs that precompile, which the passes of a unit share.
type Builds = OnceMap<(UnitId, Key, Task), (Job, Arc<Precompile>)>;

#[derive(Default)]
pub struct Preambles(Arc<Builds>);

impl Speedup for Preambles {
    fn name(&self) -> &'static str {
        super::NAME
    }

    fn counters(&self) -> &'static [Counter] {
        &[precompile::BUILT, precompile::REFUSED, substitute::USED]
    }

    fn rewrite(&self, site: &Site) -> Result<Offer, Reason> {
        let Some((command, cc1)) = site.job.hip_compile() else { return Ok(Offer::None) };
        if warm::serves(site) {
            return Ok(Offer::None);
        }
        // Another preamble gives other bitcode, and would lose more in LLVM than it saves.
        let preferred = match site.history.mark_of(self.name()) {
            _ if !split::has_stored_work(site.job, site.history) => None,
            Some(mark) => mark.state,
            None => {
                return Err(Cause::NotWorthIt.because("LLVM's stored work was done without one"));
            }
        };
        let source = Arc::new(Source::new(site, command, cc1)?);
        let candidates = source.candidates_of(&source.path);
        if candidates.is_empty() {
            return Err(
                Cause::UnsafeHeader.because("it starts with none of the toolchain's own headers")
            );
        }
        let pass = &source.passes[0];
        let is_preferred = |other: &&Candidate| {
            [&pass.own, &pass.shared].iter().any(|recipe| Some(other.key(recipe)) == preferred)
        };
        if let Some(candidate) = candidates.iter().find(is_preferred)
            && let Standing::Judged(Ok(built)) = standing(&source, candidate)
        {
            return Preamble::new(&source, candidate, built).offer(site, None);
        }
        let Sightings { counts, of_itself } =
            demand::sightings(&source, &candidates, site.is_preview);
        let must_wait = split::was_heavy(site.history)
            && site.history.mark_of(self.name()).is_none()
            && of_itself < demand::HEAVY_SOURCES_WAIT;
        let search = Search {
            source,
            builds: Arc::clone(&self.0),
            candidates: candidates.into_iter().map(Arc::new).zip(counts).collect(),
            is_rebuild: of_itself > 0,
            may_build: !site.history.has_failed && !must_wait,
            neighbours: OnceLock::new(),
            has_built: false,
            refusal: None,
        };
        search.go_on(site)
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
    candidates: Vec<(Arc<Candidate>, Seen)>,
    is_rebuild: bool,
    /// Not for a user who is mending errors, and wants the next one soon.
    may_build: bool,
    neighbours: OnceLock<Neighbours>,
    has_built: bool,
    refusal: Option<Reason>,
}

impl Search {
    fn go_on(mut self, site: &Site) -> Result<Offer, Reason> {
        let mut why_not = Cause::New.because("its includes are new");
        while let Some((candidate, seen)) = self.candidates.pop() {
            let task = match standing(&self.source, &candidate) {
                Standing::Judged(verdict) => return self.decide(site, &candidate, verdict),
                Standing::Unchecked => Some(Task::CheckMacros),
                Standing::Unbuilt { .. } if !self.may_build => continue,
                Standing::Unbuilt { may_share } => self.worthy_build(&candidate, seen, may_share),
            };
            if let Some(task) = task {
                return Ok(self.prepare(site, candidate, task));
            }
            if seen.in_any_target != 0 {
                why_not = Cause::NotWorthIt.because("too few sources like it have come so far");
            }
        }
        Err(self.refusal.unwrap_or(why_not))
    }

    fn decide(
        self,
        site: &Site,
        candidate: &Candidate,
        verdict: Result<Built, Reason>,
    ) -> Result<Offer, Reason> {
        match verdict {
            Ok(built) => Preamble::new(&self.source, candidate, built).offer(site, self.refusal),
            Err(reason) => Self { refusal: self.refusal.or(Some(reason)), ..self }.go_on(site),
        }
    }

    fn worthy_build(&self, candidate: &Candidate, seen: Seen, may_share: bool) -> Option<Task> {
        let shared = may_share.then_some((Task::BuildShared, seen.in_any_target));
        let mut options = [(Task::Build, seen.in_this_target)].into_iter().chain(shared);
        if options.clone().all(|(_, seen)| seen <= 0) {
            return None;
        }
        let has_shorter = self.extends_a_stored_one(&candidate.prefix)?;
        let neighbours = || self.neighbours.get_or_init(|| Neighbours::of(&self.source));
        let more_will_come =
            |seen| self.is_rebuild || neighbours().will_repay(candidate.text, seen);
        options
            .find(|&(_, seen)| demand::repays_a_build(seen, has_shorter, || more_will_come(seen)))
            .map(|(task, _)| task)
    }

    /// `None` if the shorter candidates speak against building this prefix now.
    fn extends_a_stored_one(&self, prefix: &Prefix) -> Option<bool> {
        // After a refusal only the shortest is tried, since the others may well have the same fault.
        if self.has_built && !self.candidates.is_empty() {
            return None;
        }
        let (mut has_shorter, mut has_tried) = (false, false);
        for (shorter, _) in &self.candidates {
            // Lifted includes may be refused just for that, which says nothing of their header.
            let is_part = shorter.prefix.repeated.is_empty() || !prefix.repeated.is_empty();
            match standing(&self.source, shorter) {
                Standing::Judged(Err(_)) if is_part => return None,
                Standing::Judged(Err(_)) => has_tried = true,
                Standing::Judged(Ok(_)) | Standing::Unchecked => has_shorter = true,
                Standing::Unbuilt { .. } => {}
            }
        }
        // The toolchain's headers come first. They seldom fail, and they serve every target.
        let shortest = self.candidates.first().map_or(prefix, |(shortest, _)| &shortest.prefix);
        let must_wait = prefix.names_project_header && !shortest.names_project_header;
        (!must_wait || has_shorter || has_tried).then_some(has_shorter)
    }

    fn prepare(self, site: &Site, candidate: Arc<Candidate>, task: Task) -> Offer {
        let unit = site.job.unit;
        let build = |(index, pass): (usize, &Pass)| {
            let job = || Precompile::job(&self.source, &candidate, index, task, unit);
            self.builds.get((unit, candidate.key(&pass.own), task), job)
        };
        let (mut jobs, builds): (Vec<_>, Vec<_>) =
            self.source.passes.iter().enumerate().map(build).unzip();
        // The witnesses start first, since a refusal of theirs ends the other builds.
        if !self.source.passes[0].is_witness {
            jobs.rotate_left(1);
        }
        let reach_verdict = move |site: &Site| {
            let verdict = stored::verdict(builds.iter().map(|build| build.result()).collect());
            let cut_short = Err(Cause::Failure.because("its build was cut short"));
            let verdict = verdict.unwrap_or(cut_short);
            let is_build = task != Task::CheckMacros;
            if let (true, Err(refusal)) = (is_build, &verdict) {
                self.postpone_after(&candidate, refusal);
            }
            Self { has_built: self.has_built || is_build, ..self }.decide(site, &candidate, verdict)
        };
        Offer::Prepare(jobs, Box::new(reach_verdict))
    }

    /// Keeps the next sources from trying one shorter prefix each, which may all have the fault.
    fn postpone_after(&self, tried: &Candidate, refusal: &Reason) {
        let between = self.candidates.iter().skip(1).map(|(candidate, _)| &**candidate);
        match refusal.cause {
            Cause::UnsafeHeader => demand::postpone(&self.source, between),
            Cause::OptionChanged => demand::postpone_sharing(&self.source, between.chain([tried])),
            _ => {}
        }
    }
}

/// What the cache holds of a candidate, for all the passes that must vouch for it.
enum Standing {
    Judged(Result<Built, Reason>),
    /// Other targets share it, and it has yet to be checked against this one's macros.
    Unchecked,
    Unbuilt {
        may_share: bool,
    },
}

fn standing(source: &Source, candidate: &Candidate) -> Standing {
    let found: Vec<_> =
        source.passes.iter().map(|pass| stored::find(source, candidate, pass)).collect();
    let is_built = found.iter().all(|one| matches!(one, Stored::Known(_) | Stored::Unchecked(..)));
    let may_share = !candidate.prefix.names_project_header
        && !found.iter().any(|one| matches!(one, Stored::Unfitting));
    match stored::verdict(found.into_iter().map(Stored::known).collect()) {
        Some(verdict) => Standing::Judged(verdict),
        None if is_built => Standing::Unchecked,
        None => Standing::Unbuilt { may_share },
    }
}
