//! The job that does what clang would ask of its bundler.

use std::ffi::{OsStr, OsString};

use anyhow::{Context, Result, anyhow, bail};

use crate::formats::{self, Compression, Entry, HeaderVersion};
use crate::graph::{Artifact, Builtin, Content, Launcher, read_all};
use crate::invocation::Invocation;
use crate::options::Opt;

/// Bundles the inputs, one for each id.
pub struct Bundle {
    pub format: BundleFormat,
    pub ids: Vec<String>,
}

pub enum BundleFormat {
    Binary {
        alignment: u64,
        compression: Option<Compression>,
    },
    Text {
        comment: &'static str,
    },
    /// An `-fgpu-rdc` object: the host's object, with a section for each GPU.
    Sections,
}

impl Builtin for Bundle {
    fn verb(&self) -> &'static str {
        "bundle"
    }

    fn argv(&self) -> Vec<OsString> {
        vec![format!("-targets={}", self.ids.join(",")).into()]
    }

    fn run(&self, inputs: &[Artifact], launcher: &dyn Launcher) -> Result<Vec<Content>> {
        let parts = read_all(inputs)?;
        let entries: Vec<_> =
            self.ids.iter().zip(&parts).map(|(id, payload)| Entry { id, payload }).collect();
        let bytes = self.format.write(&entries)?;
        drop(parts);
        Ok(vec![launcher.keep(bytes)?])
    }
}

impl BundleFormat {
    fn write(&self, entries: &[Entry]) -> Result<Vec<u8>> {
        Ok(match self {
            Self::Binary { alignment, compression: None } => {
                formats::plain_bundle(entries, *alignment)
            }
            Self::Binary { alignment, compression: Some(compression) } => {
                formats::compress(&formats::plain_bundle(entries, *alignment), *compression)?
            }
            Self::Text { comment } => {
                let mut text = Vec::new();
                formats::write_text(&mut text, entries, comment)?;
                text
            }
            // Under -flto the host's part is bitcode, which has no sections.
            Self::Sections => match entries.iter().find(|entry| entry.is_host()) {
                Some(host) if formats::is_elf(host.payload) => {
                    formats::add_rdc_entries(host.payload, entries)
                        .context("cannot add the device code to the host's object")?
                }
                _ => formats::plain_bundle(entries, 1),
            },
        })
    }
}

/// How to compress a fat binary, by the options and by the variables that the bundler reads.
pub fn compression(invocation: &Invocation, clang_would: bool) -> Result<Option<Compression>> {
    let (args, environment) = (&invocation.args, &invocation.environment);
    let by_variable = environment.get("OFFLOAD_BUNDLER_COMPRESS").is_some_and(|value| value == "1");
    if !(clang_would || by_variable || args.has(Opt::OffloadCompress)) {
        return Ok(None);
    }
    let level = args.value(Opt::OffloadCompressionLevel);
    let level = level.or(environment.get("OFFLOAD_BUNDLER_COMPRESSION_LEVEL")).map(|level| {
        let number = level.to_str().and_then(|level| level.parse().ok());
        number.ok_or(anyhow!("the compression level '{}' is not a number", level.display()))
    });
    let version = environment.get("COMPRESSED_BUNDLE_FORMAT_VERSION");
    let version = match version.map_or(Some("2"), OsStr::to_str) {
        Some("2") => HeaderVersion::V2,
        Some("3") => HeaderVersion::V3,
        _ => bail!("COMPRESSED_BUNDLE_FORMAT_VERSION must be 2 or 3"),
    };
    Ok(Some(Compression { version, level: level.transpose()?, ..Compression::default() }))
}
