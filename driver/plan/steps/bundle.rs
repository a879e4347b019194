//! Plans, as a job of fatcc's own, what clang would ask of its bundler.

use std::ffi::OsStr;
use std::sync::Arc;

use anyhow::anyhow;

use super::{Unit, stem};
use crate::formats::{Compression, HeaderVersion};
use crate::options::Opt;
use crate::plan::{Action, BundleFormat, File, Halt, Planner, unit_id};
use crate::toolchain::BundleStep;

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

impl Planner<'_> {
    pub(super) fn plan_bundle(&mut self, unit: &mut Unit, step: BundleStep) -> Result<(), Halt> {
        let text_type = TEXT_TYPES.iter().find(|(name, _)| *name == step.file_type);
        let format = match (text_type, &*step.file_type, step.alignment) {
            (Some((_, comment)), ..) => BundleFormat::Text { comment },
            (_, "o", Some(alignment)) => {
                BundleFormat::Binary { alignment, compression: self.compression(step.compress)? }
            }
            (_, "o", None) => BundleFormat::Sections,
            (_, "bc", _) => BundleFormat::Binary { alignment: 1, compression: None },
            (_, other, _) => {
                return Err(Halt::Unplannable(format!("clang bundles files of type {other}")));
            }
        };
        let mut inputs = Vec::new();
        for path in &step.inputs {
            inputs.push(match unit.written.get(path) {
                Some((file, _)) => *file,
                None if path == "/dev/null" => {
                    self.add_file(File::Constant("empty".into(), Arc::default()))
                }
                None => {
                    return Err(Halt::Unplannable(
                        "clang bundles a file that no step writes".into(),
                    ));
                }
            });
        }
        if let BundleFormat::Sections = format
            && let Some(name) = unit_id::mapped(self.invocation, &unit.input.path)
        {
            for (file, _) in inputs.iter_mut().zip(&step.ids).filter(|it| it.1.starts_with("hip")) {
                *file = self.plan_source_name(*file, name.clone());
            }
        }
        let bundle = self.add_written(unit, &step.output, &stem(unit.input), None);
        self.add_job(Action::Bundle { format, ids: step.ids }, inputs, vec![bundle]);
        Ok(())
    }

    /// How to compress a fat binary, by the options and by the variables that the bundler reads.
    pub(in crate::plan) fn compression(
        &self,
        clang_would: bool,
    ) -> anyhow::Result<Option<Compression>> {
        let (args, environment) = (&self.invocation.args, &self.invocation.environment);
        let by_variable =
            environment.get("OFFLOAD_BUNDLER_COMPRESS").is_some_and(|value| value == "1");
        if !(clang_would || by_variable || args.has(Opt::OffloadCompress)) {
            return Ok(None);
        }
        let level = args
            .value(Opt::OffloadCompressionLevel)
            .or(environment.get("OFFLOAD_BUNDLER_COMPRESSION_LEVEL"));
        let level = level.map(|level| {
            let number = level.to_str().and_then(|level| level.parse().ok());
            number.ok_or(anyhow!("the compression level '{}' is not a number", level.display()))
        });
        let version = match environment.get("COMPRESSED_BUNDLE_FORMAT_VERSION").map(OsStr::to_str) {
            None | Some(Some("2")) => HeaderVersion::V2,
            Some(Some("3")) => HeaderVersion::V3,
            _ => anyhow::bail!("COMPRESSED_BUNDLE_FORMAT_VERSION must be 2 or 3"),
        };
        Ok(Some(Compression { version, level: level.transpose()?, ..Compression::default() }))
    }
}
