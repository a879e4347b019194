//! Cuts a failing case down, and describes it.

use super::case::Case;
use super::runner::{self, Failure};

pub struct Report {
    /// One line: the seed, what differs, and the constructs that it takes.
    pub headline: String,
    pub text: String,
}

pub fn report(seed: u64, case: Case, failure: Failure) -> Report {
    let (case, failure) = shrink(case, failure);
    let Failure { build, difference, fatcc, clang, script } = failure;
    let names: Vec<_> = case.pieces.iter().map(|piece| piece.name).collect();
    let headline = format!(
        "seed {seed}: other {} with {names:?} in build {} (clang {}, {:?})",
        difference.kind,
        build + 1,
        case.clang,
        case.layout.placement
    );
    let text = format!(
        "=== {headline}\n{}\n--- fatcc said\n{:.4000}--- clang said\n{:.4000}--- script\n{script}\
         --- to run it again\nmake test-differential FIRST={seed} SEEDS=1\n",
        difference.detail, fatcc.stderr, clang.stderr
    );
    Report { headline, text }
}

/// Drops each piece that the failure does not need.
fn shrink(mut case: Case, mut failure: Failure) -> (Case, Failure) {
    for index in (0..case.pieces.len()).rev() {
        let mut smaller = case.clone();
        smaller.builds.truncate(failure.build + 1);
        smaller.pieces.remove(index);
        if let Some(again) = runner::run(&smaller).failure
            && again.difference.kind == failure.difference.kind
        {
            (case, failure) = (smaller, again);
        }
    }
    (case, failure)
}
