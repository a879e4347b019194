//! Tells the user what each unit's jobs have said, and what became of them.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitCode;

use bstr::ByteSlice;

use super::log::{Log, Row};
use super::task::End;
use super::trace::Trace;
use crate::diagnostics::{self, DiagnosticPrinter, Level};
use crate::graph::{Content, Job, Outcome, Quoting, Target, Unit, argv_of, command_line};
use crate::invocation::Settings;
use crate::stdout::print;
use crate::tools::{Tool, assertions};

pub struct Reporter<'a> {
    printer: &'a DiagnosticPrinter,
    verbose: bool,
    explains: bool,
    trace: Option<Trace>,
    status: u8,
    /// Whether a job has failed for a header that it did not find.
    pub lacks_header: bool,
}

impl<'a> Reporter<'a> {
    pub fn new(printer: &'a DiagnosticPrinter, settings: &Settings, verbose: bool) -> Self {
        let trace = settings.trace.clone().map(Trace::new);
        Self { printer, verbose, explains: settings.explain, trace, status: 0, lacks_header: false }
    }

    /// Reports the jobs of one unit, stage by stage. A cancelled job has no end.
    pub(super) fn report(&mut self, unit: &Unit, jobs: Vec<(&Job, Option<End>, Option<Log>)>) {
        let mut verbs = Vec::new();
        for (job, ..) in &jobs {
            if !verbs.contains(&job.verb()) {
                verbs.push(job.verb());
            }
        }
        for verb in verbs {
            let stage = || jobs.iter().filter(|(job, ..)| job.verb() == verb);
            let outcomes =
                stage().filter_map(|(job, end, _)| Some((*job, end.as_ref()?.outcome()?)));
            self.report_stage(
                &outcomes.collect::<Vec<_>>(),
                stage().all(|(_, end, _)| end.is_some()),
            );
        }
        let passes = || jobs.iter().filter_map(|(job, ..)| job.command()?.frontend());
        let outcomes = jobs.iter().filter_map(|(_, end, _)| end.as_ref()?.outcome());
        let mut failures = outcomes.filter(|outcome| !outcome.succeeded());
        if failures.any(|outcome| assertions::may_be_cause(&outcome.stderr, passes())) {
            self.printer.say(Level::Note, assertions::ADVICE);
        }
        let mut errors = Vec::new();
        for (job, end, log) in jobs {
            let mut code = end.as_ref().and_then(|end| linked_code(job, end.outcome()?));
            match end {
                Some(End::Ran(outcome, _)) => self.check(unit, job, &outcome),
                Some(End::Error(error)) if !errors.contains(&format!("{error:#}")) => {
                    errors.push(format!("{error:#}"));
                    self.fail(&error);
                }
                _ => {}
            }
            for row in log.into_iter().flat_map(Log::into_rows).filter(|row| row.start.is_some()) {
                self.record(unit, &row, code.take());
            }
        }
    }

    /// `is_complete` says that no pass of the stage was cancelled.
    fn report_stage(&mut self, stage: &[(&Job, &Outcome)], is_complete: bool) {
        for (job, outcome) in stage {
            if let Err(error) = print(&outcome.stdout) {
                self.fail(&anyhow::Error::new(error).context("cannot write to standard output"));
            }
            if self.verbose {
                // Build tools read these lines, and want each command's own output after it.
                if job.command().is_some_and(|command| !command.is_driver()) {
                    self.printer.write(&command_line(&argv_of(job), Quoting::WhereNeeded));
                }
                self.printer.write(&outcome.stderr);
            }
        }
        if self.verbose || stage.iter().all(|(_, outcome)| outcome.stderr.is_empty()) {
            return;
        }
        let name = |job: &Job| job.target.as_ref().map(Target::to_string).unwrap_or_default();
        let said: Vec<_> =
            stage.iter().map(|(job, outcome)| (name(job), &outcome.stderr[..])).collect();
        let said: Vec<_> = said.iter().map(|(pass, text)| (pass.as_str(), *text)).collect();
        let only = if is_complete { "only " } else { "" };
        let note = |passes: &str| {
            if passes.is_empty() {
                return Default::default();
            }
            self.printer.line(Level::Note, &format!("{only}when compiling for {passes}"))
        };
        self.printer.write(&diagnostics::merge(&said, note));
    }

    /// Sets the exit status, and speaks for a tool that failed without saying why.
    fn check(&mut self, unit: &Unit, job: &Job, outcome: &Outcome) {
        let Some(command) = job.command() else { return };
        self.lacks_header |=
            !outcome.succeeded() && outcome.stderr.contains_str("' file not found");
        let is_passthrough = command.tool() == Some(&Tool::Passthrough);
        let how = match (outcome.status.code(), outcome.status.signal()) {
            (Some(0), _) => return,
            (Some(code), _) if is_passthrough || (code == 1 && !outcome.stderr.is_empty()) => {
                self.status = code as u8;
                return;
            }
            (_, Some(libc::SIGKILL)) if is_passthrough => {
                "was killed, perhaps for lack of memory,".into()
            }
            (_, Some(libc::SIGKILL)) => {
                "was killed, perhaps for lack of memory, even when it ran alone".into()
            }
            _ => format!("crashed ({})", outcome.status),
        };
        let (tool, title) =
            (command.program.file_name().unwrap_or_default(), title(unit, &job.target));
        self.fail(&anyhow::anyhow!("{} {how} on {title}; its command was:", tool.display()));
        self.printer.write(&command_line(&argv_of(job), Quoting::WhereNeeded));
    }

    fn fail(&mut self, error: &anyhow::Error) {
        self.printer.error(error);
        self.status = 1;
    }

    fn record(&mut self, unit: &Unit, row: &Row, code: Option<Content>) {
        if !self.explains && self.trace.is_none() {
            return;
        }
        let title = format!("{} {}", row.verb, title(unit, &row.target));
        let why = match (&unit.passthrough, &row.notes[..]) {
            (Some(reason), _) => format!("passed through to clang: {reason}"),
            (None, []) => "ran".into(),
            (None, notes) => notes.join("; "),
        };
        if self.explains {
            let (name, milliseconds) = (&self.printer.name, row.took.as_secs_f64() * 1e3);
            self.printer
                .write(format!("{name}: {title}: {milliseconds:.1} ms: {why}\n").as_bytes());
        }
        if let Some(trace) = &mut self.trace {
            trace.add(&title, &why, row, code);
        }
    }

    /// `warning` is about the cache or the server, and so belongs to no one job.
    pub fn finish(self, warning: Option<&str>) -> ExitCode {
        if let Some(warning) = warning {
            self.printer.say(Level::Warning, warning);
        }
        if let Some(Err(error)) = self.trace.map(Trace::append) {
            self.printer.say(Level::Warning, &format!("{error:#}"));
        }
        self.status.into()
    }
}

fn title(unit: &Unit, target: &Option<Target>) -> String {
    target.as_ref().map_or(unit.name.clone(), |target| format!("{} for {target}", unit.name))
}

/// The code object, if `job` has just linked one.
fn linked_code(job: &Job, outcome: &Outcome) -> Option<Content> {
    let has_linked = job.command()?.tool() == Some(&Tool::Lld) && !outcome.is_cached;
    outcome.outputs.first().filter(|_| has_linked).map(|output| output.content.clone())
}
