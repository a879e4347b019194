//! What a speed-up is, and what it may do to the graph.

use std::sync::Arc;

use crate::cache::{Cache, History, Mark};
use crate::graph::{Artifact, Graph, Job, JobId, Launcher, Outcome, Unit};
use crate::invocation::Settings;
use crate::reason::Reason;
use crate::store::{Counter, Key};

pub trait Speedup: Sync {
    /// Stands in explanations, and in the marks of stored results.
    fn name(&self) -> &'static str;

    fn counters(&self) -> &'static [Counter] {
        &[]
    }

    /// Rewrites a baseline job before anything runs, whatever the cache holds.
    fn rewrite_early(&self, _job: &Job) -> Option<Rewrite> {
        None
    }

    /// Rewrites a job whose inputs exist, and which has missed the cache.
    fn rewrite(&self, _site: &Site) -> Result<Offer, Reason> {
        Ok(Offer::None)
    }

    /// Fails if the settings rule out a stored result that has this mark of the speed-up's.
    fn accept(&self, _mark: &Mark, _settings: &Settings, _unit: &Unit) -> Result<(), Reason> {
        Ok(())
    }
}

/// A job that is offered to a speed-up, with all that the speed-up may go by.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub job: &'a Job,
    /// Empty in a preview.
    pub inputs: &'a [Artifact],
    /// The baseline graph, which has the other passes of the job's unit.
    pub graph: &'a Graph,
    pub history: &'a History,
    pub cache: &'a Arc<Cache>,
    pub settings: &'a Settings,
    /// The most tools that may run at once.
    pub cores: usize,
    /// Whether the rewrite is only to be shown, and so does not count as a use.
    pub is_preview: bool,
}

pub enum Offer {
    /// The speed-up is not for this kind of job.
    None,
    /// These jobs are to run first. Passes that name a job with the same output share it.
    Prepare(Vec<Job>, Continuation),
    Rewrite(Box<Rewrite>),
    /// These jobs begin the job's work, and what they make decides how it goes on. They write only
    /// drafts, are not cached, and are offered to the later speed-ups.
    Begin(Vec<Job>, Sequel),
    Done(Box<Done>),
}

/// Goes on from the outcomes of those jobs that have run, in their order. If it fails, their work
/// is thrown away, as a rewrite's is.
pub type Sequel =
    Box<dyn FnOnce(&Site, Vec<Outcome>, &dyn Launcher) -> Result<Offer, Reason> + Send>;

/// The job's outcome, which a [`Sequel`] has put together.
pub struct Done {
    pub outcome: Outcome,
    /// For the result's [`Mark`].
    pub level: u8,
    pub state: Option<Key>,
}

/// Goes on once the preparing jobs have ended, however they did.
pub type Continuation = Box<dyn FnOnce(&Site) -> Result<Offer, Reason> + Send>;

/// Jobs that take the place of one, or of one and some that follow it. They write only drafts.
///
/// The replaced job gets the substitute's status and diagnostics, and of each type of output the
/// last that the rewrite makes. The executor falls back to the job itself if the substitute
/// crashes, a follower fails or the guard objects. Until then, nothing is stored under the replaced
/// job's key, or published.
pub struct Rewrite {
    pub substitute: Job,
    pub followers: Vec<Follower>,
    pub guard: Guard,
    /// For the result's [`Mark`].
    pub level: u8,
    pub state: Option<Key>,
}

pub struct Follower {
    pub job: Job,
    /// A later job of the baseline, which gets this one's outcome.
    pub replaces: Option<JobId>,
}

/// Judges, and may correct, the outcome that the replaced job is to have. It also gets those of the
/// followers, of which there are none if the substitute has failed.
pub type Guard =
    Box<dyn FnOnce(&mut Outcome, &[Outcome], &dyn Launcher) -> Result<(), Reason> + Send>;

impl Rewrite {
    pub fn new(substitute: Job, followers: Vec<Follower>, guard: Guard) -> Self {
        Self { substitute, followers, guard, level: 0, state: None }
    }
}

impl From<Job> for Follower {
    fn from(job: Job) -> Self {
        Self { job, replaces: None }
    }
}
