//! Runs a [`Plan`]: the scheduler, the jobserver, signals, temporary files and outputs.

mod builtin;
mod diagnostics;
mod interrupt;
mod launcher;
mod oracle;
mod pool;
mod process;
mod publish;
mod report;
mod scheduler;
mod scratch;
mod slots;
mod trace;

use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use anyhow::{Result, ensure};

use crate::cache::Cache;
use crate::invocation::{Environment, Invocation, Program, Settings};
use crate::options::{self, Args, Opt};
use crate::plan::{Plan, Quoting, command_line};
use crate::toolchain::Toolchain;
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
    let outcome = Context::new().and_then(|context| {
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
    scratch: Scratch,
    answers: oracle::Answers,
}

impl Context {
    pub fn new() -> Result<Self> {
        let environment = Environment::capture()?;
        let settings = Settings::load(&environment)?;
        let cache = Cache::open(&settings, &environment);
        let scratch = Scratch::new(&environment);
        Ok(Self { environment, settings, cache, scratch, answers: Default::default() })
    }

    pub fn toolchain(&self, args: &Args) -> Result<Toolchain<'_>> {
        Toolchain::find(args, &self.environment, &self.settings, self)
    }

    /// Understands one command line.
    pub fn invocation(&self, program: Program, words: Vec<OsString>) -> Result<Invocation> {
        let config_folder = || self.toolchain(&Args::default()).ok()?.clang.home;
        Invocation::new(program, options::read(words, &config_folder)?, self.environment.clone())
    }

    fn drive(&self, program: Program, words: Vec<OsString>, voice: &mut Voice) -> Result<ExitCode> {
        ensure!(self.environment.get(oracle::PROBING).is_none(), "fatcc is not the real clang");
        let invocation = self.invocation(program, words)?;
        let args = &invocation.args;
        voice.color = invocation.wants_color(io::stderr().is_terminal());
        if args.has(Opt::Help) {
            print(options::help::overview(&voice.name).as_bytes())?;
            return Ok(ExitCode::SUCCESS);
        }
        let plan = Plan::new(&invocation, &self.toolchain(args)?, voice.color)?;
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
        scheduler::run(&plan, self, &slots, &mut reporter);
        let code = reporter.finish();
        // Build tools look for clang's own words, so fatcc's come after them.
        if args.has(Opt::Version) && code == ExitCode::SUCCESS {
            print(format!("fatcc {}\n", env!("CARGO_PKG_VERSION")).as_bytes())?;
        }
        Ok(code)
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
