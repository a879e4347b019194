//! The split where no back end can stand for the pass: under options that LLVM reads only in a
//! compile from source, such as fast math, and where LLVM has warnings or leaves traces.
//!
//! The code then comes from the whole pass, and the bitcode is only its key. A miss costs a second
//! front end, so a pass that has never run makes its key last, and only if it was heavy.

use std::path::Path;

use anyhow::Result;

use super::pass::{GENERATED, NAME, Pass, SAME_BITCODE, SKIPPED};
use super::{warnings, weight};
use crate::cache::{Memo, Provenance};
use crate::deps::{Manifest, settled_stamp};
use crate::graph::{Artifact, Content, Job, Launcher, Outcome, of_type};
use crate::reason::{Cause, Reason};
use crate::speedup::rewrite::{Done, Guard, Offer, Rewrite, Sequel, Site};
use crate::store::Key;
use crate::tools::FileType;

pub fn offer(pass: Pass, site: &Site) -> Result<Offer, Reason> {
    let is_new = site.history.object_size.is_none();
    // Another command for the same source may have stored this very code.
    let may_be_stored = is_new && is_needed(&pass, false);
    if is_new && !may_be_stored && weight::is_heavy(site, &pass.cc1) {
        return Ok(whole_pass(site.job, move |whole, launcher| add_key(&pass, whole, launcher)));
    }
    if !may_be_stored && !weight::outweighs_front_end(site.history) {
        return Err(weight::too_light());
    }
    let (front, mask) = pass.front_jobs(site.job);
    let sequel: Sequel = Box::new(|site, outcomes, launcher| {
        after_front_end(pass, site.job, outcomes, launcher).map_err(reason_of)
    });
    Ok(Offer::Begin(vec![front, mask], sequel))
}

/// Has the whole pass run, perhaps through a later speed-up, and then has its code kept.
fn whole_pass(
    job: &Job,
    keep: impl FnOnce(&mut Outcome, &dyn Launcher) -> Result<()> + Send + 'static,
) -> Offer {
    let whole = Job { outputs: job.draft_outputs(), ..job.clone() };
    let guard: Guard = Box::new(|whole, _, launcher| {
        if whole.succeeded()
            && let Err(error) = keep(whole, launcher)
        {
            launcher.explain(&format!("kept no key for LLVM's work: {error}"));
        }
        Ok(())
    });
    Offer::Rewrite(Rewrite::new(whole, Vec::new(), guard).into())
}

/// `outcomes` are the front end's, and the mask's unless that has failed.
fn after_front_end(
    pass: Pass,
    job: &Job,
    outcomes: Vec<Outcome>,
    launcher: &dyn Launcher,
) -> Result<Offer> {
    let mut outcomes = outcomes.into_iter();
    let front = outcomes.next().filter(|front| matches!(front.status.code(), Some(0 | 1)));
    let mut front = front.ok_or_else(|| Cause::Failure.because("it crashed"))?;
    if let Some(masked) = outcomes.next()
        && let Some(memo) = take_stored(&pass, &masked.outputs, &mut front, launcher)?
    {
        launcher.add_loss(front.cost);
        return Ok(whole_pass(job, move |whole, launcher| {
            whole.front_end_cost = Some(front.cost);
            store(&pass, memo, &front, whole, launcher)
        }));
    }
    Ok(Offer::Done(Done { outcome: front, level: pass.level, state: None }.into()))
}

fn reason_of(error: anyhow::Error) -> Reason {
    error.downcast().unwrap_or_else(|error| Cause::Failure.because(error.to_string()))
}

/// Notes that a back end could not stand for this pass, and so may not for its neighbours.
pub fn remember_need(pass: &Pass) {
    for path in [pass.source.as_path(), pass.source.parent().unwrap_or(&pass.source)] {
        pass.cache.store.put(need_key(pass, path), &());
    }
}

/// Whether a back end would probably run in vain. A new pass goes by its directory.
pub fn is_needed(pass: &Pass, is_new: bool) -> bool {
    let mut paths =
        [pass.source.as_path()].into_iter().chain(pass.source.parent().filter(|_| is_new));
    paths.any(|path| pass.cache.store.get::<()>(need_key(pass, path)).is_some())
}

fn need_key(pass: &Pass, path: &Path) -> Key {
    Key::of("needs the whole pass").text(path).text(&*pass.cc1.text("-target-cpu")).finish()
}

/// Makes the front end's `outcome` the whole pass's: by what is stored under its `masked` bitcode,
/// or else by a run. `back_end` is the outcome of one whose code is right, and whose warnings are the optimiser's.
pub fn complete(
    pass: &Pass,
    masked: &Outcome,
    back_end: Option<&Outcome>,
    outcome: &mut Outcome,
    launcher: &dyn Launcher,
) -> Result<(), Reason> {
    add_code(pass, &masked.outputs, back_end, outcome, launcher).map_err(reason_of)
}

/// Stores the code of the `whole` pass under its bitcode, if that is worth a front end.
fn add_key(pass: &Pass, whole: &mut Outcome, launcher: &dyn Launcher) -> Result<()> {
    let size = whole.read(pass.code.kind).map_or(0, |code| code.len());
    if !weight::may_outweigh_front_end(size, whole.cost) {
        return Ok(());
    }
    let front = launcher.launch(&pass.front_end(), &pass.inputs)?;
    launcher.add_loss(front.cost);
    let content = launcher.keep(pass.mask.apply(&front.read(FileType::Bitcode)?)?)?;
    store(
        pass,
        memo(pass, &[Artifact { kind: pass.mask.kind, content }])?,
        &front,
        whole,
        launcher,
    )?;
    whole.front_end_cost = Some(front.cost);
    Ok(())
}

/// Completes the front end's `outcome` by what is stored under its `masked` bitcode. If nothing is,
/// returns the row for the whole pass's code.
fn take_stored(
    pass: &Pass,
    masked: &[Artifact],
    outcome: &mut Outcome,
    launcher: &dyn Launcher,
) -> Result<Option<Memo>> {
    outcome.front_end_cost = Some(outcome.cost);
    let mut memo = memo(pass, masked)?;
    let Ok(entry) = memo.find(&|_| Ok(())) else { return Ok(Some(memo)) };
    let (stored, _) = entry.restore(launcher)?;
    let stderr = if stored.stderr.is_empty() { &outcome.stderr } else { &stored.stderr };
    if *stored.read(FileType::Other)? != warnings::evidence(pass, outcome, stderr)?.0 {
        launcher.explain("the bitcode is the same, but LLVM's warnings may not be");
        return Ok(Some(memo));
    }
    (outcome.stderr, outcome.cost) = (stderr.clone(), outcome.cost + stored.cost);
    pass.deliver(&stored, outcome, launcher)?;
    pass.cache.store.count(SKIPPED);
    launcher.add_saving(NAME, stored.cost);
    launcher.explain(SAME_BITCODE);
    Ok(None)
}

fn add_code(
    pass: &Pass,
    masked: &[Artifact],
    back_end: Option<&Outcome>,
    outcome: &mut Outcome,
    launcher: &dyn Launcher,
) -> Result<()> {
    let Some(memo) = take_stored(pass, masked, outcome, launcher)? else { return Ok(()) };
    let (kind, spent) = (pass.code.kind, outcome.cost);
    let whole = match back_end {
        Some(back_end) => {
            let mut whole = launcher.launch(&pass.without_code_generation(), &pass.inputs)?;
            launcher.add_loss(std::mem::replace(&mut whole.cost, spent + back_end.cost));
            pass.deliver(back_end, &mut whole, launcher)?;
            whole
        }
        None => {
            launcher.add_loss(spent);
            launcher.launch(&pass.command, &pass.inputs)?
        }
    };
    if whole.succeeded() {
        store(pass, memo, outcome, &whole, launcher)?;
        outcome.set(Artifact { kind, content: of_type(&whole.outputs, kind)?.clone() });
    }
    (outcome.status, outcome.stderr, outcome.cost) = (whole.status, whole.stderr, whole.cost);
    Ok(())
}

/// The row of the whole pass's code, which is not that of a back end's.
fn memo(pass: &Pass, masked: &[Artifact]) -> Result<Memo, Reason> {
    // For LTO, LLVM hashes the unit id into the names that it gives to unnamed globals.
    let unit_id = pass.cc1.unit_id().filter(|_| pass.cc1.has("-flto=full")).unwrap_or_default();
    let kind = Key::of("whole pass").bytes(&[pass.level]).bytes(unit_id).finish();
    let kind = Content::Memory(kind.0.into());
    let inputs = [masked, &[Artifact { kind: FileType::Other, content: kind }]].concat();
    Memo::open(&pass.cache, &pass.back_end().into(), &inputs)
}

/// Fails unless the two runs have read the same text, and said the same of it.
fn store(
    pass: &Pass,
    memo: Memo,
    front: &Outcome,
    whole: &Outcome,
    launcher: &dyn Launcher,
) -> Result<()> {
    let evidence = warnings::evidence(pass, front, &whole.stderr)?;
    let read = pass.files_read(whole)?;
    let is_settled = read.iter().all(|path| settled_stamp(path, &pass.cache.tracker.disk).is_ok());
    if !is_settled || pass.files_read(front)? != read {
        return Err(Cause::Failure.because("a file changed during the compile").into());
    }
    if !warnings::extends(&whole.stderr, &front.stderr) {
        return Err(Cause::Diagnostic.because("its two runs warn otherwise").into());
    }
    let code = launcher.keep(pass.mask.cover(&whole.read(pass.code.kind)?)?)?;
    let mut stored = Outcome::success(vec![
        Artifact { kind: pass.code.kind, content: code },
        Artifact { kind: FileType::Other, content: Content::Memory(evidence.0.into()) },
    ]);
    if whole.stderr != front.stderr {
        stored.stderr.clone_from(&whole.stderr);
    }
    stored.cost = whole.cost.saturating_sub(front.cost);
    memo.store(&stored, &Provenance::default(), Ok(Manifest::default()), launcher);
    // Its code now lies under this key, which the next edit must look for.
    pass.cache.store.put(need_key(pass, &pass.source), &());
    pass.cache.store.count(GENERATED);
    launcher.explain("split at bitcode, which is only a key");
    Ok(())
}
