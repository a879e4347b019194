//! Asks clang how it would link device code.
//!
//! The question is about one stand-in source, so that its answer serves every link with the same
//! options.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use crate::formats::EntryId;
use crate::invocation::{Language, Stage};
use crate::options::Opt;
use crate::plan::{Halt, Planner};
use crate::toolchain::{BundleStep, DUMMY_SOURCE, TargetId, Transcript};

/// Options that would change the shape of the answer, but not lld's work.
const LEFT_OUT: &[Opt] = &[
    Opt::Verbose,
    Opt::SaveTemps,
    Opt::HostOnly,
    Opt::DeviceOnly,
    Opt::BundleOutput,
    Opt::GpuRdc,
    Opt::EmitLlvm,
];

/// The stand-in is never compiled, and any real source has had its own warnings.
const OWN_WORDS: &[&str] = &[
    "-fgpu-rdc",
    "--no-offload-new-driver",
    "-nogpuinc",
    "-nogpulib",
    "-Qunused-arguments",
    "-w",
    "-x",
    "hip",
    DUMMY_SOURCE,
];

pub struct Recipe {
    pub links: Vec<GpuLink>,
    /// Its first entry is the host's, and the others follow `links`.
    pub bundle: BundleStep,
    pub host_triple: String,
}

/// A run of lld, without `-o OUTPUT INPUT`.
pub struct GpuLink {
    pub gpu: TargetId,
    pub lld: PathBuf,
    pub before: Vec<OsString>,
    pub after: Vec<OsString>,
}

impl Recipe {
    /// Whether clang links every member of an archive.
    pub fn takes_all(&self) -> bool {
        self.links.iter().all(|link| link.after.iter().any(|word| word == "--no-whole-archive"))
    }
}

impl Planner<'_> {
    pub(super) fn recipe(&self, gpus: &[TargetId]) -> Result<Recipe, Halt> {
        let (invocation, toolchain) = (self.invocation, self.toolchain);
        let options = invocation.options_for(Language::Hip);
        // Objects link without ROCm's headers and libraries.
        let mut words = toolchain.rocm_flags(invocation, Language::Hip, gpus).unwrap_or_default();
        for arg in options.iter().filter(|arg| !LEFT_OUT.contains(&arg.id())) {
            words.extend(invocation.words(arg, Stage::Compile(Language::Hip), &options));
        }
        words.extend(gpus.iter().map(|gpu| format!("--offload-arch={gpu}").into()));
        words.extend(OWN_WORDS.iter().map(OsString::from));
        let transcript = toolchain.ask(invocation, words)?.map_err(Halt::Rejected)?;
        let unknown = || Halt::Unplannable("clang's device link has an unknown shape".into());
        let mut recipe = self.read_recipe(&transcript).ok_or_else(unknown)?;
        for link in &mut recipe.links {
            if !(link.lld.is_absolute() && link.lld.is_file()) {
                link.lld = toolchain.clang.lld(&invocation.environment)?;
            }
        }
        Ok(recipe)
    }

    fn read_recipe(&self, transcript: &Transcript) -> Option<Recipe> {
        let commands = || transcript.commands.iter().map(Vec::as_slice);
        let mut bundles = commands().filter_map(|it| self.toolchain.bundle_step(it.get(1..)?));
        let bundle = bundles.find(|step| step.alignment.is_some())?;
        let maker = |path: &OsStr| commands().find(|it| value(it, "-o") == Some(path));
        let mut links = Vec::new();
        for (id, code_object) in bundle.ids.iter().zip(&bundle.inputs).skip(1) {
            let [lld, args @ ..] = maker(code_object)? else { return None };
            let at = args.iter().rposition(|word| word == "-o")?;
            let (before, [_, _, input, after @ ..]) = args.split_at(at) else { return None };
            if value(before, "-flavor")? != "gnu" || maker(input)?.get(1)? != "-cc1" {
                return None;
            }
            links.push(GpuLink {
                gpu: EntryId(id).target()?.parse().ok()?,
                lld: lld.into(),
                before: before.into(),
                after: after.into(),
            });
        }
        let host_triple = commands().find_map(|it| value(it, "-aux-triple").filter(is_host))?;
        Some(Recipe { links, host_triple: host_triple.to_str()?.into(), bundle })
    }
}

fn is_host(triple: &&OsStr) -> bool {
    !triple.as_encoded_bytes().starts_with(b"amdgcn")
}

fn value<'a>(words: &'a [OsString], option: &str) -> Option<&'a OsStr> {
    words.windows(2).rfind(|pair| pair[0] == option).map(|pair| &*pair[1])
}
