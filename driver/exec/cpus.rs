//! Decides when another tool may start: by a limit, by make's jobserver, or by the shared cores.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use jobserver::{Acquired, Client, HelperThread};
use parking_lot::{Condvar, Mutex, MutexGuard};

use super::cpu_locks::{CpuLocks, Held};
use super::interrupt;
use crate::graph::{JobId, UnitId};
use crate::invocation::Environment;

/// Long enough for all the jobs that are ready to have joined the queue.
const SETTLING: Duration = Duration::from_millis(5);

/// The longest sleep while only this process can free a core, and so will wake the sleeper.
const LONG_SLEEP: Duration = Duration::from_secs(1);

/// A job's place in the queue. Lower goes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    pub unit: UnitId,
    /// The short jobs that finish a pass go ahead of the compiles, and so run beside them.
    pub is_long: bool,
    pub origin: JobId,
}

pub struct CpuSemaphore {
    limit: Option<NonZeroUsize>,
    client: Option<Client>,
    /// make's `-j`, which still says something when its jobserver is closed to us.
    make_jobs: Option<NonZeroUsize>,
    helper: OnceLock<Option<HelperThread>>,
    shared: Arc<(Mutex<State>, Condvar)>,
}

#[derive(Default)]
struct State {
    /// Each rank with a number that tells equals apart.
    queue: BTreeSet<(Rank, usize)>,
    arrivals: usize,
    running: usize,
    /// From the jobserver: one for each running tool but the first, which runs on our own.
    tokens: Vec<Acquired>,
    is_token_requested: bool,
    /// Opened when the first tool starts, unless something else sets the limit.
    cores: Option<CpuLocks>,
    /// Set after a signal, when each token that comes goes straight back.
    is_ending: bool,
}

/// Leave to run one tool.
pub struct Permit<'a> {
    semaphore: &'a CpuSemaphore,
    core: Option<Held>,
}

impl CpuSemaphore {
    pub fn new(limit: Option<NonZeroUsize>, environment: &Environment) -> Self {
        let flags = environment.get("MAKEFLAGS").unwrap_or_default().to_string_lossy();
        let make_jobs = flags.split(' ').find_map(|flag| flag.strip_prefix("-j")?.parse().ok());
        let client = JOBSERVER.get().cloned().flatten().filter(|_| limit.is_none());
        Self { limit, client, make_jobs, helper: OnceLock::new(), shared: Arc::default() }
    }

    /// `None` if the job is cancelled first.
    pub fn take(&self, rank: Rank, is_cancelled: &dyn Fn() -> bool) -> Option<Permit<'_>> {
        let start = Instant::now();
        let mut state = self.lock();
        if state.arrivals == 0 && self.limit.is_none() && self.client.is_none() {
            state.cores =
                CpuLocks::open(processors(), self.make_jobs.map_or(usize::MAX, NonZeroUsize::get));
        }
        state.arrivals += 1;
        let place = (rank, state.arrivals);
        state.queue.insert(place);
        let mut permit = None;
        while !is_cancelled() {
            let mut pause = LONG_SLEEP;
            if state.queue.first() == Some(&place) {
                let waited = start.elapsed();
                permit = self.admit(&mut state, waited);
                if permit.is_some() {
                    state.running += 1;
                    break;
                }
                // Other processes cannot wake us. The more cores, or the longer the wait, the more
                // of us are looking.
                if let Some(cores) = &state.cores
                    && (!cores.are_all_ours() || waited < SETTLING)
                {
                    pause = Duration::from_millis(cores.count() as u64).max(waited / 40);
                    pause = pause.clamp(Duration::from_millis(3), Duration::from_millis(50));
                }
            }
            self.shared.1.wait_for(&mut state, pause);
        }
        state.queue.remove(&place);
        state.return_idle_tokens();
        self.shared.1.notify_all();
        permit
    }

    /// Makes those who wait see whether they are cancelled.
    pub fn wake_all(&self) {
        let _state = self.lock();
        self.shared.1.notify_all();
    }

    /// `Some` if the first in the queue may start.
    fn admit(&self, state: &mut State, waited: Duration) -> Option<Permit<'_>> {
        let permit = |core| Permit { semaphore: self, core };
        if let Some(limit) = self.limit {
            return (state.running < limit.get()).then(|| permit(None));
        }
        if let Some(client) = &self.client {
            let has_token = state.running <= state.tokens.len();
            if !has_token && !std::mem::replace(&mut state.is_token_requested, true) {
                self.request_token(client);
            }
            return has_token.then(|| permit(None));
        }
        let Some(cores) = &mut state.cores else {
            let most = self.make_jobs.map_or(processors(), |jobs| jobs.get().min(processors()));
            return (state.running < most).then(|| permit(None));
        };
        // Five passes on two cores end half a pass sooner if the last three share them.
        let is_last = state.queue.len() == 1 && waited >= SETTLING && cores.count() > 1;
        Some(permit(Some(cores.take(is_last)?)))
    }

    /// The most tools that may run at once.
    pub fn most(&self) -> usize {
        let by_make = self.make_jobs.filter(|_| self.client.is_some());
        self.limit.or(by_make).map_or_else(processors, NonZeroUsize::get)
    }

    fn request_token(&self, client: &Client) {
        let shared = Arc::clone(&self.shared);
        let receive = move |token: std::io::Result<Acquired>| {
            // A broken jobserver gives no more, and the work goes on with our own token.
            let Ok(token) = token else { return };
            let mut state = shared.0.lock();
            state.is_token_requested = false;
            state.tokens.push(token);
            state.return_idle_tokens();
            shared.1.notify_all();
        };
        let start = || {
            // make counts on getting each token back, and would go on with fewer jobs.
            let shared = Arc::clone(&self.shared);
            interrupt::at_last(move || {
                let mut state = shared.0.lock();
                state.is_ending = true;
                state.return_idle_tokens();
            });
            client.clone().into_helper_thread(receive).ok()
        };
        if let Some(helper) = self.helper.get_or_init(start) {
            helper.request_token();
        }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.shared.0.lock()
    }
}

impl State {
    fn return_idle_tokens(&mut self) {
        let wanted = if self.is_ending { 0 } else { self.running + self.queue.len() };
        self.tokens.truncate(wanted.saturating_sub(1));
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        let mut state = self.semaphore.lock();
        state.running -= 1;
        state.return_idle_tokens();
        if let (Some(core), Some(cores)) = (self.core.take(), &mut state.cores) {
            cores.give_back(core);
        }
        self.semaphore.shared.1.notify_all();
    }
}

/// As many as the affinity and the cgroup's quota allow.
fn processors() -> usize {
    static COUNT: OnceLock<usize> = OnceLock::new();
    *COUNT.get_or_init(|| std::thread::available_parallelism().map_or(1, NonZeroUsize::get))
}

static JOBSERVER: OnceLock<Option<Client>> = OnceLock::new();

/// Must run before any file is opened: make may name descriptors that it has closed.
pub fn find_jobserver() {
    // SAFETY: nothing else in the process owns an inherited descriptor.
    JOBSERVER.get_or_init(|| unsafe { Client::from_env_ext(true) }.client.ok());
}
