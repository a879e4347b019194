//! A job as the cache sees it: its key, and its stored result.

use std::path::Path;

use anyhow::Result;
use bstr::BString;
use serde::{Deserialize, Serialize};

use super::disk::{Name, Stamp};
use super::key::Key;
use super::snapshot::FileState;
use super::{Cache, Counter, Reason};
use crate::invocation::PreambleScope;
use crate::plan::{Artifact, Command, Kind, Launcher, Outcome, Word};
use crate::toolchain::frontend::{self, Class};

pub struct Job<'a> {
    pub cache: &'a Cache,
    pub command: &'a Command,
    pub inputs: &'a [Artifact],
    pub launcher: &'a dyn Launcher,
    /// Of the tool and its variables.
    pub tool: Key,
    /// Of the tool, its words and its inputs. A compile's result also depends on its manifest.
    pub key: Key,
    pub input_digests: Vec<Key>,
}

#[derive(Serialize, Deserialize)]
pub struct Stored {
    pub stdout: BString,
    pub stderr: BString,
    /// Of the options that shape `stderr` and nothing else.
    pub presentation: Key,
    pub outputs: Vec<BString>,
    pub side_outputs: Vec<(Name, BString)>,
    pub made_with: SpeedUps,
}

/// The speed-ups that had a part in a result.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct SpeedUps {
    /// The narrowest setting that allows its preamble.
    pub headers: PreambleScope,
    /// That preamble, which means something only in the cache that built it.
    pub preamble: Option<Key>,
    pub is_cut: bool,
}

/// An outcome that stands for the plain run's.
pub struct Made {
    pub outcome: Outcome,
    pub with: SpeedUps,
}

impl Made {
    pub fn plainly(outcome: Outcome) -> Self {
        Self { outcome, with: SpeedUps::default() }
    }
}

/// The files that a job may write beside its outputs, as they were before it ran.
pub struct SideOutputs<'a>(Vec<(&'a Path, Option<Stamp>)>);

impl<'a> Job<'a> {
    pub fn new(
        cache: &'a Cache,
        command: &'a Command,
        inputs: &'a [Artifact],
        launcher: &'a dyn Launcher,
    ) -> Result<Self, Reason> {
        if let Some(reason) = command.hidden_effects() {
            return Err(reason);
        }
        let variables = command.environment.as_ref().ok_or("it may read any variable")?;
        if command.kind == Kind::DeviceLink && cache.environment.get("LLD_REPRODUCE").is_some() {
            return Err("LLD_REPRODUCE makes it write an archive".into());
        }
        if command.stdin.is_some() {
            return Err("it reads standard input".into());
        }
        // The translator to SPIR-V takes its bitcode first, and reads nothing else.
        if command.kind == Kind::Generate
            && command.args.first() != Some(&Word::Input(0))
            && !command.value("-x").is_some_and(|language| language.is("ir"))
        {
            return Err("it does not start from the source or from bitcode".into());
        }
        let tool = cache.tool(&command.tool).ok_or("its tool is a script")?;
        let variables: Vec<_> =
            variables.iter().filter(|(name, _)| name != "PWD").cloned().collect();
        let tool =
            Key::of("tool and variables").key(tool.identity()).variables(&variables).finish();
        let digests = inputs.iter().map(|input| Ok(Key::of_content(&input.read()?)));
        let digests = digests.collect::<Result<Vec<_>>>().map_err(|error| error.to_string())?;
        let words = frontend::without(&command.args, &[Class::Presentation]);
        let key = Key::of("job").key(tool).words(&words).keys(&digests).finish();
        Ok(Self { cache, command, inputs, launcher, tool, key, input_digests: digests })
    }

    /// Runs or finds a job that reads only what its command names.
    pub fn run_whole(&self) -> Result<Outcome> {
        let key = match self.whole_key() {
            Ok(key) => key,
            Err(reason) => return self.step_aside(&reason),
        };
        if let Some(outcome) = self.find_whole(key)? {
            self.note(Counter::Hit, "hit");
            return self.verify_whole(key, outcome);
        }
        self.launcher.explain("missed: its input is new");
        let (outcome, has_run) = self.obtain(key, |outcome| outcome.status.success())?;
        if has_run {
            self.cache.counters.add(Counter::Miss);
        }
        Ok(outcome)
    }

    /// Gets a whole job's outcome from the team's cache or by a run, and stores it if it is good.
    /// Returns whether the job has run.
    pub fn obtain(&self, key: Key, is_good: fn(&Outcome) -> bool) -> Result<(Outcome, bool)> {
        let (side_outputs, sharing) = (self.side_outputs(), self.sharing());
        if let Some(sharing) = &sharing
            && let Some(made) = sharing.find_whole()?
        {
            self.store(key, &made, &side_outputs);
            return Ok((self.verify_whole(key, made.outcome)?, false));
        }
        let made = Made::plainly(self.run_anywhere(key)?);
        if is_good(&made.outcome)
            && let Some(stored) = self.store(key, &made, &side_outputs)
            && let Some(sharing) = sharing
        {
            sharing.share_whole(stored);
        }
        Ok((made.outcome, true))
    }

    pub fn whole_key(&self) -> Result<Key, Reason> {
        let read = frontend::files_read(&self.command.args);
        let digests = read.map(|path| Ok(FileState::of(path, &self.cache.disk)?.digest));
        Ok(Key::of("result")
            .key(self.key)
            .keys(&digests.collect::<Result<Vec<_>, Reason>>()?)
            .finish())
    }

    /// The widest preamble that this job may take, or be served a result of.
    pub fn preamble_scope(&self) -> PreambleScope {
        match self.cache.scope {
            PreambleScope::System if self.command.precompiles_includes => PreambleScope::All,
            scope => scope,
        }
    }

    pub fn run_plainly(&self) -> Result<Outcome> {
        self.launcher.launch(self.command, self.inputs)
    }

    pub fn step_aside(&self, reason: &str) -> Result<Outcome> {
        self.cache.step_aside(self.launcher, reason);
        self.run_plainly()
    }

    pub fn note(&self, counter: Counter, what: &str) {
        self.cache.counters.add(counter);
        self.launcher.explain(what);
    }

    pub fn find_whole(&self, key: Key) -> Result<Option<Outcome>> {
        Ok(self.find(key)?.ok().map(|made| made.outcome))
    }

    /// The stored result, with its side outputs put back, or why there is none.
    pub fn find(&self, key: Key) -> Result<Result<Made, &'static str>> {
        match self.cache.store.get(key) {
            Some(stored) => self.restore(stored),
            None => Ok(Err("its result is evicted or damaged")),
        }
    }

    /// The result with its side outputs put back, or why it cannot serve this command.
    pub fn restore(&self, stored: Stored) -> Result<Result<Made, &'static str>> {
        if stored.made_with.headers > self.preamble_scope() {
            return Ok(Err("its result was made with a preamble that FATCC_PREAMBLE rules out"));
        }
        if stored.made_with.preamble.is_some_and(|key| self.is_condemned(key)) {
            return Ok(Err("FATCC_VERIFY found another result of its preamble wrong"));
        }
        if !stored.stderr.is_empty() && stored.presentation != self.presentation() {
            return Ok(Err("its diagnostics are in another style"));
        }
        for (path, bytes) in &stored.side_outputs {
            self.launcher.publish(path, bytes)?;
        }
        let outputs = stored.outputs.into_iter().map(|bytes| self.launcher.keep(bytes.into()));
        let outcome = Outcome::success(outputs.collect::<Result<_>>()?);
        let outcome =
            Outcome { stdout: stored.stdout.into(), stderr: stored.stderr.into(), ..outcome };
        Ok(Ok(Made { outcome, with: stored.made_with }))
    }

    pub fn side_outputs(&self) -> SideOutputs<'a> {
        let paths = frontend::values(&self.command.args, Class::Writes).map(Path::new);
        SideOutputs(paths.map(|path| (path, Stamp::of(path))).collect())
    }

    /// Stores a success, and returns it as it is stored.
    pub fn store(&self, key: Key, made: &Made, before: &SideOutputs) -> Option<Stored> {
        let outcome = &made.outcome;
        let content = |output: &Artifact| match output {
            Artifact::Unwritten => None,
            _ => Some(output.read().ok()?[..].into()),
        };
        let stored = || {
            let written = before.0.iter().filter(|(path, stamp)| Stamp::of(path) != *stamp);
            let side_outputs = written.map(|(path, _)| {
                Some(((*path).into(), path.is_file().then(|| std::fs::read(path))?.ok()?.into()))
            });
            Some(Stored {
                stdout: outcome.stdout.clone().into(),
                stderr: outcome.stderr.clone().into(),
                presentation: self.presentation(),
                outputs: outcome.outputs.iter().map(content).collect::<Option<_>>()?,
                side_outputs: side_outputs.collect::<Option<_>>()?,
                made_with: made.with,
            })
        };
        let stored = outcome.status.success().then(stored)??;
        self.cache.store.put(key, &stored);
        Some(stored)
    }

    fn presentation(&self) -> Key {
        let items = frontend::items(&self.command.args).filter(|item| item.is(Class::Presentation));
        let names_folder = self.command.has("-fdiagnostics-absolute-paths");
        let folder = names_folder.then_some(&self.cache.environment.cwd);
        Key::of("presentation").list(items.flat_map(|item| item.words)).list(folder).finish()
    }
}
