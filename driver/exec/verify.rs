//! `FATCC_VERIFY`: holds an outcome from the cache, a speed-up or a worker to the plain run's.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, bail};

use crate::cache::{Mark, Memo};
use crate::graph::{Artifact, Launcher, Outcome};
use crate::tools::{Command, FileType};

/// Runs the command plainly. If `outcome` differs, evicts it and fails.
pub fn verify(
    command: &Command,
    inputs: &[Artifact],
    (outcome, made_with): (&Outcome, &[Mark]),
    memo: &mut Memo,
    launcher: &dyn Launcher,
) -> Result<()> {
    let plain = launcher.launch(command, inputs)?;
    let part = if plain.status != outcome.status {
        "exit status"
    } else if plain.stderr != outcome.stderr || plain.stdout != outcome.stdout {
        "diagnostics"
    } else if let Some(part) = differing_output(&plain, outcome)? {
        part
    } else if side_outputs(&plain)? != side_outputs(outcome)? {
        "side output"
    } else {
        launcher.explain("verified");
        return Ok(());
    };
    memo.evict(made_with, &plain, launcher);
    bail!(
        "FATCC_VERIFY: a speed-up changed a job's {part}, and that result is now evicted; please \
         report this with the output of FATCC_EXPLAIN=1, and build again"
    )
}

fn side_outputs(outcome: &Outcome) -> Result<Vec<(&PathBuf, Vec<u8>)>> {
    outcome
        .side_outputs
        .iter()
        .map(|(path, content)| Ok((path, content.read()?.to_vec())))
        .collect()
}

fn differing_output(plain: &Outcome, other: &Outcome) -> Result<Option<&'static str>> {
    let headers = |outcome: &Outcome| outcome.files_read().map(BTreeSet::from_iter);
    for Artifact { kind, content } in plain.outputs.iter().filter(|_| plain.succeeded()) {
        if *kind == FileType::HeaderList {
            if headers(plain)? != headers(other)? {
                return Ok(Some("list of headers"));
            }
        } else if *content.read()? != *other.read(*kind)? {
            return Ok(Some("output"));
        }
    }
    Ok(None)
}
