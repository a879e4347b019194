//! The commands that optimise a module, and that generate the code of its parts.

use std::sync::Arc;

use anyhow::{Result, ensure};
use bstr::ByteSlice;

use crate::cache::Cache;
use crate::graph::{Artifact, Content, File, Job, Launcher, Outcome, Place, Target};
use crate::reason::{Cause, Reason};
use crate::speedup::back_end;
use crate::store::Key;
use crate::toolchain::{Capability, TargetId};
use crate::tools::{Cc1, Class, Command, CommandLine, FileType, Word};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Module {
    Frame,
    Batch,
}

#[derive(Clone)]
pub struct Generator {
    /// The pass's back end.
    command: Command,
    cc1: Cc1,
    pub gpu: TargetId,
    /// Clang's major version.
    pub release: u32,
    /// Of the compiler and its variables.
    pub compiler: Key,
    /// Of that and the command line.
    pub key: Key,
}

/// `command` up to the optimiser's end. It prints the module, with the order of each value's uses.
pub fn optimiser(command: &Command) -> Command {
    let mut optimiser = command.clone();
    if let Some(cc1) = optimiser.cc1_mut() {
        cc1.set_action(&["-emit-llvm", "-emit-llvm-uselists"]);
        cc1.replace("-o", &["-o".into(), Word::output(FileType::PrintedIr)]);
    }
    optimiser
}

impl Generator {
    pub fn new(command: &Command, cc1: &Cc1, cache: &Cache) -> Result<Self, Reason> {
        let release = cc1.release().filter(|&it| Capability::GeneratesKernelsApart.is_in(it));
        let (Some(release), Target::Gpu(gpu)) = (release, Target::of(cc1)) else {
            let why = "before clang 19, a kernel's code depends on the kernels ahead of it";
            return Err(Cause::UnlistedOption.because(why));
        };
        let tool = cache.tracker.tool(&command.program);
        let tool = tool.ok_or_else(|| Cause::Untrackable.because("its tool is a script"))?;
        let compiler = tool.with_variables(command.variables.as_deref().unwrap_or_default());
        let cc1 = back_end::line(cc1, FileType::Object);
        let key = Key::of("generator").key(compiler).argv(cc1.argv()).finish();
        Ok(Self {
            command: command.with_line(CommandLine::Backend(cc1.clone())),
            cc1,
            gpu,
            release,
            compiler,
            key,
        })
    }

    pub fn has_function_sections(&self) -> bool {
        self.cc1.has("-ffunction-sections")
    }

    /// The whole pass, for a HIP source that is the job's input.
    pub fn for_source(&self) -> Command {
        self.command_with(|cc1| cc1.set_input("hip", Word::input(0)))
    }

    /// The jobs that turn `text` into an object, which the last makes. They belong to the pass of `job`.
    pub fn jobs(&self, module: Module, text: String, job: &Job) -> Vec<Job> {
        let name = if module == Module::Frame { "frame" } else { "batch" };
        let mut input =
            File::new(FileType::PrintedIr, Place::Constant(name, text.into_bytes().into()));
        let job_for = |(command, kind): (Command, FileType)| {
            let output = File::temporary(kind, name);
            let inputs = vec![std::mem::replace(&mut input, output.clone()), File::empty()];
            Job::run(command, inputs, vec![output]).beside(job)
        };
        self.steps(module).into_iter().map(job_for).collect()
    }

    /// Does at once what those jobs do, and returns the last outcome, or the first that is not clean.
    pub fn run(&self, module: Module, text: &str, launcher: &dyn Launcher) -> Result<Outcome> {
        let constant =
            |kind, bytes: &[u8]| Artifact { kind, content: Content::Memory(Arc::from(bytes)) };
        let mut outcome = Outcome::success(vec![constant(FileType::PrintedIr, text.as_bytes())]);
        for (command, _) in self.steps(module) {
            if outcome.is_clean() {
                outcome.outputs.push(constant(FileType::Other, b""));
                outcome = launcher.launch(&command, &outcome.outputs)?;
            }
        }
        Ok(outcome)
    }

    /// Each command with the type of its output. Its inputs are the last one's output, and an empty file.
    fn steps(&self, module: Module) -> Vec<(Command, FileType)> {
        let generate = |cc1: &mut Cc1| {
            cc1.add(["-disable-llvm-passes"]);
            if module == Module::Batch {
                cc1.add(["-ffunction-sections", "-fdata-sections"]);
            }
        };
        let is_for_source = |option| !self.cc1.allows(option, Class::Split);
        if !self.cc1.options.iter().any(is_for_source) {
            return vec![(self.command_with(generate), FileType::Object)];
        }
        // Clang hands options such as fast math to LLVM only when it compiles a source. So the module
        // becomes bitcode, which is linked into an empty source that adds nothing of its own.
        let assemble = |cc1: &mut Cc1| {
            cc1.set_action(back_end::STOP_AT_BITCODE);
            cc1.replace("-o", &["-o".into(), Word::output(FileType::Bitcode)]);
        };
        let link = |cc1: &mut Cc1| {
            generate(cc1);
            cc1.add(["-Qn", "-mcode-object-version=none"]);
            cc1.add(["-mlink-bitcode-file".into(), Word::input(0)]);
            cc1.set_input("c++", Word::input(1));
        };
        vec![
            (self.command_with(assemble), FileType::Bitcode),
            (self.command_with(link), FileType::Object),
        ]
    }

    fn command_with(&self, change: impl FnOnce(&mut Cc1)) -> Command {
        let mut cc1 = self.cc1.clone();
        change(&mut cc1);
        self.command.with_line(CommandLine::Backend(cc1))
    }
}

/// Only the plain job can place what LLVM says of a part.
pub fn clean(outcome: &Outcome) -> Result<&Outcome> {
    let said = outcome.stderr.lines().next().unwrap_or_default().as_bstr();
    ensure!(outcome.status.code().is_some(), Cause::Failure.because("a part crashed"));
    ensure!(
        outcome.succeeded(),
        Cause::UnlistedCode.because(format!("a part failed: {said:.200}"))
    );
    ensure!(outcome.is_clean(), Cause::Diagnostic.because(format!("a part printed: {said:.200}")));
    Ok(outcome)
}
