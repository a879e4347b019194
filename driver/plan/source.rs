//! Plans the compile of one HIP, C, C++ or assembly source.

use std::ffi::OsString;
use std::path::Path;

use anyhow::Result;

use super::lower::{self, Compile};
use super::{Halt, Planner, derived_names, precompiled, steps};
use crate::graph::{File, Job, Place, Target};
use crate::invocation::{Input, Language, Phase, quietly, word};
use crate::options::{Arg, Opt};
use crate::toolchain::{Capability, Lowered, OffloadDriver, Step, chosen_gpus};
use crate::tools::{Cc1, FileType, Word};

/// Turn off the warnings that a header draws when it is compiled as a source.
const HEADER_FLAGS: [&str; 3] =
    ["-Wno-pragma-once-outside-header", "-Wno-unused", "-Wno-pragma-system-header-outside-header"];

/// fatcc acts on these itself only for a clang that cannot.
const COMPRESSION: [Opt; 2] = [Opt::OffloadCompress, Opt::OffloadCompressionLevel];

/// The options that clang gets for every source in `language`.
pub fn argv(planner: &Planner, language: Language) -> Result<Vec<OsString>> {
    let mut argv = planner.toolchain.host_flags(planner.invocation, language);
    if language == Language::Hip {
        let gpus = chosen_gpus(&planner.invocation.args)?;
        argv = planner.toolchain.rocm_flags(planner.invocation, language, &gpus)?;
        argv.extend(planner.driver_argv());
        if planner.toolchain.clang.has(Capability::CompressesFatBinaries) {
            let options = planner.invocation.args.options();
            let compression = options.filter(|arg| COMPRESSION.contains(&arg.id()));
            argv.extend(quietly(compression.flat_map(Arg::render).collect()));
        }
        argv.extend(quietly(gpus.iter().map(|id| format!("--offload-arch={id}").into()).collect()));
    }
    argv.extend(planner.invocation.compile_argv(language));
    Ok(argv)
}

/// Returns the object for the host link, if there is to be one.
pub fn plan(planner: &mut Planner, input: &Input, argv: &[OsString]) -> Result<Option<File>, Halt> {
    let (invocation, is_hip) = (planner.invocation, input.language == Language::Hip);
    if is_hip && input.is_header {
        plan_header(planner, input, argv.to_vec())?;
        return Ok(None);
    }
    let (mut compile, first) = (Compile::new(invocation, input), planner.next_id());
    if invocation.phase == Phase::Link && compile.is_kept {
        compile.output = derived_names::saved_object(planner, input)?.or(compile.output);
    }
    let mut steps = lower::steps(planner, &compile, argv.to_vec(), invocation.phase)?;
    derived_names::adopt(planner, &mut steps)?;
    let mut written = steps::plan(planner, &compile, steps)?;
    if is_hip {
        planner.unit().rocm_headers =
            planner.toolchain.rocm.as_ref().ok().map(|rocm| rocm.root.join("include"));
        let makes_object = planner.jobs_from(first).iter().any(|job| job.hip_compile().is_some());
        if makes_object && invocation.sides() == Opt::HostOnly && !invocation.args.has(Opt::GpuRdc)
        {
            planner.unit().omitted_pass = first_device_pass(planner, input, argv)?;
        }
        let mut targets = planner.jobs_from(first).iter().filter_map(|job| job.target.as_ref());
        let gpu = targets.find(|target| **target != Target::Host).map(Target::to_string);
        lower::note_default_gpu(planner, |_| gpu);
        planner.note_driver();
    }
    Ok(compile.output.and_then(|output| Some(written.remove(output.as_os_str())?.0)))
}

/// The first GPU's front end as it would be, if the command made device objects.
fn first_device_pass(planner: &Planner, input: &Input, argv: &[OsString]) -> Result<Option<Cc1>> {
    let mut argv = argv.to_vec();
    argv.extend(["--cuda-compile-host-device".into(), "-Qunused-arguments".into()]);
    let compile = Compile { input, output: Some(input.renamed("o")), is_kept: false };
    let Lowered::Steps(lowering) = lower::ask(planner, &compile, argv, Phase::Object)? else {
        return Ok(None);
    };
    let Some(Step::Run(command)) = lowering.steps.first() else { return Ok(None) };
    let Some(mut cc1) = command.frontend().cloned() else { return Ok(None) };
    precompiled::include_as_text(&mut cc1, Language::Hip);
    let kind = match cc1.output_type() {
        FileType::Bitcode if planner.offload_driver() == OffloadDriver::New => FileType::LtoInput,
        kind => kind,
    };
    cc1.replace("-o", &["-o".into(), Word::output(kind)]);
    Ok((cc1.is_for_device() && cc1.hip_code_type().is_some()).then_some(cc1))
}

/// Checks a HIP header on every pass, which also gives its depfile, then writes its "precompiled" file.
fn plan_header(planner: &mut Planner, input: &Input, mut argv: Vec<OsString>) -> Result<(), Halt> {
    let (invocation, first) = (planner.invocation, planner.next_id());
    if let Some(at) = argv.windows(2).position(|pair| pair == ["-Xclang", "-emit-pch"]) {
        argv.drain(at..at + 2);
    }
    argv.extend(HEADER_FLAGS.map(OsString::from));
    let check = Compile { input, output: Some("-".into()), is_kept: true };
    let steps = lower::steps(planner, &check, argv, Phase::Syntax)?;
    steps::plan(planner, &check, steps)?;

    let text = precompiled::text(&invocation.environment.cwd, input)?;
    let text = File::new(FileType::Other, Place::Constant("header", text.into()));
    let path =
        invocation.output().map_or_else(|| word([&input.path, &".pch"]).into(), Path::to_owned);
    let (output, checks) = (File::output(FileType::Other, path), planner.ids_from(first));
    planner.add(Job::builtin(precompiled::Copy, vec![text], vec![output])).after = checks;
    Ok(())
}
