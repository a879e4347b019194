//! Why a job missed the cache, or did without it or without a speed-up.

use serde::{Deserialize, Serialize};

/// The kind of a [`Reason`]. Code decides by it, and the trace has it for counting.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// The job, or what a speed-up needs of it, has not been seen before.
    New,
    CompilerChanged,
    OptionChanged,
    FileChanged,
    Evicted,
    /// A stored result is for another directory, or for another style of diagnostics.
    OtherCommand,
    Setting,
    /// An option that no table has.
    UnknownOption,
    /// An option that is not on the list of the cache or of the speed-up.
    UnlistedOption,
    /// The result depends on something that no manifest can hold.
    Untrackable,
    /// A header has something that a speed-up is not known to preserve.
    UnsafeHeader,
    /// A diagnostic would read otherwise than the plain job's.
    Diagnostic,
    Failure,
    NotWorthIt,
    /// `FATCC_VERIFY` has found a result wrong.
    Mismatch,
    /// The cache's directory, a lock or the server does not serve.
    Unavailable,
}

impl Cause {
    pub fn because(self, text: impl Into<String>) -> Reason {
        Reason { cause: self, text: text.into() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{text}")]
pub struct Reason {
    pub cause: Cause,
    /// For people only.
    text: String,
}
