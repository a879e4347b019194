//! Tells the user what a plan and its jobs had to say.

use std::io::{self, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitCode;

use anstyle::{AnsiColor, Style};
use bstr::ByteSlice;

use super::scheduler::Finished;
use super::trace::Trace;
use super::{diagnostics, print};
use crate::invocation::{Level, Settings};
use crate::plan::{Action, Job, Kind, Outcome, Plan, Quoting, command_line};

/// Speaks on standard error, in clang's manner.
pub struct Voice {
    pub name: String,
    pub color: bool,
}

impl Voice {
    pub fn write(&self, bytes: &[u8]) {
        let _ = io::stderr().write_all(bytes);
    }

    pub fn line(&self, level: Level, message: &str) -> String {
        let (label, color) = match level {
            Level::Note => ("note", AnsiColor::Cyan),
            Level::Warning => ("warning", AnsiColor::Magenta),
            Level::Error => ("error", AnsiColor::Red),
        };
        let style = if self.color { color.on_default().bold() } else { Style::new() };
        format!("{}: {style}{label}: {style:#}{message}\n", self.name)
    }

    pub fn say(&self, level: Level, message: &str) {
        self.write(self.line(level, message).as_bytes());
    }

    pub fn error(&self, error: &anyhow::Error) {
        self.say(Level::Error, &format!("{error:#}"));
    }

    /// Says what was found while planning. What clang's driver found, fatcc says in its own name.
    pub fn announce(&self, plan: &Plan) {
        for diagnostic in &plan.diagnostics {
            self.say(diagnostic.level, &diagnostic.message);
        }
        for line in plan.clang_messages.lines_with_terminator() {
            let parts: Vec<_> = line.splitn_str(3, ": ").collect();
            let level = |label: &[u8]| match label {
                b"note" => Some(Level::Note),
                b"warning" => Some(Level::Warning),
                b"error" => Some(Level::Error),
                _ => None,
            };
            match (parts.get(1).and_then(|label| level(label)), parts.get(2)) {
                (Some(level), Some(message)) => {
                    self.say(level, &message.trim_ascii_end().to_str_lossy())
                }
                _ => self.write(line),
            }
        }
    }
}

pub struct Reporter<'a> {
    plan: &'a Plan,
    voice: &'a Voice,
    verbose: bool,
    explains: bool,
    trace: Option<Trace>,
    status: u8,
}

impl<'a> Reporter<'a> {
    pub fn new(plan: &'a Plan, voice: &'a Voice, settings: &Settings, verbose: bool) -> Self {
        let trace = settings.trace.clone().map(Trace::new);
        Self { plan, voice, verbose, explains: settings.explain, trace, status: 0 }
    }

    /// Reports the jobs of one unit, stage by stage.
    pub fn report(&mut self, jobs: &[(&Job, &Finished)]) {
        let mut verbs: Vec<_> = Vec::new();
        for (job, _) in jobs {
            if !verbs.contains(&job.verb()) {
                verbs.push(job.verb());
            }
        }
        for verb in verbs {
            let stage = jobs.iter().filter(|(job, _)| job.verb() == verb);
            let stage =
                stage.filter_map(|(job, finished)| Some((*job, finished.result.as_ref().ok()?)));
            self.report_stage(&stage.collect::<Vec<_>>());
        }
        let mut errors = Vec::new();
        for (job, finished) in jobs {
            match &finished.result {
                Ok(outcome) => self.check(job, outcome),
                Err(error) if errors.contains(&format!("{error:#}")) => {}
                Err(error) => {
                    errors.push(format!("{error:#}"));
                    self.fail(error);
                }
            }
            self.record(job, finished);
        }
    }

    fn report_stage(&mut self, stage: &[(&Job, &Outcome)]) {
        for (job, outcome) in stage {
            if let Err(error) = print(&outcome.stdout) {
                self.fail(&anyhow::Error::new(error).context("cannot write to standard output"));
            }
            // Build tools read these lines, and want each command's own output after it.
            if self.verbose && matches!(&job.action, Action::Run(it) if !it.is_driver()) {
                self.voice.write(&command_line(&self.plan.words_of(job), Quoting::WhereNeeded));
            }
            if self.verbose {
                self.voice.write(&outcome.stderr);
            }
        }
        if !self.verbose {
            let said =
                stage.iter().map(|(job, it)| (job.pass.as_deref().unwrap_or(""), &it.stderr[..]));
            let note = |message: &str| self.voice.line(Level::Note, message);
            self.voice.write(&diagnostics::merge(&said.collect::<Vec<_>>(), note));
        }
    }

    /// Sets the exit status, and speaks for a tool that failed without saying why.
    fn check(&mut self, job: &Job, outcome: &Outcome) {
        let (Action::Run(command) | Action::Embed { host: command }) = &job.action else { return };
        let is_whole = command.kind == Kind::Whole;
        let how = match (outcome.status.code(), outcome.status.signal()) {
            (Some(0), _) => return,
            (Some(code), _) if is_whole || (code == 1 && !outcome.stderr.is_empty()) => {
                self.status = code as u8;
                return;
            }
            (_, Some(libc::SIGKILL)) => {
                "was killed, perhaps for lack of memory (a lower FATCC_JOBS needs less)".into()
            }
            _ => format!("crashed ({})", outcome.status),
        };
        let tool = command.tool.file_name().unwrap_or_default().display();
        self.fail(&anyhow::anyhow!("{tool} {how} on {}; its command was:", self.title(job)));
        self.voice.write(&command_line(&self.plan.words_of(job), Quoting::WhereNeeded));
    }

    fn fail(&mut self, error: &anyhow::Error) {
        self.voice.error(error);
        self.status = 1;
    }

    fn title(&self, job: &Job) -> String {
        let unit = &self.plan.units[job.unit];
        job.pass.as_ref().map_or(unit.clone(), |pass| format!("{unit} for {pass}"))
    }

    fn record(&mut self, job: &Job, finished: &Finished) {
        let title = format!("{} {}", job.verb(), self.title(job));
        let why = match (&self.plan.left_whole, &finished.notes[..]) {
            (Some(reason), _) => format!("went to clang whole: {reason}"),
            (None, []) => "ran".into(),
            (None, notes) => notes.join("; "),
        };
        if self.explains {
            let milliseconds = finished.took.as_secs_f64() * 1e3;
            self.voice.write(
                format!("{}: {title}: {milliseconds:.1} ms: {why}\n", self.voice.name).as_bytes(),
            );
        }
        if let Some(trace) = &mut self.trace {
            trace.add(&title, job.verb(), &why, finished);
        }
    }

    /// `warning` is about the cache or the team's server, and so belongs to no one job.
    pub fn finish(self, warning: Option<&str>) -> ExitCode {
        if let Some(warning) = warning {
            self.voice.say(Level::Warning, warning);
        }
        if let Some(Err(error)) = self.trace.map(Trace::append) {
            self.voice.say(Level::Warning, &format!("{error:#}"));
        }
        self.status.into()
    }
}
