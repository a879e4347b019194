//! `FATCC_VERIFY`: holds an outcome from the cache, a speed-up or a worker to the plain run's.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, bail};

use crate::cache::{Mark, Memo};
use crate::graph::{Artifact, Launcher, Outcome, of_type};
use crate::tools::{Command, FileType};

/// Runs the command plainly. If `outcome` differs, evicts it and fails. `link` is the lld that
/// reads its output.
pub fn verify(
    command: &Command,
    (inputs, link): (&[Artifact], Option<&Command>),
    (outcome, made_with): (&Outcome, &[Mark]),
    memo: &mut Memo,
    launcher: &dyn Launcher,
) -> Result<()> {
    let plain = launcher.launch(command, inputs)?;
    let part = if plain.status != outcome.status {
        "exit status"
    } else if plain.stderr != outcome.stderr || plain.stdout != outcome.stdout {
        "diagnostics"
    } else if let Some(part) = differing_output(&plain, outcome, link, launcher)? {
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

fn differing_output(
    plain: &Outcome,
    other: &Outcome,
    link: Option<&Command>,
    launcher: &dyn Launcher,
) -> Result<Option<&'static str>> {
    let headers = |outcome: &Outcome| outcome.files_read().map(BTreeSet::from_iter);
    for Artifact { kind, content } in plain.outputs.iter().filter(|_| plain.succeeded()) {
        if *kind == FileType::HeaderList {
            if headers(plain)? != headers(other)? {
                return Ok(Some("list of headers"));
            }
        } else if *content.read()? != *other.read(*kind)? {
            // What only lld reads may differ in ways that lld drops.
            let Some(link) = link else { return Ok(Some("output")) };
            let linked = |outcome: &Outcome| {
                let content = of_type(&outcome.outputs, *kind)?.clone();
                launcher.launch(link, &[Artifact { kind: *kind, content }])
            };
            let (plain, other) = (linked(plain)?, linked(other)?);
            if plain.status != other.status
                || differing_output(&plain, &other, None, launcher)?.is_some()
            {
                return Ok(Some("code object"));
            }
        }
    }
    Ok(None)
}
