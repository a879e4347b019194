//! Plans the compile of one OpenCL source: a pass for each GPU, or one for its target.

mod aside;
mod bundle;
mod pass;
mod review;
mod spirv;
mod whole;
mod words;

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::sync::Arc;

use anyhow::anyhow;

use self::pass::{Format, Pass};
pub use self::review::{Review, WARNINGS};
pub use self::spirv::Step;
use super::steps::Destination;
use super::{Action, File, FileId, Halt, Kind, Planner};
use crate::invocation::{Input, Phase, word};
use crate::options::Opt;
use crate::toolchain::{SCRATCH, Step as ToolStep};

/// The options whose value clang derives from the name of the output or of the source.
const SIDE_FILES: &[&str] =
    &["-o", "-split-dwarf-file", "-split-dwarf-output", "-stack-usage-file", "-opt-record-file"];

/// A pass, with the steps that clang would run for it.
struct Lowered<'a> {
    pass: &'a Pass,
    steps: Vec<ToolStep>,
}

impl Planner<'_> {
    /// Returns the object for clang's link, if there is to be one.
    pub(super) fn plan_opencl(&mut self, input: &Input) -> Result<Option<FileId>, Halt> {
        let invocation = self.invocation;
        let passes = pass::all(invocation, input.language)?;
        let [pass @ Pass { gpu: None, .. }] = &passes[..] else {
            return self.plan_for_gpus(input).map(|()| None);
        };
        let destination = self.opencl_destination(input, pass)?;
        let is_linked = invocation.phase == Phase::Link && !self.is_own_program(pass);
        let makes_code = invocation.phase >= Phase::Assembly && !invocation.args.has(Opt::EmitLlvm);
        let made = if pass.format() == Format::SpirV && makes_code {
            self.plan_spirv(input, pass, &destination)?
        } else {
            let lowered = self.lower_pass(input, pass, &[], &destination)?;
            let check = self.plan_nested_check(input, std::slice::from_ref(&lowered))?;
            self.plan_passes(input, vec![lowered], &destination, check)?.pop()
        };
        Ok(made.filter(|_| is_linked))
    }

    /// Whether a command without `-c` has nothing to link, so that the compile's result is its own.
    fn is_own_program(&self, pass: &Pass) -> bool {
        self.invocation.phase == Phase::Link
            && self.invocation.inputs.len() == 1
            && matches!(pass.format(), Format::Spir | Format::SpirV | Format::Ptx)
    }

    fn opencl_destination(&self, input: &Input, pass: &Pass) -> Result<Destination, Halt> {
        let invocation = self.invocation;
        if self.is_own_program(pass) {
            return Ok(Destination { name: Some(self.program().to_owned()), is_kept: true });
        }
        if invocation.phase == Phase::Link && matches!(pass.format(), Format::Spir | Format::Ptx) {
            let triple = &pass.triple;
            return Err(
                anyhow!("there is no linker for {triple}; compile each file with -c").into()
            );
        }
        let is_kept = invocation.phase != Phase::Link || invocation.args.has(Opt::SaveTemps);
        Ok(Destination { name: self.output_name(input), is_kept })
    }

    /// The file that a job of fatcc's own making writes for `destination`.
    fn add_destination(&mut self, destination: &Destination) -> FileId {
        let name = destination.name.clone().unwrap_or_default();
        let file = if destination.is_kept {
            File::Output(name)
        } else {
            File::Temporary(name.display().to_string())
        };
        self.add_file(file)
    }

    /// Plans the steps once the jobs `after` have succeeded. Returns what each pass leaves.
    fn plan_passes(
        &mut self,
        input: &Input,
        passes: Vec<Lowered>,
        destination: &Destination,
        after: Vec<usize>,
    ) -> Result<Vec<FileId>, Halt> {
        let results: Vec<_> =
            passes.iter().filter_map(Lowered::result).map(OsStr::to_owned).collect();
        let features: Vec<_> = passes.iter().map(|it| Arc::clone(&it.pass.features)).collect();
        let steps = passes.into_iter().flat_map(|pass| pass.steps).collect();
        let first = self.plan.jobs.len();
        let written = self.plan_all_steps(input, steps, destination)?;
        let compiles = self.plan.jobs[first..]
            .iter_mut()
            .filter(|job| matches!(&job.action, Action::Run(it) if it.kind == Kind::Compile));
        for (job, features) in compiles.zip(features) {
            job.review = Some(Review::Features(features));
            job.after.extend(&after);
        }
        Ok(results.iter().filter_map(|path| Some(written.get(path)?.0)).collect())
    }
}

impl Lowered<'_> {
    fn commands(&mut self) -> impl DoubleEndedIterator<Item = &mut Vec<OsString>> {
        self.steps.iter_mut().filter_map(|step| match step {
            ToolStep::Run { args, .. } => Some(args),
            ToolStep::Bundle(_) => None,
        })
    }

    /// The path that the last step writes.
    fn result(&self) -> Option<&OsStr> {
        let ToolStep::Run { args, .. } = self.steps.last()? else { return None };
        output_at(args).map(|at| &*args[at])
    }

    /// Makes the result a temporary file, for a later job to finish.
    fn divert(&mut self, extension: &str) {
        let gpu = self.pass.gpu.as_ref().map(ToString::to_string).unwrap_or_default();
        if let Some(args) = self.commands().next_back()
            && let Some(at) = output_at(args)
        {
            args[at] = format!("{SCRATCH}/result{gpu}.{extension}").into();
        }
    }

    /// Puts the GPU into the names of the files that all passes would otherwise share.
    fn name_side_files(&mut self) {
        let Some(gpu) = &self.pass.gpu else { return };
        let own = |shared: &OsStr| {
            let shared = Path::new(shared);
            word([
                &shared.with_extension(""),
                &format!("-{gpu}."),
                &shared.extension().unwrap_or_default(),
            ])
        };
        // Under `-save-temps`, each step reads what the one before it wrote.
        let mut saved: Option<OsString> = None;
        for args in self.commands() {
            if let Some(read) = args.last_mut().filter(|last| Some(&**last) == saved.as_ref()) {
                *read = own(read);
            }
            saved = output_at(args).map(|at| args[at].clone());
            for at in 1..args.len() {
                if SIDE_FILES.iter().any(|option| args[at - 1] == *option) {
                    args[at] = own(&args[at]);
                }
            }
        }
    }
}

fn output_at(args: &[OsString]) -> Option<usize> {
    args.windows(2).rposition(|pair| pair[0] == "-o").map(|at| at + 1)
}
