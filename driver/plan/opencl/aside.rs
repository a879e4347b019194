//! Second runs of the front end, for facts that the real output no longer has.
//!
//! They are a unit of their own, so that what they say is not taken for the compile's.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::Lowered;
use super::review::{NESTED_KERNEL, Review};
use crate::invocation::{Input, Level, Phase};
use crate::opencl::nested::{IR_FLAGS, Sources};
use crate::options::Opt;
use crate::plan::{FileId, Halt, Planner};
use crate::toolchain::frontend::{self, Class, SearchPath};
use crate::toolchain::{SCRATCH, Step, Tool};

/// The words that tell the front end what to make.
const ACTIONS: &[&str] = &["-E", "-S", "-emit-obj", "-emit-llvm", "-emit-llvm-bc", "-fsyntax-only"];

impl Planner<'_> {
    /// Looks for calls to kernels with `__local` variables. Returns the jobs that may forbid output.
    pub(super) fn plan_nested_check(
        &mut self,
        input: &Input,
        passes: &[Lowered],
    ) -> Result<Vec<usize>, Halt> {
        let invocation = self.invocation;
        let Some(warning) = invocation.warning(NESTED_KERNEL, "") else { return Ok(Vec::new()) };
        if invocation.phase < Phase::Syntax || !self.may_nest(input, passes) {
            return Ok(Vec::new());
        }
        let first = self.plan.jobs.len();
        for pass in passes {
            let review = Review::NestedCalls { warning: warning.clone(), color: self.color };
            self.plan_aside(input, pass, "-emit-llvm", &IR_FLAGS, review)?;
        }
        let checks = first..self.plan.jobs.len();
        self.plan.units.push(input.path.display().to_string());
        Ok(checks.filter(|_| warning.level == Level::Error).collect())
    }

    fn may_nest(&self, input: &Input, passes: &[Lowered]) -> bool {
        let lines = || passes.iter().filter_map(|pass| Some(front_end(pass)?.1));
        let named =
            self.invocation.args.all(Opt::SystemIncludeFolder).map(|arg| arg.value().into());
        let mut folders: Vec<PathBuf> = named.collect();
        for search in lines().map(SearchPath::of) {
            folders.extend(search.quoted.into_iter().chain(search.user));
        }
        let mut sources = Sources::new(folders);
        for line in lines() {
            for definition in frontend::values(line, Class::Macro) {
                sources.define(&definition.to_string_lossy());
            }
            for header in frontend::values(line, Class::ForcedInclude) {
                sources.include(header.as_ref(), Path::new("."));
            }
        }
        sources.add_file(&input.path);
        sources.may_nest()
    }

    /// Runs the front end of `pass` for another `action`. Returns its output, if it can be run.
    pub(super) fn plan_aside(
        &mut self,
        input: &Input,
        pass: &Lowered,
        action: &str,
        flags: &[&str],
        review: Review,
    ) -> Result<Option<FileId>, Halt> {
        // A pipe can be read only once.
        let is_repeatable = input.is_stdin() || input.path.is_file();
        let Some((program, line)) = front_end(pass).filter(|_| is_repeatable) else {
            return Ok(None);
        };
        let (options, source) = line.split_at(line.len().saturating_sub(3));
        let is_kept = |item: &frontend::Item<OsString>| {
            !item.is_any(&[Class::DeviceLibrary, Class::Writes, Class::Records])
                && !["-o", "-dependency-file"].contains(&&*item.name())
                && !ACTIONS.contains(&&*item.name())
                && !item.name().starts_with("-ftime-trace")
        };
        let mut args: Vec<_> =
            frontend::items(options).filter(is_kept).flat_map(|item| item.words).cloned().collect();
        let output = format!("{SCRATCH}/aside.ir");
        args.extend(flags.iter().chain(&[action, "-o", &output]).map(OsString::from));
        args.extend_from_slice(source);
        let step = Step::Run { tool: Tool::Frontend, program: program.to_owned(), args };
        let job = self.plan_lone_step(input, step)?;
        job.review = Some(review);
        Ok(job.outputs.first().copied())
    }
}

/// The command of `pass` that reads the source.
fn front_end<'a>(pass: &'a Lowered) -> Option<(&'a Path, &'a [OsString])> {
    match pass.steps.first()? {
        Step::Run { tool: Tool::Frontend, program, args } => Some((program, args)),
        _ => None,
    }
}
