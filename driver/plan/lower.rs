//! Has clang lower the compile of one source to the steps that it would run.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;

use super::{Halt, Planner, unit_id};
use crate::diagnostics::Level;
use crate::graph::File;
use crate::invocation::{Input, Invocation, Language, Phase};
use crate::options::Opt;
use crate::toolchain::{Lowered, Lowering, Request, Step, chosen_gpus};
use crate::tools::{Cc1, FileType};

/// One source, and where its result goes.
pub struct Compile<'a> {
    pub input: &'a Input,
    /// The result's name. `None` where clang chooses several, as it does for device code alone.
    pub output: Option<PathBuf>,
    /// Whether the user gets the result; otherwise only later jobs do.
    pub is_kept: bool,
}

impl<'a> Compile<'a> {
    pub fn new(invocation: &Invocation, input: &'a Input) -> Self {
        let is_kept = invocation.phase != Phase::Link || invocation.args.has(Opt::SaveTemps);
        Self { input, output: output_name(invocation, input), is_kept }
    }

    /// The result, where a job that fatcc adds to clang's steps writes it.
    pub fn output_file(&self, kind: FileType) -> File {
        let name = self.output.clone().unwrap_or_default();
        if self.is_kept {
            File::output(kind, name)
        } else {
            File::temporary(kind, name.display().to_string())
        }
    }
}

fn output_name(invocation: &Invocation, input: &Input) -> Option<PathBuf> {
    let is_device_only = input.language == Language::Hip && invocation.sides() == Opt::DeviceOnly;
    let emits_llvm = invocation.args.has(Opt::EmitLlvm);
    let extension = match (invocation.phase, invocation.output()) {
        (Phase::Dependencies | Phase::Syntax, _) => return Some("-".into()),
        (Phase::Link, _) => "o",
        (_, Some(output)) => return Some(output.to_owned()),
        _ if is_device_only => return None,
        (Phase::Preprocess, _) => return Some("-".into()),
        (Phase::Assembly, _) if emits_llvm => "ll",
        (Phase::Assembly, _) => "s",
        (Phase::Object, _) if emits_llvm => "bc",
        (Phase::Object, _) => "o",
    };
    Some(input.renamed(extension))
}

/// The steps for `argv` up to `phase`. What clang's driver says of them joins the plan.
pub fn steps(
    planner: &mut Planner,
    compile: &Compile,
    argv: Vec<OsString>,
    phase: Phase,
) -> Result<Vec<Step>, Halt> {
    match ask(planner, compile, argv, phase)? {
        Lowered::Steps(Lowering { banner, warnings, steps }) => {
            planner.add_clang_messages(&warnings);
            planner.plan.banner = banner;
            Ok(steps)
        }
        Lowered::Rejected(messages) => Err(Halt::Rejected(messages)),
        Lowered::UnknownProgram(name) => Err(Halt::UnknownProgram(name)),
    }
}

/// Clang's answer for `argv` up to `phase`.
pub fn ask(
    planner: &Planner,
    compile: &Compile,
    mut argv: Vec<OsString>,
    phase: Phase,
) -> Result<Lowered> {
    let (invocation, toolchain, input) = (planner.invocation, planner.toolchain, compile.input);
    argv.push(OsString::from(match phase {
        // For dependencies, `steps` then swaps the syntax check for preprocessing.
        Phase::Dependencies | Phase::Syntax => "-fsyntax-only",
        Phase::Preprocess => "-E",
        Phase::Assembly => "-S",
        Phase::Object | Phase::Link => "-c",
    }));
    // Clang sees one part of the command here, and another part may use what this one does not.
    if phase == Phase::Link || planner.invocation.has_mixed_sources() {
        argv.push("-Qunused-arguments".into());
    }
    if invocation.program.is_cxx(&invocation.args) {
        argv.push("--driver-mode=g++".into());
    }
    let (language, source, output) = (input.language, &input.path, compile.output.as_deref());
    let unit_id = if language == Language::Hip { unit_id::of(invocation, input)? } else { None };
    Request { argv, language, source, output, unit_id }.lower(toolchain, invocation)
}

/// The GPU that clang takes for a HIP source in `argv`, which name none.
pub fn default_gpu(planner: &Planner, argv: &[OsString]) -> Option<String> {
    let transcript = planner.toolchain.ask(planner.invocation, argv.to_vec()).ok()?.accepted()?;
    let lines = transcript.commands.iter().filter_map(Cc1::parse);
    lines.map(|cc1| cc1.text("-target-cpu").into_owned()).find(|cpu| cpu.starts_with("gfx"))
}

/// If the user named no GPU, says which one `find` gives: such code would fail only when it runs.
pub fn note_default_gpu(planner: &mut Planner, find: impl FnOnce(&Planner) -> Option<String>) {
    let args = &planner.invocation.args;
    if planner.invocation.phase >= Phase::Assembly
        && !args.has(Opt::NoWarnings)
        && chosen_gpus(args).is_ok_and(|gpus| gpus.is_empty())
        && let Some(gpu) = find(planner)
    {
        let message =
            format!("no GPU is named, so this builds for {gpu}; choose with --offload-arch=");
        planner.diagnose(Level::Note, message);
    }
}
