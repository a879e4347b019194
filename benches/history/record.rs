//! ccache's results, which are kept so that fatcc can run again without it.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::commands::Compile;
use crate::times::Times;
use crate::work::Work;

#[derive(Deserialize, Serialize)]
pub struct Record {
    setup: Setup,
    /// By the step: the commit's place in the range, and its id.
    pub builds: BTreeMap<String, PeerBuild>,
}

/// What must be the same for two runs to be compared.
#[derive(PartialEq, Deserialize, Serialize)]
pub struct Setup {
    pub dir: PathBuf,
    pub jobs: usize,
    pub compiles: Vec<Compile>,
}

#[derive(Deserialize, Serialize)]
pub struct PeerBuild {
    pub times: Times,
    pub hits: usize,
    pub objects: Vec<Object>,
}

#[derive(Deserialize, Serialize)]
pub struct Object {
    pub source: String,
    pub digest: String,
}

impl Record {
    pub fn new(setup: Setup) -> Self {
        Self { setup, builds: BTreeMap::new() }
    }

    pub fn load(work: &Work, setup: &Setup) -> Result<Self> {
        let path = work.record();
        let read = || -> Result<Self> { Ok(serde_json::from_slice(&fs::read(&path)?)?) };
        let record = read().with_context(|| format!("cannot read '{}'", path.display()))?;
        ensure!(
            record.setup == *setup,
            "'{}' is of a run with other commands or jobs, or in another directory",
            path.display()
        );
        Ok(record)
    }

    pub fn save(&self, work: &Work) -> Result<()> {
        let path = work.record();
        fs::write(&path, serde_json::to_vec_pretty(self)?)
            .with_context(|| format!("cannot write '{}'", path.display()))
    }

    /// Fails unless ccache built just these sources at `step`.
    pub fn expect<'a>(&self, step: &str, sources: impl Iterator<Item = &'a String>) -> Result<()> {
        let objects = self.builds.get(step).into_iter().flat_map(|build| &build.objects);
        let is_same = objects.map(|object| &object.source).eq(sources);
        ensure!(is_same, "the earlier run built other files or commits");
        Ok(())
    }
}
