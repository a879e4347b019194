//! The strategies that spare a job its run, or a part of it. The plain run is always the fallback.
//!
//! No trouble with the cache's folder is ever an error: it is a miss, or a result not stored.

mod answers;
mod compile;
mod counters;
mod cut;
mod disk;
mod history;
mod job;
mod key;
mod lookups;
mod manifest;
mod memo;
mod preamble;
mod root;
mod scan;
mod shard;
mod snapshot;
mod source;
mod store;
mod team;
mod tools;
mod twins;
mod upkeep;
mod verify;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;

use crate::invocation::{Environment, PreambleScope, Settings};
use crate::plan::{Artifact, Command, Kind, Launcher, Outcome};
pub use counters::Counter;
use counters::Counters;
use disk::Disk;
use job::Job;
use key::Key;
use memo::Memo;
pub use store::Store;
use team::Team;

pub struct Cache {
    store: Store,
    disk: Disk,
    counters: Counters,
    environment: Environment,
    scope: PreambleScope,
    verifies: bool,
    tools: Memo<PathBuf, Option<Arc<tools::Tool>>>,
    /// For each set of headers, what has changed in it. The passes share most of theirs.
    verdicts: Memo<Key, Result<(), String>>,
    team: Option<Team>,
}

/// Why a speed-up steps aside.
type Reason = String;

impl Cache {
    pub fn open(settings: &Settings, environment: &Environment) -> Result<Self> {
        Ok(Self {
            store: Store::open(settings, environment)?,
            disk: Disk::new(),
            counters: Counters::default(),
            environment: environment.clone(),
            scope: settings.preamble,
            verifies: settings.verify,
            tools: Memo::default(),
            verdicts: Memo::default(),
            team: settings.remote.clone().map(Team::new),
        })
    }

    /// The outcome that launching `command` would have.
    pub fn run(
        &self,
        command: &Command,
        inputs: &[Artifact],
        launcher: &dyn Launcher,
    ) -> Result<Outcome> {
        if command.is_driver() {
            return launcher.launch(command, inputs);
        }
        match Job::new(self, command, inputs, launcher) {
            Ok(job) if command.kind == Kind::Compile => job.compile(),
            Ok(job) => job.run_whole(),
            Err(reason) => {
                self.step_aside(launcher, &reason);
                launcher.launch(command, inputs)
            }
        }
    }

    fn step_aside(&self, launcher: &dyn Launcher, reason: &str) {
        self.counters.add(Counter::SteppedAside);
        launcher.explain(&format!("not cached: {reason}"));
    }
}

impl Drop for Cache {
    fn drop(&mut self) {
        self.counters.save(&self.store);
    }
}
