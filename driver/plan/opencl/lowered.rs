//! The steps that clang would run for one pass, and their jobs.

use std::path::Path;
use std::sync::Arc;

use super::filter::Filter;
use super::pass::Pass;
use crate::graph::{File, JobId};
use crate::plan::lower::Compile;
use crate::plan::{Halt, Planner, steps};
use crate::toolchain::{SCRATCH, Step};
use crate::tools::{Cc1, Command, Word};

/// The options whose value clang derives from the name of the output or of the source.
const SIDE_FILES: &[&str] =
    &["-o", "-split-dwarf-file", "-split-dwarf-output", "-stack-usage-file", "-opt-record-file"];

pub struct LoweredPass<'a> {
    pub pass: &'a Pass,
    pub steps: Vec<Step>,
}

impl LoweredPass<'_> {
    pub fn commands(&mut self) -> impl DoubleEndedIterator<Item = &mut Cc1> {
        self.steps.iter_mut().filter_map(|step| match step {
            Step::Run(command) => command.cc1_mut(),
            Step::Bundle(_) => None,
        })
    }

    /// The step that writes the result.
    pub fn last(&self) -> Option<&Cc1> {
        if let Step::Run(command) = self.steps.last()? { command.cc1() } else { None }
    }

    /// Makes the result a temporary file, for a later job to finish.
    pub fn divert(&mut self, extension: &str) {
        let gpu = self.pass.gpu.as_ref().map(ToString::to_string).unwrap_or_default();
        if let Some(cc1) = self.commands().next_back() {
            cc1.replace("-o", &["-o", &format!("{SCRATCH}/result{gpu}.{extension}")]);
        }
    }

    /// Puts the GPU into the names of the files that all passes would otherwise share.
    pub fn name_side_files(&mut self) {
        let Some(gpu) = &self.pass.gpu else { return };
        let own = |word: &mut Word| {
            let shared = Path::new(word.text().unwrap_or_default());
            let extension = shared.extension().unwrap_or_default();
            *word = crate::invocation::word([
                &shared.with_extension(""),
                &format!("-{gpu}."),
                &extension,
            ])
            .into();
        };
        // Under `-save-temps`, each step reads what the one before it wrote.
        let mut saved = None;
        for cc1 in self.commands() {
            if saved.as_ref() == Some(&cc1.input) {
                own(&mut cc1.input);
            }
            saved = cc1.value("-o").cloned();
            let shared =
                cc1.options.iter_mut().filter(|option| SIDE_FILES.contains(&&*option.name()));
            shared.filter_map(|option| option.next.as_mut()).for_each(own);
        }
    }
}

/// Plans the steps, to run once the jobs `after` have succeeded. Returns each pass's result.
pub fn plan(
    planner: &mut Planner,
    compile: &Compile,
    passes: Vec<LoweredPass>,
    after: Vec<JobId>,
) -> Result<Vec<File>, Halt> {
    let results: Vec<_> =
        passes.iter().filter_map(|pass| pass.last()?.value("-o").cloned()).collect();
    let features: Vec<_> = passes.iter().map(|each| Arc::clone(&each.pass.features)).collect();
    let steps = passes.into_iter().flat_map(|pass| pass.steps).collect();
    let first = planner.next_id();
    let written = steps::plan(planner, compile, steps)?;
    let jobs = planner.jobs_from(first).iter_mut();
    let compiles = jobs.filter(|job| job.command().and_then(Command::frontend).is_some());
    for (job, features) in compiles.zip(features) {
        job.filter = Some(Arc::new(Filter::Features(features)));
        job.after.extend(&after);
    }
    Ok(results.iter().filter_map(|path| Some(written.get(path.text()?)?.0.clone())).collect())
}
