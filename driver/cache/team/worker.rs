//! Has a worker do LLVM's part: a back end, or the link of `-fgpu-rdc`'s bitcode.

use std::sync::Arc;

use anyhow::Result;
use bstr::ByteSlice;

use super::toolkit::Toolkit;
use super::{Service, Team};
use crate::cache::Counter;
use crate::cache::job::Job;
use crate::cache::key::Key;
use crate::invocation::RemoteMode;
use crate::plan::{Artifact, Kind, Outcome, Word};
use crate::reapi::{Blob, Failure, Finished, Input, Task};
use crate::toolchain::frontend::{self, Class};

impl Job<'_> {
    pub fn has_workers(&self) -> bool {
        self.workers().is_some()
    }

    /// The plain run's outcome, from a worker if there is one for it.
    ///
    /// Only a silent success is taken from there. A sandbox's fault looks just like the tool's, and
    /// messages would name the worker's files.
    pub fn run_anywhere(&self, key: Key) -> Result<Outcome> {
        let Some((team, finished)) = self.send() else { return self.run_plainly() };
        if finished.exit_code == 0 && finished.printed.is_empty() {
            match finished.was_cached {
                true => self.note(Counter::RemoteHit, "remote hit"),
                false => self.note(Counter::RemoteJob, "ran on a worker"),
            }
            let outputs = finished.outputs.into_iter().map(|bytes| self.launcher.keep(bytes));
            return self.verify_whole(key, Outcome::success(outputs.collect::<Result<_>>()?));
        }
        self.launcher.explain("a worker has a diagnostic, so it ran here too");
        let outcome = self.run_plainly()?;
        if outcome.is_clean() {
            self.report(Service::Execution, &team.blame_worker(&finished));
        }
        Ok(outcome)
    }

    fn workers(&self) -> Option<&Team> {
        let team = self.cache.team.as_ref().filter(|team| team.mode() == RemoteMode::Exec)?;
        // A worker would not load it.
        let preloads = self.cache.environment.get("LD_PRELOAD").is_some();
        (!preloads && team.obstacle(&self.cache.store, Service::Execution).is_none())
            .then_some(team)
    }

    fn send(&self) -> Option<(&Team, Finished)> {
        let team = self.workers().filter(|_| self.is_for_a_worker())?;
        self.launcher.yield_core();
        let task = self.task(self.toolkit(team)?.task())?;
        Some((team, self.ask(Service::Execution, |client| client.execute(&task))?))
    }

    fn is_for_a_worker(&self) -> bool {
        let is_object = |input: &Artifact| input.read().is_ok_and(|it| crate::formats::is_elf(&it));
        let runs_llvm = match self.command.kind {
            Kind::Generate => self.command.has("-emit-obj"),
            // Linking finished objects takes less time than sending them.
            Kind::DeviceLink => !self.inputs.iter().all(is_object),
            _ => false,
        };
        let mut items = frontend::items(&self.command.args);
        runs_llvm && !items.any(|item| item.is_any(&[Class::Reads, Class::Writes]))
    }

    /// The tool, once the server holds it.
    fn toolkit(&self, team: &Team) -> Option<Arc<Toolkit>> {
        let (tool, store) = (self.cache.tool(&self.command.tool)?, &self.cache.store);
        team.toolkits.get(tool.identity(), || {
            self.ask(Service::Execution, |client| client.capabilities()?.require_execution())?;
            let toolkit = Toolkit::new(&tool, store)?;
            let blobs = toolkit.blobs();
            if !self.ask(Service::Execution, |client| client.has_all(&blobs))? {
                let _lock = toolkit.lock(store);
                if self.ask(Service::Execution, |client| client.upload(&blobs))? {
                    self.launcher.explain("uploaded the compiler");
                }
            }
            Some(Arc::new(toolkit))
        })
    }

    /// `None` if a word is not UTF-8, as the protocol demands.
    fn task(&self, mut task: Task) -> Option<Task> {
        let (input, output) = (|index| format!("input{index}"), |index| format!("output{index}"));
        for word in &self.command.args {
            task.arguments.push(match word {
                Word::Text(text) => text.to_str()?.to_owned(),
                Word::Input(index) => input(*index),
                Word::Output(index) => output(*index),
            });
        }
        for (index, artifact) in self.inputs.iter().enumerate() {
            let blob = Blob::new(artifact.clone()).ok()?;
            task.inputs.insert(input(index), Input { blob, is_executable: false });
        }
        for (name, value) in self.portable_variables() {
            task.environment.insert(name.into_string().ok()?, value.into_string().ok()?);
        }
        task.outputs = (0..self.command.output_count()).map(output).collect();
        Some(task)
    }
}

impl Team {
    pub(super) fn blame_worker(&self, finished: &Finished) -> Failure {
        let (code, said) =
            (finished.exit_code, self.client.scrub(&finished.printed.to_str_lossy()));
        let cause = format!("a worker failed at what works here (exit status {code}: {said})");
        Failure::unable(cause, "check the worker's sandbox and memory, and FATCC_REMOTE_PLATFORM")
    }
}
