//! SPIR-V, from LLVM's own back end or through the translator, with the kernels' argument types.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::argv::lower_pass;
use super::aux_compile::{self, plan_nested_check};
use super::describe::DescribeKernels;
use super::filter::Filter;
use super::lowered::{self, LoweredPass};
use super::pass::Pass;
use crate::graph::{File, Job};
use crate::invocation::Phase;
use crate::plan::lower::Compile;
use crate::plan::tool::Line;
use crate::plan::{Halt, Planner};
use crate::tools::{Cc1, FileType, Tool, Word};

const TRANSLATOR: &str = "llvm-spirv";

/// Without it, `const uint*` can no longer be told from `int*`.
const KEEP_TYPES: &str = "--preserve-ocl-kernel-arg-type-metadata-through-string";

pub fn plan(planner: &mut Planner, compile: &Compile, pass: &Pass) -> Result<Option<File>, Halt> {
    match lower_pass(planner, compile, pass, &[]) {
        Ok(lowered) => plan_back_end(planner, compile, lowered),
        Err(Halt::UnknownProgram(name)) if name.starts_with(TRANSLATOR) => {
            plan_translator(planner, compile, pass).map(Some)
        }
        Err(halt) => Err(halt),
    }
}

/// The back end drops the names and types of arguments, so fatcc takes them from bitcode.
fn plan_back_end(
    planner: &mut Planner,
    compile: &Compile,
    mut pass: LoweredPass,
) -> Result<Option<File>, Halt> {
    let input = compile.input;
    let checks = plan_nested_check(planner, input, std::slice::from_ref(&pass));
    let flags = ["-disable-llvm-passes", "-w", "-emit-llvm-bc"];
    let makes_binary = pass.last().map(Cc1::output_type) == Some(FileType::Object);
    let bitcode = makes_binary
        .then(|| aux_compile::plan(planner, input, &pass, &flags, Filter::Quiet))
        .flatten();
    let Some(bitcode) = bitcode else {
        return Ok(lowered::plan(planner, compile, vec![pass], checks)?.pop());
    };
    planner.start_unit(&input.path);
    pass.divert("spv");
    let mut inputs = lowered::plan(planner, compile, vec![pass], checks)?;
    inputs.push(bitcode);
    let module = compile.output_file(FileType::SpirV);
    planner.add(Job::builtin(DescribeKernels, inputs, vec![module.clone()]));
    Ok(Some(module))
}

fn plan_translator(planner: &mut Planner, compile: &Compile, pass: &Pass) -> Result<File, Halt> {
    let translator = find_translator(planner, pass)?;
    let mut pass = lower_pass(planner, compile, pass, &["-emit-llvm"])?;
    // The translator reads only bitcode, even where it writes text.
    pass.commands().for_each(|cc1| cc1.replace("-emit-llvm", &["-emit-llvm-bc"]));
    pass.divert("bc");
    let checks = plan_nested_check(planner, compile.input, std::slice::from_ref(&pass));
    let inputs = lowered::plan(planner, compile, vec![pass], checks)?;
    let mut line = Line { argv: vec![Word::input(0), KEEP_TYPES.into()], inputs };
    line.add_words((planner.invocation.phase == Phase::Assembly).then_some("--spirv-tools-dis"));
    line.add_words(["-o".into(), Word::output(FileType::SpirV)]);
    let module = compile.output_file(FileType::SpirV);
    planner.add(line.into_job(planner.invocation, translator, Tool::Spirv, Some(module.clone())));
    Ok(module)
}

/// Looks in the directories of `-B`, beside clang and on `PATH`, first for this release's own.
fn find_translator(planner: &Planner, pass: &Pass) -> Result<PathBuf> {
    let (clang, environment) = (&planner.toolchain.clang, &planner.invocation.environment);
    let release = clang.version.0;
    let given = pass.options.iter().filter(|arg| arg.display().starts_with("-B"));
    let path = std::env::split_paths(environment.get("PATH").unwrap_or_default());
    let dirs: Vec<PathBuf> = given
        .map(|arg| environment.cwd.join(arg.value()))
        .chain(clang.home.clone())
        .chain(clang.path.parent().map(Path::to_owned))
        .chain(path.filter(|dir| dir.is_absolute()))
        .collect();
    let names = [format!("{TRANSLATOR}-{release}"), TRANSLATOR.into()];
    let mut paths = names.iter().flat_map(|name| dirs.iter().map(move |dir| dir.join(name)));
    paths.find(|path| path.is_file()).with_context(|| {
        format!(
            "clang {release} needs {} to write SPIR-V, and it is neither beside clang nor on \
             PATH; install it, or set FATCC_CLANG to clang 22 or later, which needs none",
            names[0]
        )
    })
}
