//! The CPU time and the wall time of child processes.

use std::ops::AddAssign;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Default, Deserialize, Serialize)]
pub struct Times {
    /// User and system time, of the children and all that they waited for.
    pub cpu: Duration,
    pub wall: Duration,
}

impl Times {
    /// Runs `work`. A child counts if it is waited for meanwhile, so a running server does not.
    pub fn of<T>(work: impl FnOnce() -> T) -> (T, Self) {
        let (start, cpu) = (Instant::now(), cpu_of_children());
        let result = work();
        (result, Self { wall: start.elapsed(), cpu: cpu_of_children() - cpu })
    }

    /// Six cells of a table: the peer's time, ours and their ratio, for CPU and for wall time.
    pub fn cells(theirs: Self, ours: Self) -> String {
        let three = |theirs: Duration, ours: Duration| {
            format!("{theirs:.2?} | {ours:.2?} | {:.2}x", theirs.div_duration_f64(ours))
        };
        format!("{} | {}", three(theirs.cpu, ours.cpu), three(theirs.wall, ours.wall))
    }
}

/// The headings of [`Times::cells`].
pub const HEADINGS: &str = "Peer's CPU | fatcc's CPU | Ratio | Peer's wall | fatcc's wall | Ratio";

impl AddAssign for Times {
    fn add_assign(&mut self, other: Self) {
        self.cpu += other.cpu;
        self.wall += other.wall;
    }
}

fn cpu_of_children() -> Duration {
    // SAFETY: the call fills a plain struct, for which zeroes are valid.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    let length =
        |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
    length(usage.ru_utime) + length(usage.ru_stime)
}
