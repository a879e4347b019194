//! Plans, as a job of fatcc's own, what clang would ask of its bundler.

use super::files::SourceFiles;
use crate::formats::EntryId;
use crate::graph::{File, Job};
use crate::plan::bundler::{Bundle, BundleFormat, compression};
use crate::plan::rdc::RdcAction;
use crate::plan::{Halt, Planner, unit_id};
use crate::toolchain::BundleStep;
use crate::tools::FileType;

/// The bundler's types of text files, each with how its comments start.
const TEXT_TYPES: &[(&str, &str)] = &[
    ("cui", "//"),
    ("hipi", "//"),
    ("ii", "//"),
    ("i", "//"),
    ("ll", ";"),
    ("s", "#"),
    ("d", "#"),
];

pub fn plan(planner: &mut Planner, files: &mut SourceFiles, step: BundleStep) -> Result<(), Halt> {
    let invocation = planner.invocation;
    let text_type = TEXT_TYPES.iter().find(|(name, _)| *name == step.file_type);
    let format = match (text_type, &*step.file_type, step.alignment) {
        (Some((_, comment)), ..) => BundleFormat::Text { comment },
        (_, "o", Some(alignment)) => {
            BundleFormat::Binary { alignment, compression: compression(invocation, step.compress)? }
        }
        (_, "o", None) => BundleFormat::Sections,
        (_, "bc", _) => BundleFormat::Binary { alignment: 1, compression: None },
        (_, kind, _) => {
            return Err(Halt::Unplannable(format!("clang bundles files of type {kind}")));
        }
    };
    let is_rdc = matches!(format, BundleFormat::Sections);
    let mapped = if is_rdc { unit_id::mapped(invocation, &files.compile.input.path) } else { None };
    let mut inputs = Vec::new();
    for (path, id) in step.inputs.iter().zip(&step.ids) {
        let mut file = match files.written.get(path) {
            Some((file, _)) => file.clone(),
            None if path == "/dev/null" => File::empty(),
            None => {
                return Err(Halt::Unplannable("clang bundles a file that no step writes".into()));
            }
        };
        // Clang leaves the source's path in bitcode even under `-ffile-prefix-map`.
        if let Some(name) = mapped.clone().filter(|_| id.starts_with("hip")) {
            let renamed = File::temporary(FileType::Bitcode, "renamed.bc");
            planner.add(Job::builtin(RdcAction::Rename(name), vec![file], vec![renamed.clone()]));
            file = renamed;
        }
        inputs.push(file);
    }
    if planner.rdc_gpus.is_empty() && (is_rdc || invocation.links_device_code_alone()) {
        planner.rdc_gpus =
            step.ids.iter().filter_map(|id| EntryId(id).target()?.parse().ok()).collect();
    }
    let bundle = files.add(FileType::Bundle, step.output, None);
    planner.add(Job::builtin(Bundle { format, ids: step.ids }, inputs, vec![bundle]));
    Ok(())
}
