//! What passes between the scheduler and the thread that takes a job one stage further.

use std::sync::Arc;
use std::time::Duration;

use super::log::Log;
use crate::cache::{History, Mark, Memo, Provenance};
use crate::graph::{Artifact, Job, JobId, Outcome};
use crate::reason::Reason;
use crate::speedup::{Continuation, Guard, Rewrite, Sequel};

/// A job that is ready for its next stage.
pub struct Task {
    pub node: usize,
    pub job: Arc<Job>,
    /// The baseline job that it is, or works for.
    pub origin: JobId,
    pub role: Role,
    pub stage: Stage,
    pub inputs: anyhow::Result<Vec<Artifact>>,
    /// The jobs that it has waited for, in the order in which it added them.
    pub children: Vec<(End, Log)>,
    pub log: Log,
}

#[derive(Clone)]
pub enum Role {
    /// It has a row of its own in the cache, and counts as a hit or a miss.
    Own,
    /// It has a row of its own, but is only a part of the job that counts. A back end goes by that
    /// job's history.
    Part(Arc<History>),
    /// It does the work of a job that has missed, and may go on to the speed-ups from `next` on.
    Substitute { history: Arc<History>, next: usize },
}

pub enum Stage {
    Start,
    /// A rewrite of an earlier job has done its work.
    Replaced(Outcome),
    Preparing(Attempt, Continuation),
    Begun(Attempt, Sequel),
    Rewritten(Option<Attempt>, Pending),
    /// Its work is done, and it waits for the jobs that it follows before it delivers that.
    Held(End, Vec<Replaced>),
}

/// A job on its way through the speed-ups. A rewrite that is made early has none.
pub struct Attempt {
    /// Where its result goes. A substitute's goes to the job that it works for.
    pub memo: Option<Memo>,
    /// Why the cache had none.
    pub miss: Option<Reason>,
    pub history: Arc<History>,
    /// The index of the speed-up whose turn comes next.
    pub next: usize,
    pub provenance: Provenance,
    /// The CPU time of the jobs with which that speed-up has begun the work, if it has.
    pub spent: Option<Duration>,
}

impl Attempt {
    pub fn new(history: Arc<History>, next: usize) -> Self {
        Self {
            memo: None,
            miss: None,
            history,
            next,
            provenance: Provenance::default(),
            spent: None,
        }
    }

    /// Gives the next speed-up its turn.
    pub fn pass_on(&mut self) {
        (self.next, self.spent) = (self.next + 1, None);
    }
}

/// What is left of a rewrite once its jobs are in the graph.
pub struct Pending {
    pub mark: Mark,
    pub guard: Guard,
    /// For each follower, the baseline job that it replaces.
    pub replaces: Vec<Option<JobId>>,
}

/// What a stage leads to.
pub enum Step {
    /// With the later jobs whose work is done too.
    End(End, Vec<Replaced>),
    /// Adds these jobs, and goes on when they have ended.
    Wait(Vec<(Job, Role)>, Box<Stage>),
}

/// A baseline job whose work a follower has done.
pub struct Replaced {
    pub job: JobId,
    pub outcome: Outcome,
    pub log: Log,
}

pub enum End {
    Ran(Outcome, Provenance),
    Error(anyhow::Error),
    /// Something that it needs has failed. A part of it may have run, and said something.
    Skipped(Option<Outcome>),
}

impl End {
    pub fn outcome(&self) -> Option<&Outcome> {
        match self {
            Self::Ran(outcome, _) | Self::Skipped(Some(outcome)) => Some(outcome),
            _ => None,
        }
    }
}

impl From<End> for Step {
    fn from(end: End) -> Self {
        Self::End(end, Vec::new())
    }
}

impl From<Outcome> for Step {
    fn from(outcome: Outcome) -> Self {
        End::Ran(outcome, Provenance::default()).into()
    }
}

impl Step {
    pub fn wait(jobs: Vec<Job>, role: Role, then: Stage) -> Self {
        Self::Wait(jobs.into_iter().map(|job| (job, role.clone())).collect(), then.into())
    }

    /// Runs the rewrite that `speedup` has made.
    pub fn rewrite(speedup: &str, rewrite: Rewrite, attempt: Option<Attempt>) -> Self {
        let Rewrite { substitute, followers, guard, level, state } = rewrite;
        let role = attempt.as_ref().map_or(Role::Own, |attempt| Role::Substitute {
            history: Arc::clone(&attempt.history),
            next: attempt.next,
        });
        let history = attempt.as_ref().map(|it| Arc::clone(&it.history)).unwrap_or_default();
        let (mut jobs, mut replaces) = (vec![(substitute, role)], Vec::new());
        for follower in followers {
            jobs.push((
                follower.job,
                if follower.replaces.is_some() {
                    Role::Own
                } else {
                    Role::Part(Arc::clone(&history))
                },
            ));
            replaces.push(follower.replaces);
        }
        let pending =
            Pending { mark: Mark { speedup: speedup.into(), level, state }, guard, replaces };
        Self::Wait(jobs, Stage::Rewritten(attempt, pending).into())
    }
}
