//! Deadlines, and how often a call is tried again.

use std::time::Duration;

use super::{Failure, Result};

/// The longest wait for the answer to a call with little data, on a connection that has worked.
pub const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);

/// The slowest transfer that is worth a wait, in bytes a second. Below it, compiling is quicker.
const SLOWEST_TRANSFER: u64 = 128 << 10;

const PAUSES: [Duration; 3] =
    [Duration::from_millis(50), Duration::from_millis(250), Duration::from_millis(800)];

/// There is no retry if the server asks for a longer pause than this.
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

pub fn deadline_for(bytes: u64) -> Duration {
    ANSWER_TIMEOUT + transfer_time(bytes)
}

/// The longest that `bytes` may take on the wire.
pub fn transfer_time(bytes: u64) -> Duration {
    Duration::from_secs(bytes / SLOWEST_TRANSFER)
}

pub async fn within<T, E: Into<Failure>>(
    limit: Duration,
    call: impl Future<Output = std::result::Result<T, E>>,
) -> Result<T> {
    let answer = tokio::time::timeout(limit, call).await.map_err(|_| Failure::silent(limit))?;
    answer.map_err(Into::into)
}

/// The tries that one piece of work has used.
#[derive(Default)]
pub struct Retries(usize);

impl Retries {
    /// Waits for the next try, or gives the failure back if there is to be none.
    pub async fn after(&mut self, failure: Failure) -> Result<()> {
        let asked = failure.retry_after.filter(|&asked| asked <= LONGEST_PAUSE);
        let (Some(asked), Some(&pause)) = (asked, PAUSES.get(self.0)) else { return Err(failure) };
        self.0 += 1;
        // The compiles of one build must not all come back at once.
        let jitter = pause * fastrand::u32(..64) / 256;
        tokio::time::sleep(pause.max(asked) + jitter).await;
        Ok(())
    }
}

pub async fn retrying<T>(mut call: impl AsyncFnMut() -> Result<T>) -> Result<T> {
    let mut retries = Retries::default();
    loop {
        match call().await {
            Err(failure) => retries.after(failure).await?,
            done => return done,
        }
    }
}
