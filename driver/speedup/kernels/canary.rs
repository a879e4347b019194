//! Checks the merger against a clang: a small source must give the same object in parts as in one piece.
//!
//! The verdict is stored for the compiler and its options, the GPU among them.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::framing::Framing;
use super::generator::{Generator, Module, clean, optimiser};
use super::parts::{self, Parts};
use super::screen::screen;
use crate::cache::Cache;
use crate::formats::merge::Batch;
use crate::formats::printed::PrintedModule;
use crate::graph::{Artifact, Builtin, Content, Launcher, Outcome};
use crate::reason::{Cause, Reason};
use crate::store::Key;
use crate::tools::FileType;

const SOURCE: &[u8] = include_bytes!("canary.hip");

pub struct Canary {
    pub generator: Generator,
    pub cache: Arc<Cache>,
}

impl Canary {
    /// `None` if it has yet to run.
    pub fn verdict(&self) -> Option<Result<(), Reason>> {
        self.cache.store.get(self.key())
    }

    fn key(&self) -> Key {
        Key::of("canary").key(self.generator.key).bytes(SOURCE).finish()
    }

    /// The outer error says nothing of the clang: a tool could not run, or was killed.
    fn check(&self, launcher: &dyn Launcher, cost: &mut Duration) -> Result<Result<()>> {
        let mut ended = |outcome: Result<Outcome>| {
            let outcome = outcome?;
            *cost += outcome.cost;
            ensure!(
                outcome.status.code().is_some(),
                Cause::Failure.because("its canary was killed")
            );
            Ok(outcome)
        };
        let source = [Artifact { kind: FileType::Other, content: Content::Memory(SOURCE.into()) }];
        let whole = self.generator.for_source();
        let plain = ended(launcher.launch(&whole, &source))?;
        let optimised = ended(launcher.launch(&optimiser(&whole), &source))?;
        let (parts, batch) = match self.cut(&optimised) {
            Ok(cut) => cut,
            Err(fault) => return Ok(Err(fault)),
        };
        let frame = ended(self.generator.run(Module::Frame, &parts.frame.text, launcher))?;
        let batch = ended(self.generator.run(Module::Batch, &batch, launcher))?;
        Ok(compare(&plain, &parts, &frame, &batch))
    }

    fn cut(&self, optimised: &Outcome) -> Result<(Parts, String)> {
        let text = clean(optimised)?.read(FileType::PrintedIr)?;
        let module = PrintedModule::parse(&text)?;
        screen(&module)?;
        let parts =
            Parts::new(&module, &Framing::least(&module, self.generator.has_function_sections()));
        let batch = parts::batch(&module, &Vec::from_iter(parts.kernels.keys().copied()));
        Ok((parts, batch))
    }
}

fn compare(plain: &Outcome, parts: &Parts, frame: &Outcome, batch: &Outcome) -> Result<()> {
    let [plain, frame, batch] = [plain, frame, batch].map(|it| clean(it)?.read(FileType::Object));
    let batch = Batch::read(&batch?)?;
    let codes = parts.kernels.values().map(|part| Ok((part.key, part.take_from(&batch)?)));
    let merged = parts.merge(&frame?, &codes.collect::<Result<HashMap<_, _>>>()?)?;
    ensure!(merged == *plain?, "its object differs");
    Ok(())
}

impl Builtin for Canary {
    fn verb(&self) -> &'static str {
        "canary"
    }

    /// Fails with the verdict, if that is against the clang.
    fn run(&self, _: &[Artifact], launcher: &dyn Launcher) -> Result<Vec<Content>> {
        let mut cost = Duration::ZERO;
        let verdict = self.check(launcher, &mut cost)?.map_err(|fault| {
            Cause::Mismatch.because(format!("this clang fails the canary: {fault}"))
        });
        launcher.add_loss(cost);
        self.cache.store.put(self.key(), &verdict);
        Ok(verdict.map(|()| Vec::new())?)
    }
}
