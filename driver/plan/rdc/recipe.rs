//! Asks clang how it would link device code.
//!
//! The question is about one dummy source, so that its answer serves every link with the same
//! options.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use crate::formats::EntryId;
use crate::invocation::{Language, Stage};
use crate::options::Opt;
use crate::plan::{Halt, Planner, link};
use crate::toolchain::{BundleStep, DUMMY_SOURCE, Probed, TargetId, Toolchain, Transcript};
use crate::tools::{Cc1, is_amd_gpu};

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

/// The dummy source needs no headers or libraries, and any real source has had its own warnings.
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

    pub fn find(planner: &Planner, gpus: &[TargetId]) -> Result<Self, Halt> {
        let (invocation, toolchain) = (planner.invocation, planner.toolchain);
        let options = invocation.options_for(Language::Hip);
        // Objects link without ROCm's headers and libraries.
        let mut argv = toolchain.rocm_flags(invocation, Language::Hip, gpus).unwrap_or_default();
        for arg in options.iter().filter(|arg| !LEFT_OUT.contains(&arg.id())) {
            argv.extend(invocation.argv(arg, Stage::Compile(Language::Hip), &options));
        }
        argv.extend(gpus.iter().map(|gpu| format!("--offload-arch={gpu}").into()));
        if invocation.derives_names() {
            argv.extend(["-o".into(), link::program(invocation).into()]);
        }
        argv.extend(OWN_WORDS.iter().map(OsString::from));
        let transcript = match toolchain.ask(invocation, argv)? {
            Probed::Accepted(transcript) => transcript,
            Probed::Rejected(messages) => return Err(Halt::Rejected(messages)),
        };
        let unknown = || Halt::Unplannable("clang's device link has an unknown shape".into());
        let mut recipe = Self::read(toolchain, &transcript).ok_or_else(unknown)?;
        for link in &mut recipe.links {
            if !(link.lld.is_absolute() && link.lld.is_file()) {
                link.lld = toolchain.clang.lld(&invocation.environment)?;
            }
        }
        Ok(recipe)
    }

    fn read(toolchain: &Toolchain, transcript: &Transcript) -> Option<Self> {
        let commands = || transcript.commands.iter().map(Vec::as_slice);
        let mut bundles =
            commands().filter_map(|line| BundleStep::parse(line.get(1..)?, &toolchain.clang));
        let bundle = bundles.find(|step| step.alignment.is_some())?;
        let maker = |path: &OsStr| {
            commands().find(|line| line.windows(2).any(|pair| pair == ["-o".as_ref(), path]))
        };
        let mut links = Vec::new();
        for (id, code_object) in bundle.ids.iter().zip(&bundle.inputs).skip(1) {
            let [lld, args @ ..] = maker(code_object)? else { return None };
            let at = args.iter().rposition(|word| word == "-o")?;
            let (before, [_, _, input, after @ ..]) = args.split_at(at) else { return None };
            if before.get(..2)? != ["-flavor", "gnu"] || maker(input)?.get(1)? != "-cc1" {
                return None;
            }
            let gpu = EntryId(id).target()?.parse().ok()?;
            links.push(GpuLink {
                gpu,
                lld: lld.into(),
                before: before.into(),
                after: after.into(),
            });
        }
        let mut triples =
            commands().filter_map(Cc1::parse).map(|cc1| cc1.text("-aux-triple").into_owned());
        let host_triple = triples.find(|triple| !triple.is_empty() && !is_amd_gpu(triple))?;
        Some(Self { links, host_triple, bundle })
    }
}
