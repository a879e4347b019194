//! The cores, shared by all of a user's fatcc processes: one lock for each that is in use.
//!
//! A lock stands for one processor by its number, so builds that are pinned to different ones never
//! meet. A build under `make -jN` also has N locks of its own.

use std::collections::BTreeSet;

use rustix::process::{Pid, getpid};
use rustix::thread::{CpuSet, sched_getaffinity};

use crate::locks::LockFile;
use crate::procfs::{self, State};

/// How many locks each processor has. One counts only while all before it have stopped holders.
const LOCKS_PER_CORE: u64 = 64;

/// Stands after the last processor, for the one tool that may run beyond the cores.
const SPARE: usize = CpuSet::MAX_CPU;

/// Where the locks of the builds start, and how many each may have.
const FIRST_BUILD_LOCK: u64 = 1 << 20;
const LOCKS_PER_BUILD: u64 = CpuSet::MAX_CPU as u64;

pub struct CpuLocks {
    file: LockFile,
    /// The processors that this process may use.
    usable: Vec<usize>,
    /// Empty unless make allows fewer jobs than there are processors.
    build_locks: Vec<u64>,
    ours: BTreeSet<u64>,
}

/// The locks that one running tool holds.
pub struct Held(Vec<u64>);

impl CpuLocks {
    /// For `count` processors, of which this build may use `allowed` at a time. `None` if the
    /// locks cannot be shared.
    pub fn open(count: usize, allowed: usize) -> Option<Self> {
        let file = LockFile::of_user("locks")?;
        let affinity = sched_getaffinity(None).ok()?;
        let usable = (0..CpuSet::MAX_CPU).filter(|&cpu| affinity.is_set(cpu)).take(count).collect();
        let mut build_locks = Vec::new();
        if allowed < count {
            let first = FIRST_BUILD_LOCK + top_make().as_raw_pid() as u64 * LOCKS_PER_BUILD;
            build_locks.extend(first..first + allowed as u64);
        }
        Some(Self { file, usable, build_locks, ours: BTreeSet::new() })
    }

    pub fn count(&self) -> usize {
        self.usable.len()
    }

    pub fn are_all_ours(&self) -> bool {
        self.usable.iter().all(|&cpu| self.ours.range(locks_of(cpu)).next().is_some())
    }

    /// A free core. The spare goes only to a process that has all the others.
    pub fn take(&mut self, wants_spare: bool) -> Option<Held> {
        let mut locks = Vec::new();
        if !self.build_locks.is_empty() {
            locks.push(self.build_locks.iter().copied().find(|&lock| self.try_lock(lock))?);
        }
        let spare = (wants_spare && self.are_all_ours()).then_some(SPARE);
        let free = self.usable.iter().chain(&spare).find_map(|&cpu| self.take_processor(cpu));
        let Some(lock) = free else {
            self.give_back(Held(locks));
            return None;
        };
        locks.push(lock);
        self.ours.extend(&locks);
        Some(Held(locks))
    }

    pub fn give_back(&mut self, core: Held) {
        for lock in core.0 {
            self.ours.remove(&lock);
            self.file.unlock(lock);
        }
    }

    fn take_processor(&self, cpu: usize) -> Option<u64> {
        for lock in locks_of(cpu) {
            if self.try_lock(lock) {
                return Some(lock);
            }
            if !self.file.is_holder_stopped(lock) {
                break;
            }
        }
        None
    }

    /// Where the file system has no locks, each process counts only its own tools.
    fn try_lock(&self, lock: u64) -> bool {
        !self.ours.contains(&lock) && self.file.try_lock(lock).unwrap_or(true)
    }
}

fn locks_of(cpu: usize) -> std::ops::Range<u64> {
    let first = cpu as u64 * LOCKS_PER_CORE;
    first..first + LOCKS_PER_CORE
}

/// The make that the user started. It gives `MAKELEVEL` to all below it, and lacks it itself.
fn top_make() -> Pid {
    let mut ancestors = std::iter::successors(Some(getpid()), |&pid| State::of(pid)?.parent);
    ancestors.find(|&pid| !procfs::has_variable(pid, "MAKELEVEL")).unwrap_or_else(getpid)
}
