//! The device link of the new offload driver's relocatable code.
//!
//! Clang's linker wrapper chooses the code to link, and writes the object that registers it, with no
//! command to copy. So it stays in charge, but runs fatcc in the place of each GPU's lld. That link
//! is then a job like any other: cached, admitted by cores and memory, and fit for a worker.

use std::ffi::{OsStr, OsString};
use std::num::NonZeroUsize;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::Result;

use crate::formats::{self, Contents};
use crate::graph::{File, Graph, Job, Place, Target, Unit};
use crate::invocation::{Environment, word};
use crate::options::response;
use crate::plan::tool::{self, Line};
use crate::plan::{Planner, link};
use crate::toolchain::Capability;
use crate::tools::{Command, CommandLine, FileType, Tool, Word};

/// Tell a fatcc that it stands for this lld, in the link of this program.
const LLD: &str = "FATCC_NESTED_LLD";
const PROGRAM: &str = "FATCC_NESTED_PROGRAM";

/// The job that runs clang with `line`, a link in which the wrapper has device code to link.
pub fn job(planner: &Planner, mut line: Line) -> Result<Job> {
    let (invocation, clang) = (planner.invocation, &planner.toolchain.clang);
    let (output, environment) = (link::program(invocation), &invocation.environment);
    // With that option the user may choose a linker of their own.
    let is_free = !invocation.args.iter().any(|arg| arg.starts_with_any(&["-Xoffload-compiler"]));
    let lld = clang.own_lld().filter(|_| is_free && clang.has(Capability::WrapperRunsLld));
    let (Some(lld), Ok(fatcc)) = (lld, std::env::current_exe()) else {
        return Ok(link::job(planner, line));
    };
    // Its messages start with its name.
    let lld = Some(lld.with_file_name("ld.lld")).filter(|named| named.is_file()).unwrap_or(lld);
    let jobs = invocation.job_limit()?.or(std::thread::available_parallelism().ok());
    for option in [
        format!("--wrapper-jobs={}", jobs.map_or(1, NonZeroUsize::get)).into(),
        "--device-compiler=amdgcn-amd-amdhsa=-fuse-ld=lld".into(),
        word([&"--device-compiler=amdgcn-amd-amdhsa=--ld-path=", &fatcc]),
    ] {
        line.add_words(["-Xlinker".into(), option]);
    }
    let mut variables = environment.starting_with(&[""]);
    // Each fatcc would take itself to hold one of make's tokens.
    variables.retain(|(name, _)| name != "MAKEFLAGS" && name != "CARGO_MAKEFLAGS");
    variables.extend([(LLD.into(), lld.into()), (PROGRAM.into(), output.into())]);
    let tool = Tool::HostLink { output: output.into(), runs_fatcc: true };
    let command = Command::new(clang.path.clone(), CommandLine::Tool(tool, line.argv));
    Ok(Job::run(Command { variables: Some(variables), ..command }, line.inputs, Vec::new()))
}

/// The graph for lld's arguments, if the wrapper runs this process in lld's place.
pub fn plan_nested_link(environment: &Environment, argv: &[OsString]) -> Result<Option<Graph>> {
    let (Some(lld), Some(program)) = (environment.get(LLD), environment.get(PROGRAM)) else {
        return Ok(None);
    };
    let argv = response::expand_posix(argv.to_vec())?;
    let (mut line, mut outputs) = (Line::default(), Vec::new());
    line.add_words(["-flavor", "gnu"]);
    let mut rest = argv.iter();
    while let Some(word) = rest.next() {
        if word == "-o"
            && outputs.is_empty()
            && let Some(path) = rest.next()
        {
            outputs.push(File::output(FileType::CodeObject, path));
            line.add_words([word.into(), Word::output(FileType::CodeObject)]);
        } else if is_bitcode(word.as_ref()) {
            line.add_inputs([File::new(FileType::LtoInput, Place::Existing(word.into()))]);
        } else {
            line.add_words([word]);
        }
    }
    let mut command = Command::new(lld.into(), CommandLine::Tool(Tool::Lld, line.argv));
    // An option that fatcc does not know may name files after the output, or write none.
    if command.require_known_effects().is_err() {
        let verbatim =
            ["-flavor".into(), "gnu".into()].into_iter().chain(argv.iter().map(Word::from));
        command.line = CommandLine::Tool(Tool::Lld, verbatim.collect());
        (line.inputs, outputs) = Default::default();
    }
    command.variables = tool::variables(environment, &command);
    let gpu = argv.iter().find_map(|word| word.to_str()?.strip_prefix("-plugin-opt=mcpu="));
    let target = gpu.and_then(|gpu| gpu.parse().ok()).map(Target::Gpu);
    let unit = Unit { name: OsStr::display(program).to_string(), ..Unit::default() };
    let job = Job { target, ..Job::run(command, line.inputs, outputs) };
    Ok(Some(Graph { units: vec![unit], jobs: vec![job], ..Graph::default() }))
}

fn is_bitcode(path: &Path) -> bool {
    !path.as_os_str().as_bytes().starts_with(b"-")
        && path.is_file()
        && Contents::open(path).is_ok_and(|bytes| formats::is_bitcode(&bytes))
}
