//! The `fatcc` program: reads a command line, plans it and executes the plan.

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};

use crate::diagnostics::{DiagnosticPrinter, Level};
use crate::exec::{self, CpuSemaphore, Reporter, Setup, interrupt};
use crate::graph::{Graph, Job, Quoting, command_line};
use crate::invocation::{Environment, Invocation, Language, Personality, Program};
use crate::options::{Opt, help};
use crate::personality::{
    Form, Named, Platform, chipstar, hipcc, hipconfig, llvm_dir, nvcc, read_invocation, rocm_shims,
    stand_in, version,
};
use crate::plan::{mixed_installs, plan_command, plan_nested_link, plan_without_scratch};
use crate::session::{PROBING, Session};
use crate::stdout::print;
use crate::toolchain::{Capability, Toolchain, missing_cxx_library};

/// Runs `fatcc`, under whichever name, on the process's command line.
pub fn main() -> ExitCode {
    exec::find_jobserver();
    let mut argv = std::env::args_os();
    let path = argv.next().unwrap_or_default();
    let mut printer = DiagnosticPrinter { name: Program::from_path(&path).name, color: false };
    let outcome = launch(path.into(), argv.collect(), &mut printer);
    interrupt::yield_to_signal();
    outcome.unwrap_or_else(|error| {
        printer.error(&error);
        ExitCode::FAILURE
    })
}

/// Works out whom the command is for: fatcc, or a compiler that its first word names.
fn launch(path: PathBuf, argv: Vec<OsString>, printer: &mut DiagnosticPrinter) -> Result<ExitCode> {
    let environment = Environment::capture()?;
    ensure!(environment.get(PROBING).is_none(), "fatcc is not the real clang");
    let start = |environment| {
        interrupt::survive_large_files()?;
        Session::with(environment)
    };
    match Form::of(path, argv, &environment)? {
        Form::Own { path, argv } => drive(start(environment)?, &path, argv, printer),
        Form::Named(named) => stand_for(*named, start(environment)?, printer),
        Form::Other(command) => {
            Err(command.exec("it is no clang or hipcc that fatcc knows", &environment))
        }
    }
}

/// Compiles in the named compiler's place, or else leaves the command to it.
fn stand_for(
    named: Named,
    mut session: Session,
    printer: &mut DiagnosticPrinter,
) -> Result<ExitCode> {
    let Named { program, install, argv, unchanged } = named;
    let hipcc_argv = program.is_hipcc().then(|| argv.clone());
    match stand_in::read(&mut session, program, install, argv) {
        Ok(invocation) => {
            printer.name = invocation.program.name.clone();
            compile(&session, invocation, hipcc_argv, printer)
        }
        Err(why) => Err(unchanged.exec(&why, &session.environment)),
    }
}

/// Does what the program's name asks for.
fn drive(
    mut session: Session,
    path: &Path,
    mut argv: Vec<OsString>,
    printer: &mut DiagnosticPrinter,
) -> Result<ExitCode> {
    let program = Program::from_path(path.as_ref());
    printer.name = program.name.clone();
    if let Some(graph) = plan_nested_link(&session.environment, &argv)? {
        printer.name = "fatcc".into();
        return Ok(execute(&session, &graph, printer, session.settings.jobs, false).0);
    }
    llvm_dir::adopt(path, &mut session.environment);
    let is_hipconfig = program.personality == Personality::Hipconfig;
    if (program.is_hipcc() || is_hipconfig) && chipstar::is_chosen(&session.environment) {
        return chipstar::run(program.personality, &argv, &session.environment);
    }
    if is_hipconfig {
        return hipconfig::run(&session, &argv);
    }
    if program.is_hipcc() && Platform::find(&session)? == Platform::NVIDIA {
        return nvcc::run(&session, argv);
    }
    if program.personality == Personality::LinkerHelper {
        hipcc::take_clang_dir(&mut argv, &mut session.environment);
    }
    let hipcc_argv = program.is_hipcc().then(|| argv.clone());
    let invocation = read_invocation(&session, program, argv)?;
    compile(&session, invocation, hipcc_argv, printer)
}

/// Answers the queries that need no plan, and builds the rest.
fn compile(
    session: &Session,
    mut invocation: Invocation,
    hipcc_argv: Option<Vec<OsString>>,
    printer: &mut DiagnosticPrinter,
) -> Result<ExitCode> {
    printer.color = invocation.wants_color(io::stderr().is_terminal());
    if invocation.args.has(Opt::Help) {
        print(help::overview(&printer.name, invocation.program.is_launcher()).as_bytes())?;
        return Ok(ExitCode::SUCCESS);
    }
    let toolchain = session.toolchain(&invocation.args)?;
    invocation.respell_pass_options(toolchain.clang.has(Capability::TakesJoinedMllvm))?;
    if hipcc::answer_queries(&invocation, &toolchain)? {
        return Ok(ExitCode::SUCCESS);
    }
    if let Some(argv) = hipcc_argv {
        hipcc::introduce(&invocation, &toolchain, &argv)?;
        if let Some(code) = hipcc::run_through_launcher(&invocation)? {
            return Ok(code);
        }
    }
    build(session, &invocation, &toolchain, printer)
}

/// Plans the command, and prints the plan or executes it.
fn build(
    session: &Session,
    invocation: &Invocation,
    toolchain: &Toolchain,
    printer: &DiagnosticPrinter,
) -> Result<ExitCode> {
    let args = &invocation.args;
    if args.has(Opt::PrintTargets) && args.has(Opt::Verbose) {
        let root = rocm_shims::root_for_cmake(toolchain, &session.environment);
        printer.write(&root.unwrap_or_default());
    }
    let make_plan = if session.scratch.has_place() { plan_command } else { plan_without_scratch };
    let plan = make_plan(invocation, toolchain, printer.color)?;
    if args.has(Opt::Verbose) || args.has(Opt::DryRun) {
        printer.write(&plan.banner);
    }
    for diagnostic in mixed_installs(invocation, toolchain, &plan).iter().chain(&plan.diagnostics) {
        printer.say(diagnostic.level, &diagnostic.message);
    }
    printer.relay(&plan.clang_messages);
    if plan.has_failed() {
        return Ok(ExitCode::FAILURE);
    }
    let jobs = invocation.job_limit()?.or(session.settings.jobs);
    if args.has(Opt::DryRun) {
        for argv in exec::preview(&setup(session, &plan.graph, jobs)) {
            printer.write(&command_line(&argv, Quoting::Always));
        }
        return Ok(ExitCode::SUCCESS);
    }
    let (code, lacks_header) = execute(session, &plan.graph, printer, jobs, args.has(Opt::Verbose));
    if lacks_header
        && (invocation.has(Language::Hip) || invocation.has(Language::Cxx))
        && let Some(lack) = missing_cxx_library(toolchain, invocation)
    {
        printer.say(Level::Note, &lack);
    }
    // Build tools look for clang's own words, so fatcc's come after them.
    if args.has(Opt::Version) && code == ExitCode::SUCCESS {
        print(&version::describe(invocation, toolchain))?;
    }
    Ok(code)
}

fn setup<'a>(session: &'a Session, graph: &'a Graph, jobs: Option<NonZeroUsize>) -> Setup<'a> {
    let Session { environment, settings, cache, scratch, .. } = session;
    Setup::new(graph, settings, cache.as_ref(), scratch, CpuSemaphore::new(jobs, environment))
}

/// Also returns whether a header was not found.
fn execute(
    session: &Session,
    graph: &Graph,
    printer: &DiagnosticPrinter,
    jobs: Option<NonZeroUsize>,
    verbose: bool,
) -> (ExitCode, bool) {
    let mut reporter = Reporter::new(printer, &session.settings, verbose);
    exec::run(&setup(session, graph, jobs), &mut reporter);
    let lacks_header = reporter.lacks_header;
    (reporter.finish(cache_warning(session, graph).as_deref()), lacks_header)
}

/// What went wrong with the cache. Its absence is not worth a warning if the user has no home
/// directory to keep one in, or if no job could have used it.
fn cache_warning(session: &Session, graph: &Graph) -> Option<String> {
    let fault = match session.cache.as_ref()? {
        Ok(cache) => return cache.server.as_ref()?.warning().map(str::to_owned),
        Err(fault) => fault,
    };
    let is_cacheable = |job: &Job| job.command().is_some_and(|command| !command.is_driver());
    let is_missed = session.settings.cache_dir.is_some() && graph.jobs.iter().any(is_cacheable);
    is_missed.then(|| format!("building without a cache: {fault}"))
}
