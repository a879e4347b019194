//! The order in which a plan's outputs are put in place.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::{Action, File, FileId, Plan};

impl Plan {
    pub(super) fn order_outputs(&mut self) {
        self.put_depfiles_first();
        self.order_rival_outputs();
    }

    /// Make takes a new object for current, so it must not appear while its depfile is the old one.
    fn put_depfiles_first(&mut self) {
        let consumed: HashSet<_> = self.jobs.iter().flat_map(|job| job.inputs.clone()).collect();
        let mut depfile_of_unit = HashMap::new();
        let mut unit_of_file = HashMap::new();
        let mut results = Vec::new();
        for index in 0..self.jobs.len() {
            let job = &mut self.jobs[index];
            let sources = job.inputs.iter().filter_map(|file| unit_of_file.get(file));
            let units: HashSet<_> = sources.chain([&job.unit]).collect();
            job.after.extend(units.into_iter().filter_map(|unit| depfile_of_unit.get(unit)));
            unit_of_file.extend(job.outputs.iter().map(|&file| (file, job.unit)));

            results.retain(|file| unit_of_file[file] == job.unit);
            if matches!(job.action, Action::Depfile(_)) {
                depfile_of_unit.insert(job.unit, index);
                for file in std::mem::take(&mut results) {
                    self.hold_until(file, index);
                }
            } else {
                results.extend(job.outputs.iter().filter(|file| !consumed.contains(file)));
            }
        }
    }

    /// If `file` is the user's, leaves it to the job `index` to put it in place.
    fn hold_until(&mut self, file: FileId, index: usize) {
        let Some(path) = published_path(&self.files[file.0]).map(Path::to_owned) else { return };
        self.files[file.0] = File::Held(path.clone());
        self.files.push(File::Output(path));
        self.jobs[index].inputs.push(file);
        self.jobs[index].outputs.push(FileId(self.files.len() - 1));
    }

    /// Where two sources have one output, as `a/x.c` and `b/x.c` do, the later one must win.
    fn order_rival_outputs(&mut self) {
        let mut writers = HashMap::new();
        for (index, job) in self.jobs.iter_mut().enumerate() {
            for path in job.outputs.iter().filter_map(|file| published_path(&self.files[file.0])) {
                job.after.extend(writers.insert(path, index).filter(|&earlier| earlier != index));
            }
        }
    }
}

fn published_path(file: &File) -> Option<&Path> {
    match file {
        File::Output(path) if path != Path::new("-") => Some(path),
        _ => None,
    }
}
