//! The threads that run a plan's jobs.
//!
//! One thread starts. When its job is about to wait, for a core or a server, it starts another. So
//! the jobs that can run at once do, and a full cache hit pays for no thread at all. Only a few more
//! jobs are under way than can run, since each has a thread and its inputs.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};
use std::thread::{self, Scope};
use std::time::{Instant, SystemTime};

use anyhow::anyhow;

use super::Context;
use super::launcher::{JobLauncher, Progress};
use super::report::Reporter;
use super::scheduler::{Finished, Ready, Scheduler};
use super::slots::Slots;
use crate::invocation::RemoteMode;
use crate::plan::Plan;

/// A job that waits for a worker needs no core here.
const MOST_FOR_WORKERS: usize = 256;

struct Crew<'a, 'r> {
    plan: &'a Plan,
    context: &'a Context,
    slots: &'a Slots,
    scheduler: Mutex<Scheduler<'a, 'r>>,
}

pub fn run<'a>(plan: &'a Plan, context: &'a Context, slots: &'a Slots, reporter: &'a mut Reporter) {
    let crew =
        Crew { plan, context, slots, scheduler: Scheduler::new(plan, context, reporter).into() };
    thread::scope(|scope| crew.work(scope));
}

impl<'a, 'r> Crew<'a, 'r> {
    /// Ends when no job is ready. Whoever makes one ready takes it.
    fn work<'s>(&'s self, scope: &'s Scope<'s, '_>) {
        while let Some(Ready { index, inputs, plainly }) = self.next_ready() {
            let relief = Once::new();
            // Without a new thread the jobs take turns, which is only slower.
            let before_wait = &|| {
                relief.call_once(|| {
                    drop(thread::Builder::new().spawn_scoped(scope, || self.work(scope)))
                })
            };
            let Self { plan, context, slots, .. } = *self;
            let launcher = JobLauncher {
                context,
                slots,
                plan,
                index,
                before_wait,
                progress: Default::default(),
            };
            let (start, clock) = (SystemTime::now(), Instant::now());
            let result = catch_unwind(AssertUnwindSafe(|| launcher.run(&inputs?, plainly)));
            let result =
                result.unwrap_or_else(|_| Err(anyhow!("fatcc has a fault; please report it")));
            let Progress { notes, waited, .. } = std::mem::take(&mut *launcher.progress());
            let (start, took) = (start + waited, clock.elapsed().saturating_sub(waited));
            self.scheduler().finish(index, Finished { result, start, took, notes });
        }
    }

    fn next_ready(&self) -> Option<Ready> {
        let mut scheduler = self.scheduler();
        // One job needs no look at the cores, which a full hit would pay for.
        let has_room = scheduler.under_way() == 0 || scheduler.under_way() < self.most_under_way();
        if has_room { scheduler.next_ready() } else { None }
    }

    /// Enough that a job is always ready for a core that falls free.
    fn most_under_way(&self) -> usize {
        let local = self.slots.most().saturating_add(1).saturating_mul(2);
        match &self.context.settings.remote {
            Some(remote) if remote.mode == RemoteMode::Exec => local.max(MOST_FOR_WORKERS),
            _ => local,
        }
    }

    fn scheduler(&self) -> MutexGuard<'_, Scheduler<'a, 'r>> {
        self.scheduler.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
