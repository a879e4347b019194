//! Tells which job can go on, and hands over the units in the order of the command line.
//!
//! A job that ends wakes only those that wait for it, so the work is linear in the graph's size.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::io::{self, Read};
use std::sync::Arc;

use anyhow::{Context, Result};

use super::log::Log;
use super::report::Reporter;
use super::setup::Setup;
use super::task::{End, Replaced, Role, Stage, Step, Task};
use crate::graph::{Artifact, Content, File, FileId, Job, JobId, Place, UnitId};
use crate::tools::Command;

/// A job of the baseline, whose index is its id, or one that a speed-up has added.
struct Node {
    job: Arc<Job>,
    origin: JobId,
    role: Role,
    /// `None` while a thread has it, and once it has ended.
    stage: Option<Stage>,
    /// How many jobs it still waits for.
    awaited: usize,
    waiters: Vec<usize>,
    children: Vec<usize>,
    /// Set when it ends.
    has_succeeded: Option<bool>,
    /// These two go to the job that added it, or to the report.
    end: Option<End>,
    log: Option<Log>,
}

pub struct Scheduler<'a, 'r> {
    setup: &'a Setup<'a>,
    reporter: &'a mut Reporter<'r>,
    nodes: Vec<Node>,
    /// In clang's order.
    ready: BinaryHeap<Reverse<(JobId, usize)>>,
    makers: HashMap<FileId, usize>,
    contents: HashMap<FileId, Content>,
    pub under_way: usize,
    /// For each unit, how many of its baseline jobs have yet to end.
    unfinished: Vec<usize>,
    /// The first unit that is not yet reported.
    reported: usize,
    stdin: Option<Content>,
}

impl<'a, 'r> Scheduler<'a, 'r> {
    pub fn new(setup: &'a Setup<'a>, reporter: &'a mut Reporter<'r>) -> Self {
        let (nodes, ready, makers, contents, under_way, reported, stdin) = Default::default();
        let unfinished = vec![0; setup.graph.units.len()];
        let mut scheduler = Self {
            setup,
            reporter,
            nodes,
            ready,
            makers,
            contents,
            under_way,
            unfinished,
            reported,
            stdin,
        };
        for (index, job) in setup.graph.jobs.iter().enumerate() {
            scheduler.add(job.clone(), JobId(index), Role::Own);
            scheduler.unfinished[job.unit.0] += 1;
        }
        for (index, job) in setup.graph.jobs.iter().enumerate() {
            let early = setup.speedups.iter().find_map(|speedup| {
                Some(Step::rewrite(speedup.name(), speedup.rewrite_early(job)?, None))
            });
            scheduler.apply(index, early.unwrap_or(Step::Wait(Vec::new(), Stage::Start.into())));
        }
        scheduler
    }

    /// The first job that can go on, which counts as under way from now on.
    pub fn next_task(&mut self) -> Option<Task> {
        loop {
            let Reverse((origin, index)) = self.ready.pop()?;
            let (job, stage) =
                (Arc::clone(&self.nodes[index].job), self.nodes[index].stage.take()?);
            let has_failed = |other: usize| self.nodes[other].has_succeeded == Some(false);
            let is_cancelled = self.setup.is_cancelled(job.unit, origin);
            let is_skipped = match stage {
                Stage::Start | Stage::Replaced(_) => {
                    is_cancelled || self.prerequisites(&job).any(has_failed)
                }
                Stage::Held(..) => is_cancelled,
                Stage::Preparing(..) | Stage::Begun(..) | Stage::Rewritten(..) => false,
            };
            if is_skipped {
                self.end(index, End::Skipped(None));
                continue;
            }
            let inputs = job.inputs.iter().map(|file| self.artifact(file)).collect();
            let children = std::mem::take(&mut self.nodes[index].children).into_iter();
            let children = children.filter_map(|child| self.take_end(child)).collect();
            let log = self.nodes[index].log.take().unwrap_or_else(|| Log::new(&job));
            let role = self.nodes[index].role.clone();
            self.under_way += 1;
            return Some(Task { node: index, job, origin, role, stage, inputs, children, log });
        }
    }

    pub fn take_back(&mut self, node: usize, step: Step, log: Log) {
        self.under_way -= 1;
        self.nodes[node].log = Some(log);
        self.apply(node, step);
    }

    fn apply(&mut self, index: usize, step: Step) {
        match step {
            Step::Wait(jobs, stage) => {
                let origin = self.nodes[index].origin;
                let mut children = Vec::new();
                for (job, role) in jobs {
                    let shared = job.outputs.first().and_then(|file| self.makers.get(&file.id));
                    children.push(shared.copied().unwrap_or_else(|| {
                        let child = self.add(job, origin, role);
                        self.wait(child, Stage::Start, Vec::new());
                        child
                    }));
                }
                self.wait(index, *stage, children);
            }
            Step::End(end, replaced) => {
                for Replaced { job: JobId(later), outcome, log } in replaced {
                    self.nodes[later].stage = Some(Stage::Replaced(outcome));
                    self.nodes[later].log = Some(log);
                }
                self.end(index, end);
            }
        }
    }

    fn add(&mut self, job: Job, origin: JobId, role: Role) -> usize {
        let index = self.nodes.len();
        self.makers.extend(job.outputs.iter().map(|file| (file.id, index)));
        let (stage, awaited, waiters, children, has_succeeded, end, log) = Default::default();
        let job = Arc::new(job);
        self.nodes.push(Node {
            job,
            origin,
            role,
            stage,
            awaited,
            waiters,
            children,
            has_succeeded,
            end,
            log,
        });
        index
    }

    /// Has a job wait for its `children`, or else for what its stage needs.
    fn wait(&mut self, index: usize, stage: Stage, children: Vec<usize>) {
        let job = &self.nodes[index].job;
        let follows = job.follows.iter().map(|id| id.0);
        let mut awaited = match stage {
            Stage::Start if job.command().is_some_and(Command::writes_in_place) => {
                self.prerequisites(job).chain(follows).collect()
            }
            Stage::Start => self.prerequisites(job).collect(),
            Stage::Held(..) => follows.collect(),
            _ => children.clone(),
        };
        awaited.retain(|&other| self.nodes[other].has_succeeded.is_none());
        for &other in &awaited {
            self.nodes[other].waiters.push(index);
        }
        let node = &mut self.nodes[index];
        (node.stage, node.children, node.awaited) = (Some(stage), children, awaited.len());
        if awaited.is_empty() {
            self.ready.push(Reverse((node.origin, index)));
        }
    }

    fn end(&mut self, index: usize, end: End) {
        let Node { job, origin, .. } = &self.nodes[index];
        let (unit, is_baseline) = (job.unit, origin.0 == index);
        let has_succeeded = matches!(&end, End::Ran(outcome, _) if outcome.succeeded());
        if let (End::Ran(outcome, _), true) = (&end, has_succeeded) {
            let made = job.outputs.iter().zip(&outcome.outputs);
            self.contents.extend(made.map(|(file, output)| (file.id, output.content.clone())));
        } else if is_baseline && !matches!(end, End::Skipped(_)) {
            self.setup.record_failure(unit, *origin);
        }
        (self.nodes[index].has_succeeded, self.nodes[index].end) = (Some(has_succeeded), Some(end));
        for waiter in std::mem::take(&mut self.nodes[index].waiters) {
            let node = &mut self.nodes[waiter];
            node.awaited -= 1;
            if node.awaited == 0 {
                self.ready.push(Reverse((node.origin, waiter)));
            }
        }
        if is_baseline {
            self.unfinished[unit.0] -= 1;
            self.report_finished_units();
        }
    }

    fn report_finished_units(&mut self) {
        while self.unfinished.get(self.reported) == Some(&0) {
            let unit = UnitId(self.reported);
            let mut jobs = Vec::new();
            for (id, job) in self.setup.graph.jobs_of(unit) {
                let node = &mut self.nodes[id.0];
                // What a cancelled job has said depends on how far it got.
                let end = node.end.take().filter(|_| !self.setup.is_cancelled(unit, id));
                jobs.push((job, end, node.log.take()));
            }
            self.reporter.report(self.setup.graph.unit(unit), jobs);
            self.reported += 1;
        }
    }

    /// `None` for a shared job that another has taken.
    fn take_end(&mut self, index: usize) -> Option<(End, Log)> {
        let node = &mut self.nodes[index];
        Some((node.end.take()?, node.log.take().unwrap_or_default()))
    }

    fn prerequisites(&self, job: &Job) -> impl Iterator<Item = usize> {
        let makers = job.inputs.iter().filter_map(|file| self.makers.get(&file.id).copied());
        makers.chain(job.after.iter().map(|id| id.0))
    }

    fn artifact(&mut self, file: &File) -> Result<Artifact> {
        let content = match (&file.place, &self.stdin) {
            (Place::Existing(path), _) => Content::Disk(path.clone()),
            (Place::Constant(_, bytes), _) => Content::Memory(Arc::clone(bytes)),
            (Place::Stdin, Some(read)) => read.clone(),
            (Place::Stdin, None) => {
                let mut bytes = Vec::new();
                io::stdin().read_to_end(&mut bytes).context("cannot read standard input")?;
                self.stdin.insert(self.setup.scratch.keep(bytes)?).clone()
            }
            // The job of an early rewrite is judged even if the maker has failed.
            _ => self.contents.get(&file.id).cloned().unwrap_or(Content::Unwritten),
        };
        Ok(Artifact { kind: file.kind, content })
    }
}
