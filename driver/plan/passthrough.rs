//! What fatcc does not plan goes to clang as one job, so that it still builds.

use std::collections::HashMap;
use std::ffi::OsString;

use anyhow::Result;

use super::link::{self, Link};
use super::rdc::{self, DeviceLinker};
use super::tool::Line;
use super::{Planner, lower, opencl, warnings};
use crate::invocation::{Input, Invocation, Language, Phase, quietly, word};
use crate::options::{Arg, Opt, Side};
use crate::toolchain::{Capability, Toolchain, chosen_gpus};
use crate::tools::Tool;

/// Options that fatcc has applied already, or that clang does not know.
const SPENT: &[Opt] = &[
    Opt::Config,
    Opt::RspQuoting,
    Opt::DryRun,
    Opt::DriverMode,
    Opt::ClExt,
    Opt::ClNoSubgroupIfp,
    Opt::HipccVerbose,
    Opt::RuntimeLinkage,
];

/// The arguments with which clang alone would do the command.
pub fn argv_for_clang(invocation: &Invocation, toolchain: &Toolchain) -> Result<Vec<OsString>> {
    let planner = Planner::new(invocation, toolchain, false);
    Ok(clang_line(&planner, None, &DeviceLinker::Nobody)?.texts())
}

/// `reason` says why fatcc does not plan the command.
pub fn plan(planner: &mut Planner, reason: String) -> Result<()> {
    let invocation = planner.invocation;
    opencl::check_passthrough(planner, &reason)?;
    planner.start_unit(invocation.inputs.first().map_or("command".as_ref(), |input| &input.path));
    let mut line = clang_line(planner, None, &DeviceLinker::Nobody)?;
    let argv = line.texts();
    if invocation.has(Language::Hip) {
        lower::note_default_gpu(planner, |planner| lower::default_gpu(planner, &argv));
    }
    let mut tool = Tool::Passthrough;
    if rdc::asks_for_link(invocation) {
        let mut link = Link::find(planner, HashMap::new())?;
        let linker = rdc::hand_over_device_link(planner, &mut link, &reason, &argv)?;
        line = clang_line(planner, Some(&link), &linker)?;
        tool = link.passthrough_tool(invocation);
        if link.is_device_only {
            rdc::check_clang_links(planner, &reason, line.texts())?;
        }
    }
    let clang = planner.toolchain.clang.path.clone();
    planner.add(line.into_job(invocation, clang, tool, None));
    planner.unit().passthrough = Some(reason);
    Ok(())
}

/// Clang's arguments for a link with `-fgpu-rdc` under the new offload driver. The wrapper takes its
/// options for the GPUs from them, so clang gets all, as if it had compiled the sources itself.
pub fn wrapper_line(planner: &mut Planner, link: &mut Link) -> Result<Line> {
    let argv = clang_line(planner, None, &DeviceLinker::Nobody)?.texts();
    let reason = "this link uses clang's new offload driver";
    let linker = rdc::hand_over_device_link(planner, link, reason, &argv)?;
    let mut line = clang_line(planner, Some(link), &linker)?;
    line.add_words(planner.invocation.sources().next().map(|_| "-Qunused-arguments"));
    Ok(line)
}

/// Clang's arguments. `link` is what fatcc has learned of the link's files, and made of them.
fn clang_line(planner: &Planner, link: Option<&Link>, linker: &DeviceLinker) -> Result<Line> {
    let (invocation, args) = (planner.invocation, &planner.invocation.args);
    let mut line = Line::default();
    // Clang knows -cc1 only as its first word.
    if let Some(tool) = args.last_of(&[Opt::ToolMode]) {
        line.add_words(&tool.typed);
        return Ok(line);
    }
    line.add_words(leading_argv(planner)?);
    // It comes first, so that no archive's own fat binary is taken in its place.
    line.add_inputs(link.and_then(|link| link.stub.clone()));
    let is_hip = invocation.compiles_hip();
    let first = invocation.sources().next();
    let language = first.map(|first| if is_hip { Language::Hip } else { first.language });
    let options = language.map(|language| (language, invocation.options_for(language)));
    let argv_of = |arg: &Arg| match &options {
        Some((language, options))
            if !arg.spec.lowers_to.is_empty() || (is_hip && arg.spec.side == Side::Host) =>
        {
            invocation.lowered(arg, *language, options)
        }
        _ => arg.render(),
    };
    // With the option, clang would link the same device code again.
    let drops_rdc = *linker == DeviceLinker::Fatcc && !invocation.has(Language::Foreign("cuda"));
    let is_compiled =
        |input: &Input| link.is_some_and(|link| link.objects.contains_key(&input.position));
    let has_only_objects = first.is_some() && invocation.sources().all(is_compiled);
    let is_spent = |arg: &Arg| match arg.id() {
        Opt::GpuRdc => drops_rdc,
        Opt::Language => has_only_objects,
        Opt::OffloadJobs => !planner.toolchain.clang.has(Capability::TakesOffloadJobs),
        id => SPENT.contains(&id),
    };
    for (position, arg) in args.iter().enumerate().filter(|(_, arg)| !is_spent(arg)) {
        let made = link.and_then(|link| link.objects.get(&position));
        match (made, invocation.input_at(position)) {
            (Some(file), _) => line.add_inputs([file.clone()]),
            (_, Some(input)) => line.add_words([&input.path]),
            _ if arg.id() == Opt::OffloadJobs => {
                line.add_words(quietly(vec![word([&"--offload-jobs=", &arg.value()])]))
            }
            _ if arg.quiet => line.add_words(quietly(argv_of(arg))),
            _ => line.add_words(argv_of(arg)),
        }
    }
    if invocation.phase == Phase::Link {
        link::resolve_runtime(planner, &mut line);
        line.add_words(quietly(linking_argv(planner, link, linker)));
    }
    line.argv.retain(|word| !warnings::is_own_option(word));
    Ok(line)
}

/// What clang needs ahead of the user's words.
fn leading_argv(planner: &Planner) -> Result<Vec<OsString>> {
    let (invocation, args) = (planner.invocation, &planner.invocation.args);
    let mut argv = match args.last_of(&[Opt::DriverMode]) {
        Some(mode) => mode.render(),
        None if invocation.program.is_cxx(args) => vec!["--driver-mode=g++".into()],
        None => Vec::new(),
    };
    argv.extend(opencl::passthrough_argv(planner)?);
    if invocation.compiles_hip() || args.has(Opt::GpuRdc) || args.has(Opt::HipLink) {
        argv.extend(planner.driver_argv());
    }
    if invocation.compiles_hip() {
        argv.extend(planner.toolchain.rocm_flags(
            invocation,
            Language::Hip,
            &chosen_gpus(args)?,
        )?);
    } else if !records_plain_command(invocation) {
        // With `-v` clang then names the ROCm in use, which is how CMake finds it.
        argv.extend(planner.toolchain.rocm_location(invocation));
    }
    Ok(argv)
}

/// Whether the command is only to be recorded, and has no use for ROCm.
fn records_plain_command(invocation: &Invocation) -> bool {
    let has = |options| invocation.args.last_of(options).is_some();
    has(&[Opt::RecordArgv, Opt::CompileDatabase])
        && !has(&[Opt::HipLink, Opt::GpuRdc, Opt::Verbose])
        && invocation.passthrough_reason().is_none()
}

/// What clang needs after the user's words in order to link device code and the runtimes.
fn linking_argv(planner: &Planner, link: Option<&Link>, linker: &DeviceLinker) -> Vec<OsString> {
    let (invocation, args) = (planner.invocation, &planner.invocation.args);
    let has_files =
        !invocation.inputs.is_empty() || link.is_some_and(|link| !link.inputs.files.is_empty());
    // Without --hip-link, clang would link such objects and drop their device code.
    let has_rdc_objects = args.has(Opt::GpuRdc)
        && has_files
        && !invocation.has(Language::Foreign("cuda"))
        && !invocation.has_openmp();
    let mut argv: Vec<OsString> = Vec::new();
    if let DeviceLinker::Clang(gpus) = linker {
        argv.extend(["-fgpu-rdc".into(), "--hip-link".into()]);
        argv.extend(gpus.iter().map(|gpu| format!("--offload-arch={gpu}").into()));
    } else if has_rdc_objects {
        argv.push("--hip-link".into());
    }
    // Any word for the host's linker would make clang 15 run it.
    if invocation.links_device_code_alone() {
        return argv;
    }
    let is_hip = invocation.compiles_hip() || args.has(Opt::HipLink) || has_rdc_objects;
    if is_hip || *linker != DeviceLinker::Nobody {
        argv.extend(link::hip_runtime_argv(planner));
        argv.push("--driver-mode=g++".into());
    }
    // The device link may have used what the rest does not.
    if *linker == DeviceLinker::Fatcc {
        argv.push("-Qunused-arguments".into());
    }
    if link.is_some_and(Link::needs_offload_link) {
        argv.push("--offload-link".into());
    }
    argv
}
