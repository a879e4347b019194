//! `FATCC_VERIFY`: holds each speed-up to the plain run.

use std::collections::BTreeSet;

use anyhow::{Result, bail};

use super::job::Job;
use crate::plan::{Artifact, Outcome, depfile};

impl Job<'_> {
    /// Passes on an outcome that a speed-up gave, unless the plain run is asked for and differs.
    pub fn verified(&self, outcome: Outcome) -> Result<Outcome> {
        if !self.cache.verifies {
            return Ok(outcome);
        }
        let plain = self.run_plainly()?;
        let part = if plain.status != outcome.status {
            "exit status"
        } else if plain.stderr != outcome.stderr || plain.stdout != outcome.stdout {
            "diagnostics"
        } else if let Some(part) = self.differing_output(&plain.outputs, &outcome.outputs)? {
            part
        } else {
            self.launcher.explain("verified");
            return Ok(outcome);
        };
        bail!(
            "FATCC_VERIFY: a speed-up changed a job's {part}; please report this with the output \
             of FATCC_EXPLAIN=1, and build with FATCC_CACHE=off meanwhile"
        )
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
