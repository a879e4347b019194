//! The host compiles beside the GPUs, against a placeholder that the bundle then replaces.
//!
//! ```text
//! bundle -> host -> object      becomes      placeholder -> host -+-> embed -> object
//!                                            bundle --------------+
//! ```

use anyhow::Result;

use super::rewrite::{Rewrite, Speedup};
use crate::formats;
use crate::graph::{Artifact, Builtin, Content, File, Job, Launcher, Place, of_type};
use crate::reason::Cause;
use crate::tools::{Cc1Option, Class, FileType, Word};

const PLACEHOLDER: &[u8] = b"\x7ffatcc\x01placeholder\x02a41c07e95b3d62f8\xfe";

/// The hosts whose objects depend on the fat binary only in its own section.
const HOSTS: &[&str] = &["x86_64-", "aarch64-", "powerpc64le-"];

pub struct AsyncHost;

impl Speedup for AsyncHost {
    fn name(&self) -> &'static str {
        "async host"
    }

    fn rewrite_early(&self, job: &Job) -> Option<Rewrite> {
        let ((_, cc1), [bundle]) = (job.hip_compile()?, &job.inputs[..]) else { return None };
        let triple = cc1.text("-triple");
        let embeds_it = |option: &Cc1Option| {
            option.is(Class::Embeds)
                && option.argv().any(|word| word.parts().contains(&Word::input(0)))
        };
        let is_safe = cc1.options.iter().any(embeds_it)
            && triple.contains("-linux")
            && HOSTS.iter().any(|start| triple.starts_with(start))
            && cc1.options.iter().all(|option| cc1.allows(option, Class::Placeholder));
        if !is_safe {
            return None;
        }
        let placeholder =
            File::new(bundle.kind, Place::Constant("placeholder", PLACEHOLDER.into()));
        let host = Job { inputs: vec![placeholder], outputs: job.draft_outputs(), ..job.clone() };
        let hollow = host.output(FileType::Object)?;
        let embed = Job::builtin(Embed, vec![hollow.clone(), bundle.clone()], vec![hollow.draft()]);
        let embed = Job { unit: job.unit, ..embed };
        Some(Rewrite::new(host, vec![embed.into()], Box::new(|_, _, _| Ok(()))))
    }
}

/// Puts the bundle in place of the placeholder. It fails unless that gives clang's bytes.
struct Embed;

impl Builtin for Embed {
    fn verb(&self) -> &'static str {
        "embed"
    }

    fn run(&self, inputs: &[Artifact], launcher: &dyn Launcher) -> Result<Vec<Content>> {
        let (hollow, bundle) =
            (of_type(inputs, FileType::Object)?, of_type(inputs, FileType::Bundle)?);
        if matches!(hollow, Content::Unwritten) {
            return Ok(vec![Content::Unwritten]);
        }
        let embedded = formats::embed(&hollow.read()?, PLACEHOLDER, &bundle.read()?);
        match embedded.map_err(|why| Cause::Failure.because(why.to_string()))? {
            Some(object) => Ok(vec![launcher.keep(object)?]),
            // A host with no kernel or variable to register leaves the bundle out.
            None => Ok(vec![hollow.clone()]),
        }
    }
}
