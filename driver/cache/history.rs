//! What a front end's earlier runs have shown, for the speed-ups to go by.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::entry::Mark;
use crate::graph::Outcome;
use crate::reason::{Cause, Reason};
use crate::tools::FileType;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct History {
    /// Of the last success.
    pub object_size: Option<usize>,
    pub cost: Duration,
    pub made_with: Vec<Mark>,
    /// Of the last front end that ran apart from LLVM.
    pub front_end_cost: Option<Duration>,
    /// Whether the last run failed.
    pub has_failed: bool,
    fallbacks: Vec<Lasting>,
    /// Why the job is to run here and without speed-ups.
    pub veto: Option<Reason>,
}

/// A fallback that would happen again.
#[derive(Clone, Serialize, Deserialize)]
struct Lasting {
    fallback: Fallback,
    /// Whether the plain run printed anything.
    has_printed: bool,
    /// How many runs have followed it.
    age: u32,
}

/// After so many runs, code that a speed-up refused may well be gone.
const REFUSED_CODE_LASTS: u32 = 8;

/// How an outcome came about.
#[derive(Clone, Default)]
pub struct Provenance {
    pub made_with: Vec<Mark>,
    pub fallbacks: Vec<Fallback>,
}

impl Provenance {
    pub fn add(&mut self, other: Self) {
        self.made_with.extend(other.made_with);
        self.fallbacks.extend(other.fallbacks);
    }
}

/// A speed-up whose work was thrown away.
#[derive(Clone, Serialize, Deserialize)]
pub struct Fallback {
    pub speedup: String,
    pub reason: Reason,
}

impl History {
    /// `untracked` says why a success cannot be stored, if it cannot.
    pub fn learn(
        &mut self,
        outcome: &Outcome,
        provenance: &Provenance,
        untracked: Option<&Reason>,
    ) {
        self.has_failed = !outcome.succeeded();
        if self.has_failed {
            return;
        }
        let kinds = [FileType::Object, FileType::LtoInput, FileType::Bitcode];
        self.object_size = kinds.into_iter().find_map(|kind| Some(outcome.read(kind).ok()?.len()));
        self.cost = outcome.cost;
        self.front_end_cost = outcome.front_end_cost.or(self.front_end_cost);
        self.made_with.clone_from(&provenance.made_with);
        let prints = !outcome.stderr.is_empty();
        self.fallbacks.retain_mut(|Lasting { fallback, has_printed, age }| {
            *age = age.saturating_add(1);
            match fallback.reason.cause {
                Cause::UnlistedCode => *age < REFUSED_CODE_LASTS,
                // One that came with a diagnostic has ended with it.
                _ => prints || !*has_printed,
            }
        });
        let lasting = provenance.fallbacks.iter().filter(|new| new.reason.cause != Cause::Failure);
        self.fallbacks.extend(lasting.cloned().map(|fallback| Lasting {
            fallback,
            has_printed: prints,
            age: 0,
        }));
        if !self.was_wrong() {
            let lasting = untracked.filter(|reason| reason.cause == Cause::Untrackable);
            self.veto = lasting.map(last_time);
        }
    }

    pub fn mark_wrong(&mut self) {
        self.veto = Some(Cause::Mismatch.because("FATCC_VERIFY found an earlier result wrong"));
    }

    pub fn was_wrong(&self) -> bool {
        self.veto.as_ref().is_some_and(|veto| veto.cause == Cause::Mismatch)
    }

    /// Why `speedup` would be thrown away again, if it would.
    pub fn against(&self, speedup: &str) -> Option<Reason> {
        let lasting = self.fallbacks.iter().find(|it| it.fallback.speedup == speedup)?;
        Some(last_time(&lasting.fallback.reason))
    }

    pub fn mark_of(&self, speedup: &str) -> Option<&Mark> {
        self.made_with.iter().find(|mark| mark.speedup == speedup)
    }
}

fn last_time(reason: &Reason) -> Reason {
    reason.cause.because(format!("last time {reason}"))
}
