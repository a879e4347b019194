//! Judges a rewrite whose jobs have ended.

use super::launcher::JobLauncher;
use super::log::Log;
use super::task::{End, Pending, Replaced};
use crate::cache::Provenance;
use crate::graph::{Job, Outcome};
use crate::reason::{Cause, Reason};
use crate::speedup::Guard;

pub enum Objection {
    /// The job must do without the speed-up.
    FallBack(Reason),
    /// The job would end in the same way without it.
    End(Box<End>),
}

/// A built-in objects by failing with a [`Reason`].
impl From<anyhow::Error> for Objection {
    fn from(error: anyhow::Error) -> Self {
        error.downcast().map_or_else(|error| Self::End(End::Error(error).into()), Self::FallBack)
    }
}

/// The outcomes of the jobs that have begun another's work. Their logs and how they came about go
/// to that one's.
pub fn gather(
    children: Vec<(End, Log)>,
    provenance: &mut Provenance,
    launcher: &JobLauncher,
) -> Result<Vec<Outcome>, Objection> {
    let (ends, logs): (Vec<_>, Vec<_>) = children.into_iter().unzip();
    logs.into_iter().for_each(|log| launcher.log().add_part(log));
    let outcomes = ends.into_iter().filter_map(|end| match end {
        End::Ran(outcome, inner) => {
            provenance.add(inner);
            Some(Ok(outcome))
        }
        End::Error(error) => Some(Err(error.into())),
        End::Skipped(_) => None,
    });
    outcomes.collect()
}

/// What the rewrite has made of `job`, and of the later jobs that it replaces. `children` are the
/// substitute and then the followers, whose logs go to the job's.
pub fn judge(
    job: &Job,
    Pending { guard, replaces, .. }: Pending,
    children: Vec<(End, Log)>,
    launcher: &JobLauncher,
) -> Result<(Outcome, Provenance, Vec<Replaced>), Objection> {
    let (ends, logs): (Vec<_>, Vec<_>) = children.into_iter().unzip();
    let is_own: Vec<_> = replaces.iter().map(Option::is_none).collect();
    let mut verdict = assemble(job, ends, &is_own, guard, launcher);
    let mut logs = logs.into_iter();
    if let Err(Objection::FallBack(_)) = verdict {
        for mut log in logs.by_ref() {
            log.row.notes.push("discarded".into());
            launcher.log().add_part(log);
        }
    }
    launcher.log().merge(logs.next().unwrap_or_default());
    let mut followers =
        verdict.as_mut().map(|made| std::mem::take(&mut made.2)).unwrap_or_default().into_iter();
    let mut replaced = Vec::new();
    for (later, log) in replaces.into_iter().zip(logs) {
        match later.zip(followers.next()) {
            Some((job, outcome)) => replaced.push(Replaced { job, outcome, log }),
            None => launcher.log().add_part(log),
        }
    }
    verdict.map(|(outcome, provenance, _)| (outcome, provenance, replaced))
}

/// The job's outcome, how it came about, and the followers' outcomes. `is_own` tells
/// of each follower whether its outputs are the job's.
fn assemble(
    job: &Job,
    ends: Vec<End>,
    is_own: &[bool],
    guard: Guard,
    launcher: &JobLauncher,
) -> Result<(Outcome, Provenance, Vec<Outcome>), Objection> {
    let fall_back = |why: &str| Err(Objection::FallBack(Cause::Failure.because(why)));
    let mut ends = ends.into_iter();
    let (mut outcome, mut provenance) = match ends.next().unwrap_or(End::Skipped(None)) {
        End::Ran(outcome, provenance) => (outcome, provenance),
        other => return Err(Objection::End(other.into())),
    };
    let mut followers = Vec::new();
    if !matches!(outcome.status.code(), Some(0 | 1)) {
        return fall_back("it crashed");
    }
    let has_succeeded = outcome.succeeded();
    for (end, &is_own) in ends.zip(is_own).filter(|_| has_succeeded) {
        let (follower, inner) = match end {
            End::Ran(follower, inner) if follower.succeeded() => (follower, inner),
            End::Ran(..) => return fall_back("a later stage failed"),
            End::Skipped(_) => return Err(Objection::End(End::Skipped(Some(outcome)).into())),
            End::Error(error) => return Err(error.into()),
        };
        if is_own {
            follower.outputs.iter().for_each(|output| outcome.set(output.clone()));
            outcome.cost += follower.cost;
            provenance.add(inner);
        }
        followers.push(follower);
    }
    outcome.outputs.retain(|output| job.output(output.kind).is_some());
    guard(&mut outcome, &followers, launcher).map_err(Objection::FallBack)?;
    Ok((outcome, provenance, followers))
}
