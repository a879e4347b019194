//! Chooses how an OpenCL source is built, by its target.

use anyhow::anyhow;

use super::pass::{self, Format, Pass};
use super::{argv, aux_compile, bundle, lowered, spirv};
use crate::graph::File;
use crate::invocation::{Input, Phase};
use crate::options::Opt;
use crate::plan::lower::Compile;
use crate::plan::{Halt, Planner, link};

/// Returns the object for clang's link, if there is to be one.
pub fn plan_source(planner: &mut Planner, input: &Input) -> Result<Option<File>, Halt> {
    let invocation = planner.invocation;
    let passes = pass::all(invocation, input.language)?;
    let mut compile = Compile::new(invocation, input);
    let [pass @ Pass { gpu: None, triple, .. }] = &passes[..] else {
        bundle::plan(planner, &compile, &passes)?;
        return Ok(None);
    };
    let mut is_linked = invocation.phase == Phase::Link;
    if is_linked && matches!(pass.format(), Format::Spir | Format::SpirV | Format::Ptx) {
        // A lone source of these formats has nothing to link, so its result is the program.
        if invocation.inputs.len() == 1 {
            let output = Some(link::program(invocation).into());
            (compile, is_linked) = (Compile { input, output, is_kept: true }, false);
        } else if pass.format() != Format::SpirV {
            return Err(
                anyhow!("there is no linker for {triple}; compile each file with -c").into()
            );
        }
    }
    let makes_code = invocation.phase >= Phase::Assembly && !invocation.args.has(Opt::EmitLlvm);
    let made = if pass.format() == Format::SpirV && makes_code {
        spirv::plan(planner, &compile, pass)?
    } else {
        let passes = vec![argv::lower_pass(planner, &compile, pass, &[])?];
        let checks = aux_compile::plan_nested_check(planner, input, &passes);
        lowered::plan(planner, &compile, passes, checks)?.pop()
    };
    Ok(made.filter(|_| is_linked))
}
