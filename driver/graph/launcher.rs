//! What the executor does for a job that is under way.

use std::time::Duration;

use anyhow::Result;

use super::outcome::{Artifact, Content, Outcome};
use crate::reason::Reason;
use crate::tools::{Command, Usage};

pub trait Launcher {
    /// An error means that the tool could not be run; a tool's own failure is an outcome.
    fn launch(&self, command: &Command, inputs: &[Artifact]) -> Result<Outcome>;

    /// Waits as a launch of `command` would, for `work` that runs it in another way and says what it took.
    fn admit(&self, command: &Command, work: &mut dyn FnMut() -> Usage) -> Result<()>;

    /// Waits for a core, as a launch does. The job keeps it until it ends or yields it.
    fn claim_core(&self) -> Result<()>;

    /// Lets another job have the core, ahead of a wait for something else.
    fn yield_core(&self);

    /// Whether an earlier pass has failed, so that nobody needs the job any more.
    fn is_cancelled(&self) -> bool;

    /// Holds `bytes` until the process ends.
    fn keep(&self, bytes: Vec<u8>) -> Result<Content>;

    /// Counts CPU time that `speedup` has spared the job.
    fn add_saving(&self, speedup: &'static str, time: Duration);

    /// Counts the CPU time of work that clang would not have done.
    fn add_loss(&self, time: Duration);

    /// Adds to the job's line under `FATCC_EXPLAIN` and in the trace.
    fn explain(&self, what: &str);

    /// Explains `what` by `reason`, whose cause the trace records.
    fn explain_why(&self, what: &str, reason: &Reason);
}
