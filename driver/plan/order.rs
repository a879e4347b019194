//! The order in which a plan's outputs are written and put in place.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use crate::graph::{File, FileId, Graph, JobId, Op, Place};
use crate::tools::FileType;

pub fn order_outputs(graph: &mut Graph) {
    let inputs = graph.jobs.iter().flat_map(|job| &job.inputs);
    let consumed = inputs.map(|file| file.id).collect();
    put_depfiles_first(graph, &consumed);
    hold_later_passes(graph, &consumed);
    order_rival_writers(graph);
}

/// Make takes a new object for current, so it must not appear while its depfile is the old one.
fn put_depfiles_first(graph: &mut Graph, consumed: &HashSet<FileId>) {
    let (mut depfile_of_unit, mut unit_of_file) = (HashMap::new(), HashMap::new());
    for index in 0..graph.jobs.len() {
        let (earlier, [job, ..]) = graph.jobs.split_at_mut(index) else { break };
        let sources = job.inputs.iter().filter_map(|file| unit_of_file.get(&file.id));
        let units: HashSet<_> = sources.chain([&job.unit]).collect();
        job.after.extend(units.into_iter().filter_map(|unit| depfile_of_unit.get(unit)));
        unit_of_file.extend(job.outputs.iter().map(|file| (file.id, job.unit)));
        if job.output(FileType::Depfile).is_none() {
            continue;
        }
        depfile_of_unit.insert(job.unit, JobId(index));
        // The depfile's job takes over putting in place the unit's outputs that no job reads.
        let first = earlier.partition_point(|other| other.unit < job.unit);
        for file in earlier[first..].iter_mut().flat_map(|other| &mut other.outputs) {
            if let Some(path) = file.published_path().filter(|_| !consumed.contains(&file.id)) {
                job.outputs.push(File::output(file.kind, path));
                file.place = Place::Held(path.into());
                job.inputs.push(file.clone());
            }
        }
    }
}

/// A pass's files appear only once the earlier passes have ended, since one that fails cancels it.
fn hold_later_passes(graph: &mut Graph, consumed: &HashSet<FileId>) {
    // The unit's jobs so far that no later one waits for.
    let mut open: Vec<JobId> = Vec::new();
    for index in 0..graph.jobs.len() {
        let (earlier, [job, ..]) = graph.jobs.split_at_mut(index) else { break };
        let is_input = |file: &File| job.inputs.iter().any(|input| input.id == file.id);
        open.retain(|id| {
            let other = &earlier[id.0];
            other.unit == job.unit && !job.after.contains(id) && !other.outputs.iter().any(is_input)
        });
        let is_final =
            |file: &File| file.published_path().is_some() && !consumed.contains(&file.id);
        let has_side_outputs =
            job.command().is_some_and(|command| command.side_outputs().count() > 0);
        if has_side_outputs || job.outputs.iter().any(is_final) {
            job.follows.append(&mut open);
        }
        open.push(JobId(index));
    }
}

/// Jobs that write one path take turns in clang's order, so that the last one wins. The objects of
/// `a/x.c` and `b/x.c` share a path, and so may the side outputs of a source's passes.
fn order_rival_writers(graph: &mut Graph) {
    let mut writers: HashMap<&Path, _> = HashMap::new();
    for (id, job) in (0..).map(JobId).zip(&mut graph.jobs) {
        let command = if let Op::Run(command) = &job.op { Some(command) } else { None };
        let side_outputs = command.into_iter().flat_map(|command| command.side_outputs());
        for path in job.outputs.iter().filter_map(File::published_path).chain(side_outputs) {
            job.follows.extend(writers.insert(path, id).filter(|&earlier| earlier != id));
        }
    }
}
