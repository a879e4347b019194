//! `-ftime-trace` writes a file for each pass. Clang itself keeps only the host's.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::Planner;
use super::lower::Compile;
use crate::graph::Target;
use crate::invocation::{Phase, word};
use crate::options::{Arg, Opt};
use crate::toolchain::Capability;
use crate::tools::{Class, Command};

/// Has a front end write its trace, if the user asks for that and clang has not seen to it.
pub fn add(planner: &Planner, compile: &Compile, command: &mut Command, target: Option<&Target>) {
    let args = &planner.invocation.args;
    let (Some(option), Some(cc1)) = (args.last_of(&[Opt::TimeTrace]), command.cc1_mut()) else {
        return;
    };
    if planner.invocation.phase < Phase::Assembly || cc1.has_class(Class::TimeTrace) {
        return;
    }
    let mut path = host_path(planner, compile, option.values.first().map(Path::new));
    if let Some(Target::Gpu(gpu)) = target {
        let suffix = format!("-hip-{}-{gpu}.json", cc1.text("-triple"));
        path = word([&path.with_extension(""), &suffix]).into();
    }
    if planner.toolchain.clang.has(Capability::NamesTimeTrace) {
        cc1.add([word([&"-ftime-trace=", &path])]);
        let tuning = args.options().filter(|arg| arg.starts_with_any(&["-ftime-trace-"]));
        cc1.add(tuning.flat_map(Arg::render));
    } else {
        command.unnamed_trace = Some(path);
    }
}

/// `given` is the option's value: a file, or a directory for it.
fn host_path(planner: &Planner, compile: &Compile, given: Option<&Path>) -> PathBuf {
    let (invocation, name) = (planner.invocation, compile.input.renamed("json"));
    let usual: OsString = match (invocation.phase, invocation.output()) {
        (Phase::Link, program) => word([&program.unwrap_or("a".as_ref()), &"-", &name]),
        (_, Some(output)) if output != Path::new("-") => output.with_extension("json").into(),
        _ => name.into(),
    };
    match given {
        Some(dir) if dir.is_dir() => dir.join(Path::new(&usual).file_name().unwrap_or_default()),
        Some(file) => file.into(),
        None => usual.into(),
    }
}
