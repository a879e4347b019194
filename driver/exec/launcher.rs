//! Serves one stage of a job: starts its tools within the limits, and delivers its outputs.

use std::cell::{Cell, RefCell, RefMut};
use std::ffi::OsString;
use std::fs::File;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Output, Stdio};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Result, ensure};

use super::cpus::{Permit, Rank};
use super::interrupt::Unfinished;
use super::log::Log;
use super::memory::{self, Reservation};
use super::peaks::{self, Peak};
use super::process;
use super::publish::publish;
use super::setup::Setup;
use super::side_outputs::SideOutputs;
use crate::atomic;
use crate::graph::{Artifact, Content, Job, JobId, Launcher, Outcome, Place};
use crate::invocation::word;
use crate::reason::Reason;
use crate::store::Counter;
use crate::tools::{Activity, Class, Command, FileType, Slot, Tool, Usage, large_link};

pub struct JobLauncher<'a> {
    setup: &'a Setup<'a>,
    job: &'a Job,
    origin: JobId,
    /// Lets other jobs go on while this one waits.
    before_wait: &'a dyn Fn(),
    permit: RefCell<Option<Permit<'a>>>,
    log: RefCell<Log>,
    start: (SystemTime, Instant),
    /// How long the stage has waited for a core and for memory.
    waited: Cell<Duration>,
}

impl<'a> JobLauncher<'a> {
    pub fn new(
        setup: &'a Setup<'a>,
        job: &'a Job,
        origin: JobId,
        log: Log,
        before_wait: &'a dyn Fn(),
    ) -> Self {
        let (permit, waited) = Default::default();
        let start = (SystemTime::now(), Instant::now());
        Self { setup, job, origin, before_wait, permit, log: log.into(), start, waited }
    }

    pub fn log(&self) -> RefMut<'_, Log> {
        self.log.borrow_mut()
    }

    /// The log, with this stage's time.
    pub fn take_log(&self) -> Log {
        let (mut log, waited) = (self.log.take(), self.waited.get());
        log.add_time(Some(self.start.0 + waited), self.start.1.elapsed().saturating_sub(waited));
        log
    }

    /// Fails once the job is cancelled.
    pub fn require_needed(&self) -> Result<()> {
        if self.is_cancelled() {
            self.explain("cancelled, since an earlier pass failed");
        }
        ensure!(!self.is_cancelled(), "it was cancelled");
        Ok(())
    }

    pub fn publish_side_outputs(&self, outcome: &Outcome) -> Result<()> {
        for (path, content) in &outcome.side_outputs {
            if !matches!(content, Content::Unwritten) {
                publish(path, &content.read()?)?;
            }
        }
        Ok(())
    }

    /// Filters the job's diagnostics, puts its outputs into its order, and publishes the user's.
    pub fn deliver(&self, outcome: &mut Outcome) -> Result<()> {
        if let Some(filter) = &self.job.filter {
            filter.apply(outcome);
        }
        if !outcome.succeeded() {
            return Ok(());
        }
        let mut made = std::mem::take(&mut outcome.outputs);
        for file in &self.job.outputs {
            let place = made.iter().position(|output| output.kind == file.kind);
            let mut content = place.map_or(Content::Unwritten, |at| made.remove(at).content);
            match (&file.place, file.published_path()) {
                _ if matches!(content, Content::Unwritten) => {}
                (_, Some(path)) => {
                    publish(path, &content.read()?)?;
                    // A later tool may record the name of what it reads.
                    if path.is_file() {
                        content = Content::Disk(path.into());
                    }
                }
                (Place::Output(_), None) => outcome.stdout.extend(&*content.read()?),
                _ => {}
            }
            outcome.outputs.push(Artifact { kind: file.kind, content });
        }
        Ok(())
    }

    /// Messages name a file, so it has the same name whether a tool wrote it or the cache had it.
    fn input_path(&self, inputs: &[Artifact], index: usize) -> Result<PathBuf> {
        let scratch = self.setup.scratch;
        let name = self.job.inputs.get(index).map_or("file".into(), |file| file.name());
        match &inputs[index].content {
            Content::Disk(path) if path.parent() == Some(scratch.dir()?) => {
                let named = scratch.path(&name)?;
                Ok(std::fs::hard_link(path, &named).map_or_else(|_| path.clone(), |()| named))
            }
            Content::Disk(path) => Ok(path.clone()),
            content => scratch.write(&name, &content.read()?),
        }
    }

    fn output_path(&self, command: &Command, kind: FileType) -> Result<PathBuf> {
        let file = self.job.output(kind);
        // lld and the linker wrapper name what they save after their output.
        if let Some(Place::Output(path) | Place::Held(path)) = file.map(|file| &file.place)
            && command.argv().iter().any(|word| word.is("-save-temps") || word.is("--save-temps"))
        {
            return Ok(path.clone());
        }
        self.setup.scratch.path(&file.map_or("file".into(), |file| file.name()))
    }

    /// Runs the tool once it has a core and `memory` bytes.
    fn run(
        &self,
        command: &Command,
        call: &mut std::process::Command,
        memory: Option<u64>,
    ) -> Result<Output> {
        let (peak, mut reservation) = self.reserve(command, memory)?;
        let in_place = match command.tool() {
            Some(Tool::HostLink { output, .. }) if !atomic::is_special(output) => Some(output),
            _ => None,
        };
        let _unfinished = in_place.map(|path| Unfinished::new(path));
        let child = process::start(call.stdout(Stdio::piped()).stderr(Stdio::piped()))?;
        if let Some(reservation) = &mut reservation {
            reservation.set_process(child.id());
        }
        let (output, usage) = process::wait(child, &|| self.is_cancelled())?;
        drop(reservation);
        self.count(command, usage)?;
        // A run that fails has stopped short of its peak.
        if let Some(peak) = peak.filter(|_| output.status.success()) {
            peak.remember(usage.peak);
        }
        Ok(output)
    }

    /// Waits for a core, and for `memory` bytes or else for what `command` took the last time.
    fn reserve(
        &self,
        command: &Command,
        memory: Option<u64>,
    ) -> Result<(Option<Peak<'a>>, Option<Reservation>)> {
        let Setup { graph, settings, .. } = self.setup;
        let unit = graph.unit(self.job.unit);
        let peak = self.setup.open_cache().map(|cache| Peak::of(cache, unit, self.job, command));
        let bytes = memory.unwrap_or_else(|| peak.as_ref().map_or(peaks::UNKNOWN, Peak::expected));
        let mut reservation = None;
        if !command.may_wait_for_fatcc() {
            self.claim_core()?;
            let is_cancelled = &|| self.is_cancelled();
            reservation = self.waiting(|| Reservation::new(bytes, settings.memory, is_cancelled));
        }
        self.require_needed().map(|()| (peak, reservation))
    }

    fn count(&self, command: &Command, usage: Usage) -> Result<()> {
        self.require_needed()?;
        let mut log = self.log();
        log.row.peak = log.row.peak.max(usage.peak);
        *log.row.activities.entry(Activity::of(command)).or_default() += usage.cpu;
        Ok(())
    }

    /// Tries a `failed` link again with the fat binaries last, if that may help.
    fn link_again(
        &self,
        command: &Command,
        call: impl Fn() -> Result<std::process::Command>,
        mut failed: Output,
    ) -> Result<Output> {
        let Some(script) = large_link::script_for(&failed.stderr) else { return Ok(failed) };
        self.explain("a relocation overflowed, so it ran again with the fat binaries last");
        let script = self.setup.scratch.write(large_link::SCRIPT_NAME, script.as_bytes())?;
        let argv = ["-Xlinker".into(), word([&"--script=", &script])];
        let output = self.run(command, call()?.args(argv), None)?;
        if output.status.success() || !large_link::is_script_refused(&output.stderr) {
            return Ok(output);
        }
        failed.stderr.extend(format!("fatcc: note: {}\n", large_link::ADVICE).bytes());
        Ok(failed)
    }

    fn waiting<T>(&self, wait: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let value = wait();
        self.waited.set(self.waited.get() + start.elapsed());
        value
    }
}

impl Launcher for JobLauncher<'_> {
    fn launch(&self, command: &Command, inputs: &[Artifact]) -> Result<Outcome> {
        let scratch = self.setup.scratch;
        let (drafting, side_outputs) = SideOutputs::prepare(command, scratch)?;
        let outputs = command
            .output_types()
            .into_iter()
            .map(|kind| Ok((kind, self.output_path(command, kind)?)));
        let outputs = outputs.collect::<Result<Vec<_>>>()?;
        let path_of = |slot| -> Result<OsString> {
            Ok(match slot {
                Slot::Input(index) => self.input_path(inputs, index)?.into(),
                Slot::Output(wanted) => outputs
                    .iter()
                    .filter(|(kind, _)| *kind == wanted)
                    .map(|(_, path)| path.as_os_str())
                    .collect(),
                Slot::ScratchDir => scratch.dir()?.into(),
            })
        };
        let call = || {
            let args = drafting
                .argv()
                .into_iter()
                .map(|word| word.resolve(&path_of))
                .collect::<Result<_>>()?;
            let mut call =
                process::tool(&command.program, args, command.variables.as_ref(), scratch)?;
            if let Some(index) = command.stdin {
                call.stdin(File::open(self.input_path(inputs, index)?)?);
            }
            Ok::<_, anyhow::Error>(call)
        };
        if let Some(path) = command.time_trace() {
            self.log().row.time_trace = std::path::absolute(path).ok();
        }
        let cpu_before = self.log().row.cpu();
        let Output { status, stdout, stderr } = if command.tool() == Some(&Tool::Passthrough) {
            // Clang on its own is one process, which its caller has already counted.
            process::run(&mut call()?)?
        } else {
            let mut output = self.run(command, &mut call()?, None)?;
            // That is how the kernel ends a process when memory runs out.
            if output.status.signal() == Some(libc::SIGKILL) {
                self.explain("killed, perhaps for lack of memory, and run again alone");
                output = self.run(command, &mut call()?, Some(memory::ALL))?;
            }
            if matches!(command.tool(), Some(Tool::HostLink { .. })) && !output.status.success() {
                output = self.link_again(command, call, output)?;
            }
            output
        };
        let mut outcome = Outcome {
            status,
            stdout,
            stderr: scratch.without_paths(stderr),
            side_outputs: side_outputs.collect(scratch)?,
            cost: self.log().row.cpu() - cpu_before,
            ..Outcome::success(Vec::new())
        };
        for (kind, path) in outputs {
            let trace = path.with_extension("json");
            if let Some(place) = command.unnamed_trace.as_ref().filter(|_| trace.exists()) {
                outcome.side_outputs.push((place.clone(), Content::Disk(trace)));
            }
            if path.exists() {
                outcome.outputs.push(Artifact { kind, content: Content::Disk(path) });
            } else if outcome.succeeded() {
                ensure!(
                    command.cc1().is_some_and(|cc1| cc1.has_class(Class::NoOutput)),
                    "'{}' succeeded, but its output '{}' is missing; build again, and see that \
                     nothing cleans TMPDIR meanwhile",
                    command.program.display(),
                    path.display()
                );
                outcome.outputs.push(Artifact { kind, content: Content::Unwritten });
            }
        }
        Ok(outcome)
    }

    fn admit(&self, command: &Command, work: &mut dyn FnMut() -> Usage) -> Result<()> {
        let (peak, reservation) = self.reserve(command, None)?;
        let usage = work();
        drop(reservation);
        self.count(command, usage)?;
        peak.into_iter().for_each(|peak| peak.remember(usage.peak));
        Ok(())
    }

    fn claim_core(&self) -> Result<()> {
        (self.before_wait)();
        if self.permit.borrow().is_none() {
            let is_long = self.job.command().is_none_or(|command| command.frontend().is_some());
            let rank = Rank { unit: self.job.unit, is_long, origin: self.origin };
            let permit = self.waiting(|| self.setup.cpus.take(rank, &|| self.is_cancelled()));
            self.require_needed()?;
            self.permit.replace(permit);
        }
        Ok(())
    }

    fn yield_core(&self) {
        (self.before_wait)();
        self.permit.take();
    }

    fn is_cancelled(&self) -> bool {
        self.setup.is_cancelled(self.job.unit, self.origin)
    }

    fn keep(&self, bytes: Vec<u8>) -> Result<Content> {
        self.setup.scratch.keep(bytes)
    }

    fn add_saving(&self, speedup: &'static str, time: Duration) {
        self.setup.open_cache().inspect(|cache| cache.store.add_time(Counter::SAVED, time));
        *self.log().row.saved.entry(speedup).or_default() += time;
    }

    fn add_loss(&self, time: Duration) {
        self.setup.open_cache().inspect(|cache| cache.store.add_time(Counter::LOST, time));
        self.log().row.lost += time;
    }

    fn explain(&self, what: &str) {
        self.log().row.notes.push(what.to_owned());
    }

    fn explain_why(&self, what: &str, reason: &Reason) {
        self.explain(&format!("{what}: {reason}"));
        self.log().row.causes.push(reason.cause);
    }
}
