//! Takes one job a stage further.
//!
//! ```text
//! look up -> offer to the next speed-up -> [its jobs run] -> guard -> store -> deliver
//!    |           ^           |                                 |        ^         ^
//!    |           +-----------|------------ fall back ----------+        |         |
//!    |                       +-- none is left: run it -------------------+         |
//!    +-- hit ----------------------------------------------------------------------+
//! ```

use std::sync::Arc;

use anyhow::Result;

use super::event::Lookup;
use super::launcher::JobLauncher;
use super::log::Log;
use super::setup::Setup;
use super::tally::Tally;
use super::task::{Attempt, End, Pending, Replaced, Role, Stage, Step};
use super::verdict::{self, Objection};
use super::{clock, verify};
use crate::cache::{Entry, Fallback, Mark, Memo, Provenance};
use crate::graph::{Artifact, Job, Launcher, Op, Outcome};
use crate::reason::{Cause, Reason};
use crate::remote::worker;
use crate::speedup::{Done, Offer, Sequel, Site};
use crate::store::Counter;
use crate::tools::{Command, assertions};

/// A speed-up's next offer.
type GoOn<'a> = Box<dyn FnOnce(&Site) -> Result<Offer, Reason> + 'a>;

pub struct Runner<'a, 'l> {
    pub setup: &'a Setup<'a>,
    pub job: &'a Job,
    pub role: Role,
    pub is_baseline: bool,
    pub inputs: &'a [Artifact],
    pub launcher: &'a JobLauncher<'l>,
}

impl<'l> Runner<'_, 'l> {
    pub fn run(&self, stage: Stage, children: Vec<(End, Log)>) -> Result<Step> {
        let must_hold =
            self.is_baseline && !self.job.follows.is_empty() && !matches!(stage, Stage::Held(..));
        let may_retry = self.is_baseline && !matches!(stage, Stage::Held(..));
        let step = match (&self.job.op, stage) {
            (_, Stage::Held(end, replaced)) => Step::End(end, replaced),
            (_, Stage::Replaced(outcome)) => outcome.into(),
            (Op::Builtin(builtin), _) => {
                let contents = builtin.run(self.inputs, self.launcher)?;
                let outputs = self.job.outputs.iter().zip(contents);
                let outputs = outputs.map(|(file, content)| Artifact { kind: file.kind, content });
                Outcome::success(outputs.collect()).into()
            }
            (Op::Run(command), Stage::Start) => self.start(command, 0)?,
            (Op::Run(command), Stage::Preparing(attempt, go_on)) => {
                for (_, log) in children {
                    self.launcher.add_loss(log.cpu());
                    self.launcher.log().add_part(log);
                }
                self.offer(command, attempt, Some(go_on))?
            }
            (Op::Run(command), Stage::Begun(attempt, sequel)) => {
                self.go_on(command, attempt, sequel, children)?
            }
            (Op::Run(command), Stage::Rewritten(attempt, pending)) => {
                self.conclude(command, attempt, pending, children)?
            }
        };
        let step = if may_retry { self.retry(step)? } else { step };
        match step {
            Step::End(end @ End::Ran(..), replaced) if must_hold => {
                Ok(Step::Wait(Vec::new(), Stage::Held(end, replaced).into()))
            }
            Step::End(End::Ran(mut outcome, provenance), replaced) => {
                if self.is_baseline {
                    self.launcher.publish_side_outputs(&outcome)?;
                }
                self.launcher.deliver(&mut outcome)?;
                Ok(Step::End(End::Ran(outcome, provenance), replaced))
            }
            step => Ok(step),
        }
    }

    /// Gives a GPU's front end that failed on libstdc++'s assertions a second try, under its own key.
    fn retry(&self, step: Step) -> Result<Step> {
        if let (Step::End(End::Ran(outcome, _), _), Some(command)) = (&step, self.job.command())
            && !outcome.succeeded()
            && let Some(command) = assertions::without_assertions(command, &outcome.stderr)
        {
            self.launcher.explain("failed on _GLIBCXX_ASSERTIONS, so it ran again without");
            // A speed-up would rewrite the job's own command, not this one.
            return self.start(&command.into(), self.setup.speedups.len());
        }
        Ok(step)
    }

    /// `next` is the first speed-up to be offered the job.
    fn start(&self, command: &Arc<Command>, next: usize) -> Result<Step> {
        let plainly = || Ok(self.launcher.launch(command, self.inputs)?.into());
        let bypass = |reason: &Reason| {
            self.tally().bypass(reason);
            plainly()
        };
        let cache = match (self.setup.cache, &self.role) {
            (_, Role::Substitute { history, next }) => {
                return self.offer(command, Attempt::new(Arc::clone(history), *next), None);
            }
            (None, _) => return plainly(),
            _ if command.is_driver() => return plainly(),
            (Some(Err(fault)), _) => return bypass(fault),
            (Some(Ok(cache)), _) => cache,
        };
        let mut memo = match Memo::open(cache, command, self.inputs) {
            Ok(memo) => memo,
            Err(reason) => return bypass(&reason),
        };
        let accepts = &|mark: &Mark| self.accept(mark);
        let miss = match memo.find(accepts) {
            Ok(entry) => {
                self.tally().count(Counter::HIT, Lookup::Hit);
                self.launcher.explain("hit");
                let (outcome, provenance) = self.serve(command, entry, &mut memo)?;
                return Ok(End::Ran(outcome, provenance).into());
            }
            Err(miss) => miss,
        };
        if let Err(reason) = memo.begin() {
            return bypass(&reason);
        }
        let (entry, miss) = match memo.adapt(accepts, miss, &self.setup.graph.typed) {
            Ok((entry, how)) => {
                self.tally().count(Counter::HIT, Lookup::Hit);
                self.launcher.explain(&format!("hit, {how}"));
                (Some(entry), None)
            }
            Err(miss) => {
                self.launcher.explain_why("missed", &miss);
                let fetched = memo.fetch(accepts, self.launcher);
                (fetched.inspect(|_| self.tally().count(Counter::SERVED, Lookup::Hit)), Some(miss))
            }
        };
        if let Some(entry) = entry {
            let (outcome, provenance) = self.serve(command, entry, &mut memo)?;
            let manifest = memo.track(&outcome);
            memo.store(&outcome, &provenance, manifest, self.launcher);
            return Ok(End::Ran(outcome, provenance).into());
        }
        let history = match &self.role {
            Role::Part(history) if command.frontend().is_none() => Arc::clone(history),
            _ => Arc::new(memo.history().clone()),
        };
        let mut attempt = Attempt { memo: Some(memo), miss, ..Attempt::new(history, next) };
        if let Some(veto) = &attempt.history.veto {
            self.launcher.explain_why("no speed-up", veto);
            attempt.next = self.setup.speedups.len();
        }
        self.offer(command, attempt, None)
    }

    /// The outcome that `entry` holds, and the speed-ups that made it.
    fn serve(
        &self,
        command: &Command,
        entry: Entry,
        memo: &mut Memo,
    ) -> Result<(Outcome, Provenance)> {
        let (outcome, made_with) = entry.restore(self.launcher)?;
        self.tally().spare(outcome.cost);
        self.verify(command, (&outcome, &made_with), memo)?;
        Ok((outcome, Provenance { made_with, fallbacks: Vec::new() }))
    }

    /// Offers the job to the speed-ups that are left, and runs it if none takes it. `go_on` stands for
    /// the first, if that has had jobs run.
    fn offer(
        &self,
        command: &Command,
        mut attempt: Attempt,
        mut go_on: Option<GoOn>,
    ) -> Result<Step> {
        let Setup { graph, settings, speedups, cpus, .. } = self.setup;
        while let (Some(speedup), Some(cache)) =
            (speedups.get(attempt.next), self.setup.open_cache())
        {
            self.launcher.require_needed()?;
            let (job, inputs, history, name) =
                (self.job, self.inputs, &attempt.history, speedup.name());
            let site = Site {
                job,
                inputs,
                graph,
                history,
                cache,
                settings,
                cores: cpus.most(),
                is_preview: false,
            };
            let offer = match (go_on.take(), history.against(name)) {
                (Some(go_on), _) => go_on(&site),
                (None, Some(reason)) => Err(reason),
                (None, None) => speedup.rewrite(&site),
            };
            match (offer, attempt.spent) {
                (Ok(Offer::Prepare(jobs, go_on)), _) => {
                    return Ok(Step::wait(
                        jobs,
                        Role::Part(Arc::default()),
                        Stage::Preparing(attempt, go_on),
                    ));
                }
                (Ok(Offer::Begin(jobs, sequel)), _) => {
                    let (history, next) = (Arc::clone(history), attempt.next + 1);
                    let role = Role::Substitute { history, next };
                    return Ok(Step::wait(jobs, role, Stage::Begun(attempt, sequel)));
                }
                (Ok(Offer::Rewrite(rewrite)), _) => {
                    attempt.pass_on();
                    return Ok(Step::rewrite(name, *rewrite, Some(attempt)));
                }
                (Ok(Offer::Done(done)), _) => {
                    let Done { mut outcome, level, state } = *done;
                    outcome.outputs.retain(|output| job.output(output.kind).is_some());
                    attempt.provenance.made_with.push(Mark { speedup: name.into(), level, state });
                    return self.store(command, attempt, outcome, Vec::new());
                }
                (Ok(Offer::None), _) => {}
                (Err(reason), None) => self.launcher.explain_why(&format!("no {name}"), &reason),
                (Err(reason), Some(spent)) => {
                    self.tally().fall_back(&reason, spent);
                    attempt.provenance.fallbacks.push(Fallback { speedup: name.into(), reason });
                }
            }
            attempt.pass_on();
        }
        let outcome = self.launch(command, attempt.memo.as_mut())?;
        self.store(command, attempt, outcome, Vec::new())
    }

    /// Runs the command as it is, on a worker if it suits one.
    fn launch(&self, command: &Command, memo: Option<&mut Memo>) -> Result<Outcome> {
        let cache = self.setup.open_cache().filter(|_| worker::suits(command, self.inputs));
        let remote = cache.and_then(|it| Some((it.workers()?, it.tracker.tool(&command.program)?)));
        let Some((server, tool)) = remote else {
            return self
                .launcher
                .launch(clock::watched(command).as_ref().unwrap_or(command), self.inputs);
        };
        let outcome = worker::run(server, &tool, command, self.inputs, self.launcher)?;
        if let Some(memo) = memo {
            self.verify(command, (&outcome, &[]), memo)?;
        }
        Ok(outcome)
    }

    /// Hands a speed-up the outcomes of the jobs with which it has begun the work.
    fn go_on(
        &self,
        command: &Command,
        mut attempt: Attempt,
        sequel: Sequel,
        children: Vec<(End, Log)>,
    ) -> Result<Step> {
        *attempt.spent.get_or_insert_default() += children.iter().map(|(_, log)| log.cpu()).sum();
        let go_on: GoOn = match verdict::gather(children, &mut attempt.provenance, self.launcher) {
            Ok(outcomes) => Box::new(|site| sequel(site, outcomes, self.launcher)),
            Err(Objection::FallBack(reason)) => Box::new(|_| Err(reason)),
            Err(Objection::End(end)) => return Ok((*end).into()),
        };
        self.offer(command, attempt, Some(go_on))
    }

    /// Accepts a rewrite whose jobs have ended, or falls back.
    fn conclude(
        &self,
        command: &Command,
        attempt: Option<Attempt>,
        pending: Pending,
        children: Vec<(End, Log)>,
    ) -> Result<Step> {
        let mark = pending.mark.clone();
        let spent = children.iter().map(|(_, log)| log.cpu()).sum();
        match (verdict::judge(self.job, pending, children, self.launcher), attempt) {
            (Ok((outcome, inner, replaced)), Some(mut attempt)) => {
                attempt.provenance.made_with.push(mark);
                attempt.provenance.add(inner);
                self.store(command, attempt, outcome, replaced)
            }
            (Ok((outcome, inner, replaced)), None) => {
                Ok(Step::End(End::Ran(outcome, inner), replaced))
            }
            (Err(Objection::End(end)), _) => Ok((*end).into()),
            (Err(Objection::FallBack(reason)), attempt) => {
                self.tally().fall_back(&reason, spent);
                let Some(mut attempt) = attempt else {
                    return Ok(Step::Wait(Vec::new(), Stage::Start.into()));
                };
                attempt.provenance.fallbacks.push(Fallback { speedup: mark.speedup, reason });
                self.offer(command, attempt, None)
            }
        }
    }

    /// Ends an attempt. A substitute only hands its outcome on.
    fn store(
        &self,
        command: &Command,
        Attempt { memo, miss, mut provenance, .. }: Attempt,
        mut outcome: Outcome,
        mut replaced: Vec<Replaced>,
    ) -> Result<Step> {
        let Some(mut memo) = memo else {
            return Ok(Step::End(End::Ran(outcome, provenance), replaced));
        };
        let reads_clock = clock::may_be_read(command, &outcome);
        let manifest = if reads_clock {
            Err(Cause::Untrackable
                .because(format!("it reads the date or the time; {}", crate::deps::FIX_CLOCK)))
        } else if outcome.succeeded() {
            memo.track(&outcome)
        } else {
            Err(Cause::Failure.because("it failed"))
        };
        match manifest.as_ref().err().filter(|reason| reason.cause != Cause::Failure) {
            Some(reason) => {
                // What a speed-up took from the cache holds only for files that can be tracked.
                if reads_clock || provenance.made_with.iter().any(|mark| mark.state.is_some()) {
                    self.tally().fall_back(reason, outcome.cost);
                    for later in replaced.drain(..) {
                        self.launcher.log().add_part(later.log);
                    }
                    (outcome, provenance.made_with) =
                        (self.launcher.launch(command, self.inputs)?, Vec::new());
                }
                self.tally().bypass(reason);
            }
            None => {
                miss.into_iter().for_each(|it| self.tally().count(Counter::MISS, Lookup::Miss(it)))
            }
        }
        if !provenance.made_with.is_empty() {
            self.verify(command, (&outcome, &provenance.made_with), &mut memo)?;
        }
        memo.store(&outcome, &provenance, manifest, self.launcher);
        Ok(Step::End(End::Ran(outcome, provenance), replaced))
    }

    fn accept(&self, mark: &Mark) -> Result<(), Reason> {
        let Setup { graph, settings, speedups, .. } = self.setup;
        let speedup = speedups.iter().find(|speedup| speedup.name() == mark.speedup);
        let speedup =
            speedup.ok_or(Cause::Setting.because("an unknown speed-up made its result"))?;
        speedup.accept(mark, settings, graph.unit(self.job.unit))
    }

    fn verify(&self, command: &Command, made: (&Outcome, &[Mark]), memo: &mut Memo) -> Result<()> {
        if !self.setup.settings.verify {
            return Ok(());
        }
        let link = self.setup.graph.device_link_of(self.job).and_then(|(_, link)| link.command());
        verify::verify(command, (self.inputs, link), made, memo, self.launcher)
    }

    fn tally(&self) -> Tally<'_, 'l> {
        let cache = self.setup.open_cache().map(Arc::as_ref);
        Tally { cache, is_own: matches!(self.role, Role::Own), launcher: self.launcher }
    }
}
