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
    /// A GPU's code has something that is not known to come out the same in parts.
    UnlistedCode,
    /// A diagnostic would read otherwise than the plain job's.
    Diagnostic,
    Failure,
    NotWorthIt,
    /// `FATCC_VERIFY` has found a result wrong.
    Mismatch,
    /// The cache's directory, a lock or the server does not serve.
    Unavailable,
}

/// Each cause that a miss or a bypass can have, and what it says of such jobs.
pub const CAUSES: &[(Cause, &str)] = &[
    (Cause::New, "were new"),
    (Cause::FileChanged, "had a changed file"),
    (Cause::OptionChanged, "had changed options"),
    (Cause::CompilerChanged, "had a changed compiler"),
    (Cause::Evicted, "had been evicted; a larger FATCC_CACHE_SIZE would keep them"),
    (Cause::OtherCommand, "had a result for another directory, output or style of diagnostics"),
    (Cause::Setting, "had a result that a setting rules out"),
    (Cause::Mismatch, "had a result that FATCC_VERIFY found wrong"),
    (Cause::UnknownOption, "had an option that fatcc does not know"),
    (Cause::UnlistedOption, "had an option that cannot be cached"),
    (Cause::Untrackable, "read the clock, or a file that cannot be tracked"),
    (Cause::Unavailable, "could not use the cache's directory"),
];

impl Cause {
    /// As JSON has it.
    pub fn name(self) -> String {
        serde_json::json!(self).as_str().unwrap_or_default().to_owned()
    }

    /// What a user can do about a miss or a bypass of this kind.
    pub fn remedy(self) -> &'static str {
        match self {
            Self::New => {
                "keep FATCC_CACHE_DIR between builds, or share results through FATCC_REMOTE"
            }
            Self::FileChanged => "keep what changes often out of headers that many sources include",
            Self::OptionChanged => {
                "keep changing values, such as a commit's hash, out of the options"
            }
            Self::CompilerChanged => "keep the compiler, and the variables that it reads, the same",
            Self::Evicted => "raise FATCC_CACHE_SIZE",
            Self::OtherCommand => "map the checkout's path with -ffile-prefix-map",
            Self::Setting => "use the same FATCC_* settings in each build",
            Self::UnknownOption | Self::UnlistedOption => {
                "leave the option out where it is not needed"
            }
            Self::Untrackable => "set SOURCE_DATE_EPOCH, or keep such code in a file of its own",
            Self::Mismatch => "report it, with the output of FATCC_EXPLAIN=1",
            Self::Unavailable => "run `fatctl doctor`",
            Self::UnsafeHeader
            | Self::UnlistedCode
            | Self::Diagnostic
            | Self::Failure
            | Self::NotWorthIt => "none is needed",
        }
    }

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
