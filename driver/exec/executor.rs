//! The threads that run a graph's jobs.
//!
//! One thread starts. When its job is about to wait, for a core or a server, it starts another. So
//! the jobs that can run at once do, and a full cache hit pays for no thread at all. Only a few more
//! jobs are under way than can run, since each has a thread and its inputs.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread::{self, Scope};

use anyhow::anyhow;
use parking_lot::Mutex;

use super::interrupt;
use super::launcher::JobLauncher;
use super::report::Reporter;
use super::runner::Runner;
use super::scheduler::Scheduler;
use super::setup::Setup;
use super::task::{End, Task};
use crate::invocation::RemoteMode;

/// A job that waits for a worker needs no core here.
const MOST_FOR_WORKERS: usize = 256;

struct Executor<'a, 'r> {
    setup: &'a Setup<'a>,
    scheduler: Mutex<Scheduler<'a, 'r>>,
}

pub fn run<'a>(setup: &'a Setup<'a>, reporter: &'a mut Reporter) {
    let executor = Executor { setup, scheduler: Scheduler::new(setup, reporter).into() };
    thread::scope(|scope| executor.work(scope));
}

impl Executor<'_, '_> {
    /// Ends when no job is ready. Whoever makes one ready takes it.
    fn work<'s>(&'s self, scope: &'s Scope<'s, '_>) {
        while let Some(task) = self.next_task() {
            let Task { node, job, origin, role, stage, inputs, children, log } = task;
            let is_relieved = Cell::new(false);
            let before_wait = &|| {
                interrupt::watch();
                // Without a new thread the jobs take turns, which is only slower.
                if !is_relieved.replace(true) {
                    let _ = thread::Builder::new().spawn_scoped(scope, || self.work(scope));
                }
            };
            let launcher = JobLauncher::new(self.setup, &job, origin, log, before_wait);
            let step = catch_unwind(AssertUnwindSafe(|| {
                let (setup, inputs) = (self.setup, &inputs?);
                let (is_baseline, launcher) = (origin.0 == node, &launcher);
                Runner { setup, job: &job, role, is_baseline, inputs, launcher }
                    .run(stage, children)
            }));
            let step = step.unwrap_or_else(|_| Err(anyhow!("fatcc has a fault; please report it")));
            let step = step.unwrap_or_else(|error| End::Error(error).into());
            // The core is freed only after this, so that no job takes it that a failure cancels.
            self.scheduler.lock().take_back(node, step, launcher.take_log());
        }
    }

    fn next_task(&self) -> Option<Task> {
        let mut scheduler = self.scheduler.lock();
        // One job needs no look at the cores, which a full hit would pay for.
        let has_room = scheduler.under_way == 0 || scheduler.under_way < self.most_under_way();
        if has_room { scheduler.next_task() } else { None }
    }

    /// Enough that a job is always ready for a core that falls free.
    fn most_under_way(&self) -> usize {
        let local = self.setup.cpus.most().saturating_add(1).saturating_mul(2);
        match &self.setup.settings.remote {
            Some(remote) if remote.mode == RemoteMode::Exec => local.max(MOST_FOR_WORKERS),
            _ => local,
        }
    }
}
