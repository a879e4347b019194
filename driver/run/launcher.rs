//! Runs one job: finds its inputs, starts its tools and delivers its outputs.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::interrupt::Unfinished;
use super::slots::{Slot, Slots};
use super::{Context, builtin, process, publish};
use crate::plan::{Action, Artifact, Command, File, FileId, Kind, Launcher, Outcome, Plan, Word};
use crate::toolchain::frontend::{self, Class};

pub struct JobLauncher<'a> {
    pub context: &'a Context,
    pub slots: &'a Slots,
    pub plan: &'a Plan,
    pub index: usize,
    /// Lets other jobs go on while this one waits.
    pub before_wait: &'a (dyn Fn() + Sync),
    pub progress: Mutex<Progress<'a>>,
}

#[derive(Default)]
pub struct Progress<'a> {
    slot: Option<Slot<'a>>,
    /// For `FATCC_EXPLAIN`.
    pub notes: Vec<String>,
    /// How long the job has waited for a core.
    pub waited: Duration,
}

impl<'a> JobLauncher<'a> {
    pub fn progress(&self) -> MutexGuard<'_, Progress<'a>> {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// With `plainly`, no speed-up has a part in the outcome.
    pub fn run(&self, inputs: &[Artifact], plainly: bool) -> Result<Outcome> {
        let job = &self.plan.jobs[self.index];
        let mut outcome = match (&job.action, &self.context.cache) {
            (Action::Run(command), Some(cache)) if !plainly => cache.run(command, inputs, self)?,
            (Action::Run(command), _) => {
                if let Some(fault) = &self.context.cache_fault {
                    self.explain(&format!("not cached: {fault}"));
                }
                self.launch(command, inputs)?
            }
            (Action::Rdc(step), _) => step.run(inputs, self)?,
            (Action::OpenCl(step), _) => step.run(inputs, self)?,
            (action, _) => builtin::run(action, inputs, self)?,
        };
        if let Some(review) = &job.review {
            review.apply(&mut outcome);
        }
        for (&file, artifact) in job.outputs.iter().zip(&mut outcome.outputs) {
            match self.plan.file(file) {
                _ if matches!(artifact, Artifact::Unwritten) => {}
                File::Output(path) if path == Path::new("-") => {
                    outcome.stdout.extend(&*artifact.read()?)
                }
                File::Output(path) => {
                    publish(path, &artifact.read()?)?;
                    // A later tool may record the name of what it reads.
                    if path.is_file() {
                        *artifact = Artifact::Disk(path.clone());
                    }
                }
                _ => {}
            }
        }
        Ok(outcome)
    }

    fn name(&self, files: &[FileId], index: usize) -> String {
        match files.get(index).map(|&file| self.plan.file(file)) {
            Some(File::Temporary(name) | File::Constant(name, _)) => name.clone(),
            Some(File::Output(path) | File::Held(path) | File::Existing(path)) => {
                path.file_name().unwrap_or_default().to_string_lossy().into_owned()
            }
            Some(File::Stdin) | None => "file".into(),
        }
    }

    /// Messages name a file, so it has the same name whether a tool wrote it or the cache had it.
    fn input_path(&self, inputs: &[Artifact], index: usize) -> Result<PathBuf> {
        let (scratch, files) = (&self.context.scratch, &self.plan.jobs[self.index].inputs);
        match &inputs[index] {
            Artifact::Memory(bytes) => scratch.write(&self.name(files, index), bytes),
            Artifact::Unwritten => scratch.write(&self.name(files, index), b""),
            Artifact::Disk(path) if path.parent() == Some(scratch.folder()?) => {
                let named = scratch.path(&self.name(files, index))?;
                Ok(std::fs::hard_link(path, &named).map_or_else(|_| path.clone(), |()| named))
            }
            Artifact::Disk(path) => Ok(path.clone()),
        }
    }
}

impl Launcher for JobLauncher<'_> {
    fn launch(&self, command: &Command, inputs: &[Artifact]) -> Result<Outcome> {
        let (job, scratch) = (&self.plan.jobs[self.index], &self.context.scratch);
        let output = |index| match job.outputs.get(index).map(|&file| self.plan.file(file)) {
            // lld names what it saves after its output.
            Some(File::Output(path) | File::Held(path)) if command.has("-save-temps") => {
                Ok(path.clone())
            }
            _ => scratch.path(&self.name(&job.outputs, index)),
        };
        let outputs = (0..command.output_count()).map(output);
        let outputs = outputs.collect::<Result<Vec<_>>>()?;
        let resolve = |word: &Word| -> Result<OsString> {
            Ok(match word {
                Word::Text(text) => scratch.resolve(text)?,
                Word::Input(index) => self.input_path(inputs, *index)?.into(),
                Word::Output(index) => outputs[*index].clone().into(),
            })
        };
        let args = command.args.iter().map(resolve).collect::<Result<_>>()?;
        let mut call = process::tool(&command.tool, args, command.environment.as_deref(), scratch)?;
        if let Some(index) = command.stdin {
            call = call.stdin_path(self.input_path(inputs, index)?);
        }
        // Clang on its own is one process, which its caller has already counted.
        let is_whole = command.kind == Kind::Whole;
        if !is_whole {
            call = call.stdout_capture().stderr_capture();
            self.claim_core();
        }

        let in_place = command.in_place.as_deref().filter(|path| path.is_file() || !path.exists());
        let unfinished = in_place.map(Unfinished::new);
        let output = process::wait_for(&call, &command.tool)?;
        drop(unfinished);
        let outputs = outputs.into_iter().filter(|_| output.status.success());
        Ok(Outcome {
            status: output.status,
            stdout: output.stdout,
            stderr: scratch.without_paths(output.stderr),
            outputs: outputs.map(|path| written(command, path)).collect::<Result<_>>()?,
        })
    }

    fn claim_core(&self) {
        (self.before_wait)();
        let (job, queued) = (&self.plan.jobs[self.index], Instant::now());
        // The short jobs that finish a pass go ahead of the compiles, and so run beside them.
        let is_long = matches!(&job.action, Action::Run(command) if command.kind == Kind::Compile);
        let mut progress = self.progress();
        if progress.slot.is_none() {
            progress.slot = Some(self.slots.take((job.unit, is_long, self.index)));
            progress.waited += queued.elapsed();
        }
    }

    fn yield_core(&self) {
        (self.before_wait)();
        self.progress().slot = None;
    }

    fn keep(&self, bytes: Vec<u8>) -> Result<Artifact> {
        self.context.scratch.keep(bytes)
    }

    fn publish(&self, path: &Path, bytes: &[u8]) -> Result<()> {
        publish(path, bytes)
    }

    fn explain(&self, what: &str) {
        self.progress().notes.push(what.to_owned());
    }
}

/// The output of a command that has succeeded.
fn written(command: &Command, path: PathBuf) -> Result<Artifact> {
    if path.exists() {
        return Ok(Artifact::Disk(path));
    }
    ensure!(
        frontend::first_with(&command.args, Class::NoOutput).is_some(),
        "'{}' succeeded, but its output '{}' is missing; build again, and see that nothing \
         cleans TMPDIR meanwhile",
        command.tool.display(),
        path.display()
    );
    Ok(Artifact::Unwritten)
}
