//! One optimised module's way to its object: what the cache has of it, the jobs for the rest, and the merge.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use anyhow::Result;
use bstr::BString;
use serde::de::DeserializeOwned;

use super::framing::Framing;
use super::generator::{Generator, Module, clean};
use super::parts::{self, Parts};
use super::screen::screen;
use super::{batches, carryover};
use crate::formats::merge::{Batch, KernelCode};
use crate::formats::printed::{ItemId, ItemKind, PrintedModule};
use crate::graph::{Job, Launcher, Outcome, of_type};
use crate::reason::Cause;
use crate::speedup::rewrite::Site;
use crate::store::{Counter, Key, Store};
use crate::tools::FileType;

pub const NAME: &str = "kernel split";

pub const REUSED: Counter = Counter::new("kernel_hits", "Kernels whose code was at hand");
pub const GENERATED: Counter =
    Counter::new("kernel_misses", "Kernels generated in parts of a module");

/// With less text, generating all code takes about as long as starting a second process for it.
const LIGHT_MODULE: usize = 64 << 10;

/// So much text takes LLVM about ten times as long as starting a process does.
const LEAST_BATCH: usize = 256 << 10;

/// More batches than cores even out the wrong guesses at their costs.
const BATCHES_PER_CORE: usize = 2;

/// Taken for the number of cores where there are remote workers.
const WORKERS: usize = 16;

pub struct Work {
    generator: Generator,
    parts: Parts,
    /// What the module has, if all its kernels stay in the frame.
    bond: Option<&'static str>,
    frame: Option<BString>,
    /// The code that is at hand, by its part's key.
    codes: HashMap<Key, KernelCode>,
    batches: Vec<Vec<ItemId>>,
    /// How many kernels the module has.
    kernels: usize,
    /// The CPU time that went into what the cache had.
    saved: Duration,
}

impl Work {
    /// Cuts the `text` of an optimised module. The jobs are for the parts that the cache lacks.
    pub fn begin(text: &[u8], generator: Generator, site: &Site) -> Result<(Self, Vec<Job>)> {
        let module = PrintedModule::parse(text)?;
        screen(&module)?;
        let bond = carryover::find(&module, &generator.gpu, generator.release);
        let bond = bond.or((text.len() < LIGHT_MODULE).then_some("little code"));
        let framing = match bond {
            Some(_) => Framing::whole(&module),
            None => Framing::least(&module, generator.has_function_sections()),
        };
        let parts = Parts::new(&module, &framing);
        let (store, mut saved) = (&site.cache.store, Duration::ZERO);
        let frame = stored(store, frame_key(&generator, &parts), &mut saved);
        let (mut codes, mut seen, mut missing) = (HashMap::new(), HashSet::new(), Vec::new());
        for (&id, part) in parts.kernels.iter().filter(|(_, part)| seen.insert(part.key)) {
            match stored(store, kernel_key(&generator, part.key), &mut saved) {
                Some(code) => drop(codes.insert(part.key, code)),
                None => missing.push(id),
            }
        }

        let cores = site.cache.workers().map_or(site.cores, |_| site.cores.max(WORKERS));
        let size: usize = missing.iter().map(|id| parts.kernels[id].size).sum();
        let most = if cores > 1 { cores.saturating_mul(BATCHES_PER_CORE) } else { 1 };
        let batches = batches::deal(&module, &missing, (size / LEAST_BATCH).clamp(1, most));
        let texts = batches.iter().map(|kernels| (Module::Batch, parts::batch(&module, kernels)));
        let texts = frame
            .is_none()
            .then(|| (Module::Frame, parts.frame.text.clone()))
            .into_iter()
            .chain(texts);
        let jobs = texts.flat_map(|(kind, text)| generator.jobs(kind, text, site.job)).collect();
        let kernels = module.all(ItemKind::Kernel).count();
        Ok((Self { generator, parts, bond, frame, codes, batches, kernels, saved }, jobs))
    }

    /// Stores what those jobs have made. Returns the object, and the CPU time that is in it.
    pub fn finish(
        mut self,
        outcomes: &[Outcome],
        store: &Store,
        launcher: &dyn Launcher,
    ) -> Result<(Vec<u8>, Duration)> {
        outcomes.iter().try_for_each(|outcome| clean(outcome).map(drop))?;
        let mut objects =
            outcomes.iter().filter(|it| of_type(&it.outputs, FileType::Object).is_ok());
        let mut next = || objects.next().ok_or_else(|| anyhow::anyhow!("a part is missing"));
        let mut generated = 0;
        let frame = match self.frame {
            Some(frame) => frame,
            None => {
                let outcome = next()?;
                let frame = BString::from(&*outcome.read(FileType::Object)?);
                store.put(frame_key(&self.generator, &self.parts), &(&frame, outcome.cost));
                generated += self.kernels - self.parts.kernels.len();
                frame
            }
        };
        for kernels in &self.batches {
            let outcome = next()?;
            let batch = Batch::read(&outcome.read(FileType::Object)?)?;
            let parts = || kernels.iter().map(|id| &self.parts.kernels[id]);
            let size: usize = parts().map(|part| part.size).sum();
            for part in parts() {
                let (code, cost) =
                    (part.take_from(&batch)?, outcome.cost.mul_f64(part.size as f64 / size as f64));
                store.put(kernel_key(&self.generator, part.key), &(&code, cost));
                self.codes.insert(part.key, code);
            }
            generated += kernels.len();
        }
        let object = self.parts.merge(&frame, &self.codes)?;

        launcher.add_saving(NAME, self.saved);
        if let Some(what) = self.bond {
            let reason = Cause::UnlistedCode.because(format!("it has {what}"));
            launcher.explain_why("its kernels stayed together", &reason);
        } else {
            store.count_many(GENERATED, generated);
            store.count_many(REUSED, self.kernels - generated);
            let count = self.kernels;
            launcher.explain(&format!("kernel by kernel: generated {generated} of {count}"));
        }
        Ok((object, self.saved + outcomes.iter().map(|outcome| outcome.cost).sum::<Duration>()))
    }
}

/// Adds the CPU time of its making to `saved`.
fn stored<T: DeserializeOwned>(store: &Store, key: Key, saved: &mut Duration) -> Option<T> {
    let (value, cost): (T, Duration) = store.get(key)?;
    *saved += cost;
    Some(value)
}

fn frame_key(generator: &Generator, parts: &Parts) -> Key {
    Key::of("frame").key(generator.key).text(&parts.frame.text).finish()
}

fn kernel_key(generator: &Generator, part: Key) -> Key {
    Key::of("kernel's code").key(generator.key).key(part).finish()
}
