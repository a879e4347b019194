//! Runs a [`Plan`]: the scheduler, the jobserver, signals, temporary files and outputs.

mod builtin;
mod cores;
mod crew;
mod diagnostics;
mod hipcc;
mod hipconfig;
mod interrupt;
mod launcher;
mod nvidia;
mod oracle;
mod process;
mod publish;
mod report;
mod scheduler;
mod scratch;
mod slots;
pub mod stand_ins;
mod trace;
mod version;

use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use anyhow::{Result, ensure};

use crate::cache::Cache;
use crate::invocation::{self, Environment, Invocation, Personality, Platform, Program, Settings};
use crate::options::{self, Args, Opt};
use crate::plan::{Action, Job, Plan, Quoting, command_line};
use crate::toolchain::{Toolchain, present_gpus};
pub use publish::publish;
use report::{Reporter, Voice};
use scratch::Scratch;
use slots::Slots;

/// Runs `fatcc`, under whichever name, on the process's command line.
pub fn main() -> ExitCode {
    slots::find_jobserver();
    let mut words = std::env::args_os();
    let program = Program::from_path(&words.next().unwrap_or_default());
    let mut voice = Voice { name: program.name.clone(), color: false };
    let outcome = Context::new().and_then(|mut context| {
        interrupt::watch()?;
        context.drive(program, words.collect(), &mut voice)
    });
    interrupt::yield_to_signal();
    outcome.unwrap_or_else(|error| {
        voice.error(&error);
        ExitCode::FAILURE
    })
}

/// What all the work of one process shares.
pub struct Context {
    pub environment: Environment,
    pub settings: Settings,
    cache: Option<Cache>,
    /// Why there is no cache, though it is turned on.
    cache_fault: Option<String>,
    scratch: Scratch,
    answers: oracle::Answers,
}

impl Context {
    pub fn new() -> Result<Self> {
        let environment = Environment::capture()?;
        let settings = Settings::load(&environment)?;
        let (cache, cache_fault) =
            match settings.cache.then(|| Cache::open(&settings, &environment)) {
                Some(Ok(cache)) => (Some(cache), None),
                Some(Err(error)) => (None, Some(format!("{error:#}"))),
                None => (None, None),
            };
        let scratch = Scratch::new(&environment);
        Ok(Self { environment, settings, cache, cache_fault, scratch, answers: Default::default() })
    }

    pub fn toolchain(&self, args: &Args) -> Result<Toolchain<'_>> {
        Toolchain::find(args, &self.environment, &self.settings, self)
    }

    /// Understands one command line.
    pub fn invocation(&self, program: Program, words: Vec<OsString>) -> Result<Invocation> {
        let config_folder = || self.toolchain(&Args::default()).ok()?.clang.home;
        let mut args = options::read(words, &config_folder)?;
        if program.is_hipcc() {
            let present = || present_gpus().iter().map(ToString::to_string).collect();
            args = invocation::hipcc::translate(args, &self.environment, &present)?;
        }
        Invocation::new(program, args, self.environment.clone())
    }

    fn drive(
        &mut self,
        program: Program,
        mut words: Vec<OsString>,
        voice: &mut Voice,
    ) -> Result<ExitCode> {
        ensure!(self.environment.get(oracle::PROBING).is_none(), "fatcc is not the real clang");
        if program.personality == Personality::Hipconfig {
            return self.run_hipconfig(&words);
        }
        if program.is_hipcc() && self.platform()? == Platform::Nvidia {
            return self.run_nvcc(words);
        }
        if program.personality == Personality::LinkerHelper {
            self.take_clang_folder(&mut words);
        }
        let typed = program.is_hipcc().then(|| words.clone());
        let invocation = self.invocation(program, words)?;
        let args = &invocation.args;
        voice.color = invocation.wants_color(io::stderr().is_terminal());
        if args.has(Opt::Help) {
            print(options::help::overview(&voice.name).as_bytes())?;
            return Ok(ExitCode::SUCCESS);
        }
        let toolchain = self.toolchain(args)?;
        if hipcc::answer_queries(&invocation, &toolchain)? {
            return Ok(ExitCode::SUCCESS);
        }
        if let Some(typed) = typed {
            hipcc::introduce(&invocation, &toolchain, &typed)?;
            if let Some(code) = self.run_through_launcher(&invocation)? {
                return Ok(code);
            }
        }
        if args.has(Opt::PrintTargets) && args.has(Opt::Verbose) {
            voice.write(&self.root_for_cmake(&toolchain).unwrap_or_default());
        }
        let plan = Plan::new(&invocation, &toolchain, voice.color)?;
        if args.has(Opt::Verbose) || args.has(Opt::DryRun) {
            voice.write(&plan.banner);
        }
        voice.announce(&plan);
        if plan.has_failed() {
            return Ok(ExitCode::FAILURE);
        }
        if args.has(Opt::DryRun) {
            for job in &plan.jobs {
                voice.write(&command_line(&plan.words_of(job), Quoting::Always));
            }
            return Ok(ExitCode::SUCCESS);
        }
        let slots = Slots::new(invocation.job_limit()?.or(self.settings.jobs), &self.environment);
        let verbose = args.has(Opt::Verbose);
        let mut reporter = Reporter::new(&plan, voice, &self.settings, verbose);
        crew::run(&plan, self, &slots, &mut reporter);
        let code = reporter.finish(self.cache_warning(&plan).as_deref());
        // Build tools look for clang's own words, so fatcc's come after them.
        if args.has(Opt::Version) && code == ExitCode::SUCCESS {
            print(&version::describe(&invocation, &toolchain))?;
        }
        Ok(code)
    }

    /// A user with no home has asked for no cache, and a link has no use for one.
    fn cache_warning(&self, plan: &Plan) -> Option<String> {
        if let Some(cache) = &self.cache {
            return cache.warning().map(str::to_owned);
        }
        let is_cacheable = |job: &Job| matches!(&job.action, Action::Run(run) if !run.is_driver());
        let is_missed = self.settings.cache_dir.is_some() && plan.jobs.iter().any(is_cacheable);
        let fault = self.cache_fault.as_ref().filter(|_| is_missed)?;
        Some(format!("building without a cache: {fault}"))
    }
}

/// Writes to standard output, whose reader may have left.
fn print(bytes: &[u8]) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        other => other,
    }
}
