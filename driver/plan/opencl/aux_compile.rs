//! Second runs of the front end, for facts that the real output no longer has.
//!
//! They are a unit of their own, so that what they say is not taken for the compile's.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::filter::Filter;
use super::lowered::LoweredPass;
use crate::diagnostics::Level;
use crate::graph::{File, JobId};
use crate::invocation::{Input, Invocation, Phase};
use crate::opencl::nested::{IR_FLAGS, Sources};
use crate::options::Opt;
use crate::plan::warnings::NESTED_KERNEL;
use crate::plan::{Planner, steps};
use crate::toolchain::{SCRATCH, Step};
use crate::tools::{Class, Command, SearchPath};

/// Looks for calls to kernels with `__local` variables. Returns the jobs that may forbid output.
pub fn plan_nested_check(
    planner: &mut Planner,
    input: &Input,
    passes: &[LoweredPass],
) -> Vec<JobId> {
    let (invocation, color, first) = (planner.invocation, planner.color, planner.next_id());
    let Some(warning) = invocation.warning(NESTED_KERNEL, "") else { return Vec::new() };
    if invocation.phase < Phase::Syntax || !may_nest(invocation, input, passes) {
        return Vec::new();
    }
    let flags = [&IR_FLAGS[..], &["-emit-llvm"]].concat();
    for pass in passes {
        let filter = Filter::NestedCalls { warning: warning.clone(), color };
        plan(planner, input, pass, &flags, filter);
    }
    planner.start_unit(&input.path);
    let can_fail = warning.level == Level::Error;
    if can_fail { planner.ids_from(first) } else { Vec::new() }
}

fn may_nest(invocation: &Invocation, input: &Input, passes: &[LoweredPass]) -> bool {
    let lines = || passes.iter().filter_map(|pass| front_end(pass)?.frontend());
    let named = invocation.args.all(Opt::SystemIncludeDir).map(|arg| arg.value().into());
    let mut dirs: Vec<PathBuf> = named.collect();
    for search in lines().map(SearchPath::of) {
        dirs.extend(search.quoted.into_iter().chain(search.user));
    }
    let mut sources = Sources::new(dirs);
    for line in lines() {
        for definition in line.values(Class::Macro) {
            sources.define(&definition.to_string_lossy());
        }
        for header in line.values(Class::ForcedInclude) {
            sources.include(header.as_ref(), Path::new("."));
        }
    }
    sources.add_file(&input.path);
    sources.may_nest()
}

/// Runs the front end of `pass` with `flags`, which include another action. Returns its output.
pub fn plan(
    planner: &mut Planner,
    input: &Input,
    pass: &LoweredPass,
    flags: &[&str],
    filter: Filter,
) -> Option<File> {
    // A pipe can be read only once.
    if !input.is_stdin() && !input.path.is_file() {
        return None;
    }
    let mut command = front_end(pass)?.clone();
    let cc1 = command.cc1_mut()?;
    cc1.remove(&[Class::DeviceLibrary, Class::Writes, Class::Records]);
    cc1.options.retain(|option| {
        let name = option.name();
        !option.is_action()
            && !["-o", "-dependency-file"].contains(&&*name)
            && !name.starts_with("-ftime-trace")
    });
    cc1.add(flags.iter().chain(&["-o", &format!("{SCRATCH}/aux.ir")]));
    let id = planner.next_id();
    steps::plan_hidden(planner, input, command);
    let job = planner.jobs_from(id).first_mut()?;
    job.filter = Some(Arc::new(filter));
    job.outputs.first().cloned()
}

/// The command of `pass` that reads the source.
fn front_end<'a>(pass: &'a LoweredPass) -> Option<&'a Command> {
    match pass.steps.first()? {
        Step::Run(command) if command.frontend().is_some() => Some(command),
        _ => None,
    }
}
