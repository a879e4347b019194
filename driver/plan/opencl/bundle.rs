//! `--offload-arch`: a code object for each GPU, and one bundle of them all.

use std::ffi::OsString;

use anyhow::{Result, anyhow};

use super::pass::{self, AMD_TRIPLE, Pass};
use super::{argv, aux_compile, lowered};
use crate::formats::{FATBIN_ALIGNMENT, HOST_ID, code_object_kind};
use crate::graph::{File, Job, Target};
use crate::invocation::{Input, Invocation, Phase, Stage};
use crate::options::{Opt, Side};
use crate::plan::bundler::{self, Bundle, BundleFormat};
use crate::plan::lower::Compile;
use crate::plan::tool::Line;
use crate::plan::{Halt, Planner, link};
use crate::tools::{FileType, Tool, Word};

/// The code object version to assume if no option gives one. Every clang's default is this or later.
const OLDEST_DEFAULT_VERSION: u32 = 4;

pub fn plan(planner: &mut Planner, compile: &Compile, passes: &[Pass]) -> Result<(), Halt> {
    let emits_llvm = planner.invocation.args.has(Opt::EmitLlvm);
    let bundled = match planner.invocation.phase {
        Phase::Link => return plan_linked_bundle(planner, compile.input),
        Phase::Object if !emits_llvm => {
            let objects = plan_passes(planner, compile, passes, Some("o"))?;
            return Ok(plan_code_objects(
                planner,
                passes,
                &[objects],
                compile.output_file(FileType::Bundle),
            )?);
        }
        Phase::Dependencies | Phase::Syntax => None,
        _ if passes.len() == 1 => None,
        Phase::Preprocess => Some(("i", BundleFormat::Text { comment: "//" })),
        Phase::Assembly if emits_llvm => Some(("ll", BundleFormat::Text { comment: ";" })),
        Phase::Assembly => Some(("s", BundleFormat::Text { comment: "#" })),
        Phase::Object => Some(("bc", BundleFormat::Binary { alignment: 1, compression: None })),
    };
    let (extension, format) = bundled.unzip();
    let parts = plan_passes(planner, compile, passes, extension)?;
    if let Some(format) = format {
        let (ids, bundle) = (entry_ids("hip", passes), compile.output_file(FileType::Bundle));
        planner.add(Job::builtin(Bundle { format, ids }, parts, vec![bundle]));
    }
    Ok(())
}

/// Without `-c`, all sources make one bundle, which the first of them plans.
fn plan_linked_bundle(planner: &mut Planner, input: &Input) -> Result<(), Halt> {
    let (invocation, first) = (planner.invocation, &planner.invocation.inputs[0]);
    if first.language.is_opencl() && first.position != input.position {
        return Ok(());
    }
    if let Some(other) = invocation.inputs.iter().find(|other| !other.language.is_opencl()) {
        return Err(Halt::Error(anyhow!(
            "'{}' becomes a bundle of GPU code, which cannot be linked with '{}'; \
             compile it with -c, and have the program load the result",
            input.path.display(),
            other.path.display()
        )));
    }
    let (mut objects, mut passes) = (Vec::new(), Vec::new());
    for source in &invocation.inputs {
        planner.start_unit(&source.path);
        passes = pass::all(invocation, source.language)?;
        let compile = Compile { is_kept: false, ..Compile::new(invocation, source) };
        objects.push(plan_passes(planner, &compile, &passes, Some("o"))?);
    }
    let program = link::program(invocation);
    planner.start_unit(program);
    Ok(plan_code_objects(planner, &passes, &objects, File::output(FileType::Bundle, program))?)
}

/// With an `extension`, each pass leaves a temporary file of that kind.
fn plan_passes(
    planner: &mut Planner,
    compile: &Compile,
    passes: &[Pass],
    extension: Option<&str>,
) -> Result<Vec<File>, Halt> {
    let mut all = Vec::new();
    for pass in passes {
        let mut lowered = argv::lower_pass(planner, compile, pass, &[])?;
        if let Some(extension) = extension {
            lowered.name_side_files();
            lowered.divert(extension);
        }
        all.push(lowered);
    }
    let checks = aux_compile::plan_nested_check(planner, compile.input, &all);
    lowered::plan(planner, compile, all, checks)
}

/// Links each GPU's objects, of which `objects` has a row for each source, and bundles them.
fn plan_code_objects(
    planner: &mut Planner,
    passes: &[Pass],
    objects: &[Vec<File>],
    bundle: File,
) -> Result<()> {
    let invocation = planner.invocation;
    let lld = planner.toolchain.clang.lld(&invocation.environment)?;
    let mut parts = vec![File::empty()];
    for (index, pass) in passes.iter().enumerate() {
        let mut line = Line::default();
        line.add_words(["-flavor", "gnu", "--no-undefined", "-shared"]);
        line.add_inputs(objects.iter().filter_map(|row| row.get(index).cloned()));
        // Under `-c`, clang has warned that the linker's options are unused.
        if invocation.phase == Phase::Link {
            line.add_words(linker_argv(invocation, pass));
        }
        line.add_words(["-o".into(), Word::output(FileType::CodeObject)]);
        let gpu = pass.processor.clone().unwrap_or_default();
        let code = File::temporary(FileType::CodeObject, format!("{gpu}.co"));
        let job = line.into_job(invocation, lld.clone(), Tool::Lld, Some(code.clone()));
        planner.add(job).target = pass.gpu.clone().map(Target::Gpu);
        parts.push(code);
    }
    let given = invocation.args.value(Opt::CodeObjectVersion);
    let version = given.and_then(|text| text.to_str()?.parse().ok());
    let kind = code_object_kind(version.unwrap_or(OLDEST_DEFAULT_VERSION));
    let ids = [HOST_ID.into()].into_iter().chain(entry_ids(kind, passes)).collect();
    let compression = bundler::compression(invocation, false)?;
    let format = BundleFormat::Binary { alignment: FATBIN_ALIGNMENT, compression };
    planner.add(Job::builtin(Bundle { format, ids }, parts, vec![bundle]));
    Ok(())
}

/// The user's options for lld.
fn linker_argv(invocation: &Invocation, pass: &Pass) -> impl Iterator<Item = OsString> {
    pass.options.iter().filter(|arg| arg.spec.side == Side::Link).flat_map(|arg| match arg.id() {
        Opt::LinkerWords | Opt::LinkerWord => arg.values.clone(),
        Opt::Library | Opt::LibraryDir => invocation.argv(arg, Stage::Link, &pass.options),
        _ => Vec::new(),
    })
}

fn entry_ids(kind: &str, passes: &[Pass]) -> Vec<String> {
    let gpus = passes.iter().filter_map(|pass| pass.gpu.as_ref());
    gpus.map(|gpu| format!("{kind}-{AMD_TRIPLE}--{gpu}")).collect()
}
