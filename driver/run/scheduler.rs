//! Tells which job can run next, and reports the units in the order of the command line.

use std::io::{self, Read};
use std::ops::Range;
use std::time::{Duration, SystemTime};

use anyhow::{Context as _, Result};

use super::Context;
use super::report::Reporter;
use crate::plan::{Action, Artifact, File, FileId, Job, Kind, Outcome, Plan};

/// A job that has run.
pub struct Finished {
    pub result: Result<Outcome>,
    /// The times leave out its waits for a core.
    pub start: SystemTime,
    pub took: Duration,
    pub notes: Vec<String>,
}

impl Finished {
    pub fn succeeded(&self) -> Option<&Outcome> {
        self.result.as_ref().ok().filter(|outcome| outcome.status.success())
    }
}

enum State {
    Waiting,
    Running,
    Finished(Finished),
    /// Something that it needs has failed.
    Skipped,
}

impl State {
    fn finished(&self) -> Option<&Finished> {
        if let Self::Finished(finished) = self { Some(finished) } else { None }
    }
}

pub struct Scheduler<'a, 'r> {
    plan: &'a Plan,
    context: &'a Context,
    reporter: &'a mut Reporter<'r>,
    under_way: usize,
    states: Vec<State>,
    /// For each file, the job that makes it and its place among that job's outputs.
    makers: Vec<Option<(usize, usize)>>,
    /// The first job of the first unit that is not yet reported.
    reported: usize,
    /// For each unit, whether it runs without speed-ups.
    is_plain: Vec<bool>,
    stdin: Option<Artifact>,
}

/// A job whose inputs exist.
pub struct Ready {
    pub index: usize,
    pub inputs: Result<Vec<Artifact>>,
    /// Whether it must do without speed-ups.
    pub plainly: bool,
}

impl<'a, 'r> Scheduler<'a, 'r> {
    pub fn new(plan: &'a Plan, context: &'a Context, reporter: &'a mut Reporter<'r>) -> Self {
        let mut makers = vec![None; plan.files.len()];
        for (index, job) in plan.jobs.iter().enumerate() {
            for (place, file) in job.outputs.iter().enumerate() {
                makers[file.0] = Some((index, place));
            }
        }
        let states = plan.jobs.iter().map(|_| State::Waiting).collect();
        let is_plain = vec![context.cache.is_none(); plan.units.len()];
        Self {
            plan,
            context,
            reporter,
            under_way: 0,
            states,
            makers,
            reported: 0,
            is_plain,
            stdin: None,
        }
    }

    pub fn under_way(&self) -> usize {
        self.under_way
    }

    /// The first job that can run, which counts as running from now on.
    pub fn next_ready(&mut self) -> Option<Ready> {
        let index = loop {
            let ready = self.first_ready();
            // A report settles a unit's fate, on which other jobs may be waiting.
            if !self.report_settled() {
                break ready?;
            }
        };
        self.states[index] = State::Running;
        self.under_way += 1;
        let job = &self.plan.jobs[index];
        let inputs = job.inputs.iter().map(|&file| self.artifact(file)).collect();
        Some(Ready { index, inputs, plainly: self.is_plain[job.unit] })
    }

    pub fn finish(&mut self, index: usize, finished: Finished) {
        self.states[index] = State::Finished(finished);
        self.under_way -= 1;
    }

    /// Skips, on its way, the jobs that can no longer run.
    fn first_ready(&mut self) -> Option<usize> {
        for (index, job) in self.plan.jobs.iter().enumerate().skip(self.reported) {
            if !matches!(self.states[index], State::Waiting) {
                continue;
            }
            let makers = job.inputs.iter().filter_map(|file| Some(self.makers[file.0]?.0));
            let (mut is_ready, mut is_hopeless) = (true, false);
            for earlier in makers.chain(job.after.iter().copied()) {
                // Until it is reported, another unit may yet run again.
                let is_final = self.plan.jobs[earlier].unit == job.unit || earlier < self.reported;
                match &self.states[earlier] {
                    State::Finished(finished) if finished.succeeded().is_some() => {}
                    State::Finished(_) | State::Skipped if is_final => is_hopeless = true,
                    _ => is_ready = false,
                }
            }
            if is_hopeless {
                self.states[index] = State::Skipped;
            } else if is_ready {
                return Some(index);
            }
        }
        None
    }

    fn artifact(&mut self, file: FileId) -> Result<Artifact> {
        Ok(match (self.plan.file(file), &self.stdin) {
            (File::Existing(path), _) => Artifact::Disk(path.clone()),
            (File::Constant(_, bytes), _) => Artifact::Memory(bytes.clone()),
            (File::Stdin, Some(read)) => read.clone(),
            (File::Stdin, None) => {
                let mut bytes = Vec::new();
                io::stdin().read_to_end(&mut bytes).context("cannot read standard input")?;
                self.stdin.insert(self.context.scratch.keep(bytes)?).clone()
            }
            (File::Temporary(_) | File::Output(_) | File::Held(_), _) => {
                let made = |(job, place): (usize, usize)| {
                    self.states[job].finished()?.succeeded()?.outputs.get(place)
                };
                let made = self.makers[file.0].and_then(made);
                made.context("no job makes a file that another needs; please report this")?.clone()
            }
        })
    }

    /// If the first unit that is not yet reported is over, reports it or starts it again.
    fn report_settled(&mut self) -> bool {
        let rest = &self.plan.jobs[self.reported..];
        let Some(&Job { unit, .. }) = rest.first() else { return false };
        let jobs =
            self.reported..self.reported + rest.iter().take_while(|job| job.unit == unit).count();
        if self.states[jobs.clone()].iter().any(|it| matches!(it, State::Waiting | State::Running))
        {
            return false;
        }
        if !self.is_plain[unit] && self.may_hide_an_error(jobs.clone()) {
            self.is_plain[unit] = true;
            self.states[jobs].fill_with(|| State::Waiting);
            return true;
        }
        self.reported = jobs.end;
        let ran = rest
            .iter()
            .zip(&self.states[jobs])
            .filter_map(|(job, state)| Some((job, state.finished()?)));
        self.reporter.report(&ran.collect::<Vec<_>>());
        true
    }

    /// A preamble can lose an error of the front end's, which lld then meets as a missing symbol.
    fn may_hide_an_error(&self, mut jobs: Range<usize>) -> bool {
        let is_a = |index: usize, kind| matches!(&self.plan.jobs[index].action, Action::Run(it) if it.kind == kind);
        let has_failed =
            |index: usize| self.states[index].finished().is_some_and(|it| it.succeeded().is_none());
        jobs.clone().any(|index| is_a(index, Kind::Compile))
            && jobs.any(|index| is_a(index, Kind::DeviceLink) && has_failed(index))
    }
}
