//! `FATCC_VERIFY`: holds each speed-up to the plain run, and evicts what it finds wrong.

use std::collections::BTreeSet;

use anyhow::{Error, Result, anyhow};

use super::job::{Job, Made};
use super::key::Key;
use crate::plan::{Artifact, Outcome, depfile};
use crate::toolchain::frontend::{self, Class};

/// How an outcome differs from the plain run's.
pub struct Mismatch {
    part: &'static str,
    plain: Outcome,
}

impl Mismatch {
    pub fn error(&self) -> Error {
        anyhow!(
            "FATCC_VERIFY: a speed-up changed a job's {}, and that result is now evicted; please \
             report this with the output of FATCC_EXPLAIN=1, and build again",
            self.part
        )
    }
}

impl Job<'_> {
    /// Runs the job plainly if that is asked for, and compares an outcome that a speed-up gave.
    pub fn mismatch(&self, outcome: &Outcome) -> Result<Option<Mismatch>> {
        if !self.cache.verifies {
            return Ok(None);
        }
        let side_outputs = || {
            let paths = frontend::values(&self.command.args, Class::Writes);
            paths.map(|path| std::fs::read(path).ok()).collect::<Vec<_>>()
        };
        let written = side_outputs();
        let plain = self.run_plainly()?;
        let part = if plain.status != outcome.status {
            "exit status"
        } else if plain.stderr != outcome.stderr || plain.stdout != outcome.stdout {
            "diagnostics"
        } else if let Some(part) = self.differing_output(&plain.outputs, &outcome.outputs)? {
            part
        } else if side_outputs() != written {
            "side output"
        } else {
            self.launcher.explain("verified");
            return Ok(None);
        };
        Ok(Some(Mismatch { part, plain }))
    }

    /// Passes on the outcome of the whole job whose result lies under `key`, unless it is wrong.
    pub fn verify_whole(&self, key: Key, outcome: Outcome) -> Result<Outcome> {
        let side_outputs = self.side_outputs();
        let Some(mismatch) = self.mismatch(&outcome)? else { return Ok(outcome) };
        self.cache.store.remove(key);
        // With the right result here, a server that cannot be corrected is not asked again.
        if mismatch.plain.is_clean() {
            self.store(key, &Made::plainly(mismatch.plain.clone()), &side_outputs);
        }
        if let Some(sharing) = self.sharing() {
            sharing.withdraw_whole();
        }
        Err(mismatch.error())
    }

    fn differing_output(
        &self,
        plain: &[Artifact],
        fast: &[Artifact],
    ) -> Result<Option<&'static str>> {
        let headers = |list: &[u8]| depfile::parse(list).into_iter().collect::<BTreeSet<_>>();
        for (index, (plain, fast)) in plain.iter().zip(fast).enumerate() {
            let (plain, fast) = (plain.read()?, fast.read()?);
            match self.command.header_list() == Some(index) {
                true if headers(&plain) != headers(&fast) => return Ok(Some("list of headers")),
                false if *plain != *fast => return Ok(Some("output")),
                _ => {}
            }
        }
        Ok(None)
    }
}
