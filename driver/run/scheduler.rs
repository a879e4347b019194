//! Starts each job once its inputs exist, and reports the units in the order of the command line.

use std::io::{self, Read};
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context as _, Result, anyhow};

use super::Context;
use super::launcher::{JobLauncher, Progress};
use super::report::Reporter;
use super::slots::Slots;
use crate::plan::{Action, Artifact, File, FileId, Job, Kind, Outcome, Plan};

/// Each job under way has a thread, though most only wait for a core or for a server.
const MOST_UNDER_WAY: usize = 256;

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

struct Scheduler<'a> {
    plan: &'a Plan,
    states: Vec<State>,
    /// For each file, the job that makes it and its place among that job's outputs.
    makers: Vec<Option<(usize, usize)>>,
    /// The first job of the first unit that is not yet reported.
    reported: usize,
    /// For each unit, whether it runs without speed-ups.
    is_plain: Vec<bool>,
    stdin: Option<Artifact>,
}

pub fn run(plan: &Plan, context: &Context, slots: &Slots, reporter: &mut Reporter) {
    let mut scheduler = Scheduler::new(plan, context.cache.is_none());
    let (sender, receiver) = mpsc::channel();
    let perform = |index, inputs: Result<Vec<Artifact>>, plainly| {
        let (start, clock) = (SystemTime::now(), Instant::now());
        let launcher = JobLauncher { context, slots, plan, index, progress: Default::default() };
        let result = catch_unwind(AssertUnwindSafe(|| launcher.run(&inputs?, plainly)));
        let result = result.unwrap_or_else(|_| Err(anyhow!("fatcc has a fault; please report it")));
        let Progress { notes, waited, .. } = std::mem::take(&mut *launcher.progress());
        let (start, took) = (start + waited, clock.elapsed().saturating_sub(waited));
        let _ = sender.send((index, Finished { result, start, took, notes }));
    };
    thread::scope(|scope| {
        let mut under_way = 0;
        while scheduler.report_settled(reporter) {
            let ready = scheduler.take_ready(MOST_UNDER_WAY - under_way);
            let is_alone = under_way == 0 && ready.len() == 1;
            under_way += ready.len();
            for index in ready {
                let inputs = scheduler.inputs(index, context);
                let plainly = scheduler.is_plain[plan.jobs[index].unit];
                if is_alone {
                    perform(index, inputs, plainly);
                } else if let Err(error) = thread::Builder::new()
                    .spawn_scoped(scope, move || perform(index, inputs, plainly))
                {
                    perform(index, Err(error).context("cannot start a thread"), plainly);
                }
            }
            if under_way > 0
                && let Ok((index, finished)) = receiver.recv()
            {
                scheduler.states[index] = State::Finished(finished);
                under_way -= 1;
            }
        }
    });
}

impl<'a> Scheduler<'a> {
    fn new(plan: &'a Plan, plainly: bool) -> Self {
        let mut makers = vec![None; plan.files.len()];
        for (index, job) in plan.jobs.iter().enumerate() {
            for (place, file) in job.outputs.iter().enumerate() {
                makers[file.0] = Some((index, place));
            }
        }
        let states = plan.jobs.iter().map(|_| State::Waiting).collect();
        let is_plain = vec![plainly; plan.units.len()];
        Self { plan, states, makers, reported: 0, is_plain, stdin: None }
    }

    /// Marks up to `most` jobs as running, and skips those that can no longer run.
    fn take_ready(&mut self, most: usize) -> Vec<usize> {
        let mut ready = Vec::new();
        for (index, job) in self.plan.jobs.iter().enumerate().skip(self.reported) {
            if ready.len() == most || !matches!(self.states[index], State::Waiting) {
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
                self.states[index] = State::Running;
                ready.push(index);
            }
        }
        ready
    }

    fn inputs(&mut self, index: usize, context: &Context) -> Result<Vec<Artifact>> {
        let plan = self.plan;
        plan.jobs[index].inputs.iter().map(|&file| self.artifact(file, context)).collect()
    }

    fn artifact(&mut self, file: FileId, context: &Context) -> Result<Artifact> {
        Ok(match (self.plan.file(file), &self.stdin) {
            (File::Existing(path), _) => Artifact::Disk(path.clone()),
            (File::Constant(_, bytes), _) => Artifact::Memory(bytes.clone()),
            (File::Stdin, Some(read)) => read.clone(),
            (File::Stdin, None) => {
                let mut bytes = Vec::new();
                io::stdin().read_to_end(&mut bytes).context("cannot read standard input")?;
                self.stdin.insert(context.scratch.keep(bytes)?).clone()
            }
            (File::Temporary(_) | File::Output(_), _) => {
                let made = |(job, place): (usize, usize)| {
                    self.finished(job)?.succeeded()?.outputs.get(place)
                };
                let made = self.makers[file.0].and_then(made);
                made.context("no job makes a file that another needs; please report this")?.clone()
            }
        })
    }

    fn finished(&self, index: usize) -> Option<&Finished> {
        match &self.states[index] {
            State::Finished(finished) => Some(finished),
            _ => None,
        }
    }

    /// Reports each unit whose turn has come. Returns whether any are left.
    fn report_settled(&mut self, reporter: &mut Reporter) -> bool {
        while let Some(&Job { unit, .. }) = self.plan.jobs.get(self.reported) {
            let count =
                self.plan.jobs[self.reported..].iter().take_while(|job| job.unit == unit).count();
            let jobs = self.reported..self.reported + count;
            if self.states[jobs.clone()]
                .iter()
                .any(|it| matches!(it, State::Waiting | State::Running))
            {
                return true;
            }
            if !self.is_plain[unit] && self.may_hide_an_error(jobs.clone()) {
                self.is_plain[unit] = true;
                self.states[jobs].fill_with(|| State::Waiting);
                return true;
            }
            self.reported = jobs.end;
            let ran =
                jobs.filter_map(|index| Some((&self.plan.jobs[index], self.finished(index)?)));
            reporter.report(&ran.collect::<Vec<_>>());
        }
        false
    }

    /// A preamble can lose an error of the front end's, which lld then meets as a missing symbol.
    fn may_hide_an_error(&self, mut jobs: Range<usize>) -> bool {
        let is_a = |index: usize, kind| matches!(&self.plan.jobs[index].action, Action::Run(it) if it.kind == kind);
        let has_failed = |index| self.finished(index).is_some_and(|it| it.succeeded().is_none());
        jobs.clone().any(|index| is_a(index, Kind::Compile))
            && jobs.any(|index| is_a(index, Kind::DeviceLink) && has_failed(index))
    }
}
