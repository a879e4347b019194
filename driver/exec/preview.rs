//! The commands that `-###` shows: the graph as the speed-ups would rewrite it.
//!
//! The rewrites that depend on the cache show only under `FATCC_EXPLAIN`, and as on a miss.

use std::collections::HashSet;
use std::ffi::OsString;

use super::setup::Setup;
use crate::cache::{History, Memo};
use crate::graph::{File, FileId, Job, JobId, Op, argv_of, name_of};
use crate::speedup::{Offer, Rewrite, Site};

struct Preview<'a> {
    setup: &'a Setup<'a>,
    lines: Vec<Vec<OsString>>,
    replaced: HashSet<JobId>,
    /// The outputs of the preparing jobs so far, which passes share.
    prepared: HashSet<FileId>,
}

pub fn preview(setup: &Setup) -> Vec<Vec<OsString>> {
    let (lines, replaced, prepared) = Default::default();
    let mut preview = Preview { setup, lines, replaced, prepared };
    for (index, job) in setup.graph.jobs.iter().enumerate() {
        let early = setup
            .speedups
            .iter()
            .find_map(|speedup| Some((speedup.name(), speedup.rewrite_early(job)?)));
        match early {
            _ if preview.replaced.contains(&JobId(index)) => {}
            Some((name, rewrite)) => preview.add_rewrite(job, name, rewrite, None),
            None => preview.add(job, None),
        }
    }
    preview.lines
}

impl Preview<'_> {
    /// `turn` has a substitute's history, and the first speed-up that it is offered to.
    fn add(&mut self, job: &Job, turn: Option<(&History, usize)>) {
        let Setup { graph, settings, speedups, .. } = self.setup;
        let cache = self.setup.open_cache().filter(|_| settings.explain);
        let memo = match (cache, &job.op) {
            (Some(cache), Op::Run(command)) if turn.is_none() => {
                Memo::open(cache, command, &[]).ok()
            }
            _ => None,
        };
        let turn = turn.or(memo.as_ref().map(|memo| (memo.history(), 0)));
        if let (Some(cache), Some((history, first))) = (cache, turn) {
            let site = Site {
                job,
                inputs: &[],
                graph,
                history,
                cache,
                settings,
                cores: 1,
                is_preview: true,
            };
            for (index, speedup) in speedups.iter().enumerate().skip(first) {
                match speedup.rewrite(&site) {
                    _ if history.veto.is_some() || history.against(speedup.name()).is_some() => {}
                    Ok(Offer::Rewrite(rewrite)) => {
                        return self.add_rewrite(
                            job,
                            speedup.name(),
                            *rewrite,
                            Some((history, index + 1)),
                        );
                    }
                    Ok(Offer::Prepare(mut jobs, _)) => {
                        jobs.retain(|job| {
                            job.outputs.iter().all(|file| self.prepared.insert(file.id))
                        });
                        self.lines.extend(jobs.iter().map(argv_of));
                    }
                    Ok(Offer::Begin(jobs, _)) => {
                        self.lines.extend(jobs.iter().map(argv_of));
                        return self
                            .add_own_step(&format!("rest of {}", speedup.name()), &job.outputs);
                    }
                    _ => {}
                }
            }
        }
        self.lines.push(argv_of(job));
    }

    fn add_rewrite(
        &mut self,
        job: &Job,
        speedup: &str,
        rewrite: Rewrite,
        turn: Option<(&History, usize)>,
    ) {
        self.add(&rewrite.substitute, turn);
        let mut outputs = job.outputs.clone();
        for follower in rewrite.followers {
            self.lines.push(argv_of(&follower.job));
            self.replaced.extend(follower.replaces);
            outputs.extend(
                follower.replaces.iter().flat_map(|id| self.setup.graph.jobs[id.0].outputs.clone()),
            );
        }
        self.add_own_step(&format!("guard of {speedup}"), &outputs);
    }

    fn add_own_step(&mut self, what: &str, outputs: &[File]) {
        let mut line = vec!["fatcc".into(), format!("({what})").into()];
        line.extend(outputs.iter().flat_map(|file| ["-o".into(), name_of(file)]));
        self.lines.push(line);
    }
}
