//! The split under options that LLVM reads only in a compile from source, such as fast math.
//!
//! The code then comes from the whole pass, and the bitcode is only its key. A miss costs a second
//! front end, so a pass that has never run makes its key last, and only if it was heavy.

use std::sync::Arc;

use anyhow::Result;
use bstr::ByteSlice;

use super::pass::{GENERATED, Pass, SAME_BITCODE, SKIPPED};
use super::weight;
use crate::cache::{Memo, Provenance};
use crate::deps::{Manifest, Stamp, settled_stamp};
use crate::graph::{Artifact, Content, File, Job, Launcher, Outcome, Place, of_type};
use crate::reason::{Cause, Reason};
use crate::speedup::rewrite::{Guard, Rewrite, Site};
use crate::store::Counter;
use crate::tools::{Class, FileType, SearchPath};

/// What a pragma needs in order to hide one of LLVM's warnings.
const HIDING: &[&str] = &[
    "-Wattribute-warning",
    "-Wbackend-plugin",
    "-Weverything",
    "-Wframe-larger-than",
    "-Winline-asm",
    "-Wmisexpect",
    "-Wpass-failed",
    "-Wsource-mgr",
    "-Wunsupported",
    "system_header",
];

pub fn rewrite(pass: Pass, site: &Site) -> Result<Rewrite, Reason> {
    let job = site.job;
    let constant = |input: &File| match &input.place {
        Place::Constant(_, bytes) => {
            Some(Artifact { kind: input.kind, content: Content::Memory(Arc::clone(bytes)) })
        }
        _ => None,
    };
    let keyed = Keyed { inputs: job.inputs.iter().filter_map(constant).collect(), pass };
    if site.history.object_size.is_none() && weight::is_heavy(site, &keyed.pass.cc1) {
        let whole = Job { outputs: job.draft_outputs(), ..job.clone() };
        let guard: Guard = Box::new(move |outcome, _, launcher| {
            if let Err(error) = keyed.add_key(outcome, launcher) {
                launcher.explain(&format!("kept no key for LLVM's work: {error}"));
            }
            Ok(())
        });
        return Ok(Rewrite::new(whole, Vec::new(), guard));
    }
    if !weight::outweighs_front_end(site.history) {
        return Err(weight::too_light());
    }
    let (front, mask) = keyed.pass.front_jobs(job);
    let guard: Guard = Box::new(move |outcome, followers, launcher| {
        let [masked] = followers else { return Ok(()) };
        keyed.add_code(&masked.outputs, outcome, launcher).map_err(|error| {
            error.downcast().unwrap_or_else(|error| Cause::Failure.because(error.to_string()))
        })
    });
    Ok(Rewrite::new(front, vec![mask.into()], guard))
}

struct Keyed {
    pass: Pass,
    inputs: Vec<Artifact>,
}

impl Keyed {
    /// Stores the code of the whole pass under its bitcode, if that is worth a front end.
    fn add_key(&self, whole: &mut Outcome, launcher: &dyn Launcher) -> Result<()> {
        let size = whole.read(self.pass.code.kind).map_or(0, |code| code.len());
        if !whole.succeeded() || size < weight::HEAVIER_THAN_FRONT_END {
            return Ok(());
        }
        let front = launcher.launch(&self.pass.front_end(), &self.inputs)?;
        self.pass.cache.store.add_time(Counter::LOST, front.cost);
        let content = launcher.keep(self.pass.mask.apply(&front.read(FileType::Bitcode)?)?)?;
        let memo = self.memo(&[Artifact { kind: self.pass.mask.kind, content }], &front)?;
        self.store(memo, &front, whole, launcher)?;
        whole.front_end_cost = Some(front.cost);
        Ok(())
    }

    /// Gives the front end's outcome the code that is stored under its bitcode, or runs the pass.
    fn add_code(
        &self,
        masked: &[Artifact],
        outcome: &mut Outcome,
        launcher: &dyn Launcher,
    ) -> Result<()> {
        let Pass { cache, command, code, .. } = &self.pass;
        outcome.front_end_cost = Some(outcome.cost);
        let mut memo = self.memo(masked, outcome)?;
        if let Ok(entry) = memo.find(&|_| Ok(())) {
            let (stored, _) = entry.restore(launcher)?;
            self.pass.deliver(&stored, outcome, launcher)?;
            outcome.cost += stored.cost;
            cache.store.count(SKIPPED);
            cache.store.add_time(Counter::SAVED, stored.cost);
            launcher.explain(SAME_BITCODE);
            return Ok(());
        }
        cache.store.add_time(Counter::LOST, outcome.cost);
        let whole = launcher.launch(command, &self.inputs)?;
        if !whole.succeeded() {
            return Err(Cause::Failure.because("a later stage failed").into());
        }
        self.store(memo, outcome, &whole, launcher)?;
        outcome.set(Artifact {
            kind: code.kind,
            content: of_type(&whole.outputs, code.kind)?.clone(),
        });
        outcome.cost = whole.cost;
        Ok(())
    }

    /// What may hide a warning of LLVM's leaves no trace in the bitcode. So the key also has the
    /// warning options, and each of the project's files that may have such a pragma.
    fn memo(&self, masked: &[Artifact], front: &Outcome) -> Result<Memo> {
        let (search, mut inputs) = (SearchPath::of(&self.pass.cc1), masked.to_vec());
        for path in front.files_read()?.iter().filter(|path| !search.is_system(path)) {
            let text = std::fs::read(path).unwrap_or_default();
            if HIDING.iter().any(|name| text.contains_str(name)) {
                inputs.push(Artifact {
                    kind: FileType::Other,
                    content: Content::Memory(text.into()),
                });
            }
        }
        let mut key = self.pass.back_end();
        if let Some(cc1) = key.cc1_mut() {
            let options = self.pass.cc1.options.iter();
            cc1.options.extend(options.filter(|option| option.is(Class::Warning)).cloned());
        }
        Ok(Memo::open(&self.pass.cache, &key.into(), &inputs)?)
    }

    /// Fails unless the two runs have read the same text, and LLVM has added no diagnostic.
    fn store(
        &self,
        memo: Memo,
        front: &Outcome,
        whole: &Outcome,
        launcher: &dyn Launcher,
    ) -> Result<()> {
        let Pass { cache, code, mask, .. } = &self.pass;
        let read = whole.files_read()?;
        // A preamble's files are the cache's own, or exist only for clang.
        let root = cache.store.safe_root().unwrap_or_else(|_| cache.store.root.clone());
        for path in read.iter().filter(|path| !path.starts_with(&root) && Stamp::of(path).is_some())
        {
            settled_stamp(path, &cache.tracker.disk)
                .map_err(|reason| Cause::Failure.because(reason.to_string()))?;
        }
        if front.files_read()? != read {
            return Err(Cause::Failure.because("its headers changed during the compile").into());
        }
        if front.stderr != whole.stderr {
            return Err(Cause::Diagnostic.because("LLVM has a diagnostic").into());
        }
        let content = launcher.keep(mask.cover(&whole.read(code.kind)?)?)?;
        let mut stored = Outcome::success(vec![Artifact { kind: code.kind, content }]);
        stored.cost = whole.cost.saturating_sub(front.cost);
        memo.store(&stored, &Provenance::default(), Ok(Manifest::default()), launcher);
        cache.store.count(GENERATED);
        launcher.explain("split at bitcode, which is only a key under these options");
        Ok(())
    }
}
