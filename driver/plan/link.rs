//! The host link. It goes through clang, which knows the C runtime, with plain host inputs only.

mod folders;
pub(super) mod inputs;
mod line;
mod script;
pub(super) mod survey;

use std::collections::HashMap;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::Result;

use super::{Action, Command, FileId, Halt, Kind, Planner, Word};
use crate::invocation::{Input, Language, Stage, word};
use crate::options::{Opt, Side};
use inputs::LinkInputs;
use line::has_word;
use survey::{Need, Survey};

/// What a link makes if there is no `-o`.
pub(super) const DEFAULT_PROGRAM: &str = "a.out";

/// What a C or C++ source must define in order to include the HIP runtime's headers.
const HIP_MACROS: &[&str] = &["__HIP_PLATFORM_AMD__", "__HIP_PLATFORM_HCC__"];

/// The link in hand.
pub(super) struct Link {
    pub inputs: LinkInputs,
    pub survey: Survey,
    /// What the linker gets in place of the argument at each position.
    pub objects: HashMap<usize, FileId>,
    /// The object that holds the fat binary, after a device link.
    pub stub: Option<FileId>,
    /// Whether the result is to be linked again.
    pub is_partial: bool,
}

impl Planner<'_> {
    pub(super) fn plan_link(&mut self, objects: &[(&Input, FileId)]) -> Result<(), Halt> {
        let (invocation, args) = (self.invocation, &self.invocation.args);
        self.check_rdc_is_plannable()?;
        let mut link = self.find_link(objects)?;
        // Such a command is a question to the linker, as `-Wl,--version` is.
        if invocation.inputs.is_empty() && link.inputs.files.is_empty() {
            return Err(Halt::Unplannable("there is no input".into()));
        }
        if args.has(Opt::OffloadArch) && self.has_openmp() && link.survey.has_new_driver_code {
            return Err(Halt::Unplannable("fatcc does not plan OpenMP's device link".into()));
        }
        let after = (0..self.plan.jobs.len()).collect();
        self.plan.units.push(self.program().display().to_string());
        if invocation.links_device_code_alone() {
            self.plan_device_only_link(&mut link)?;
        } else if args.has(Opt::EmitStaticLib) {
            self.plan_device_link(&mut link)?;
            self.plan_static_library(&link)?;
        } else {
            self.plan_device_link(&mut link)?;
            self.plan_host_link(&link)?;
        }
        if let Some(last) = self.plan.jobs.last_mut() {
            last.after = after;
        }
        Ok(())
    }

    /// Finds the link's files and takes a first look at them. `objects` are those of the sources.
    pub(super) fn find_link(&self, objects: &[(&Input, FileId)]) -> Result<Link> {
        let (invocation, args) = (self.invocation, &self.invocation.args);
        let inputs = LinkInputs::find(invocation, self.toolchain)?;
        let is_device_only = invocation.links_device_code_alone();
        Ok(Link {
            survey: Survey::of(&inputs, args.has(Opt::GpuRdc) || is_device_only),
            is_partial: (args.has(Opt::EmitStaticLib) || inputs.is_relocatable) && !is_device_only,
            inputs,
            objects: objects.iter().map(|(input, object)| (input.position, *object)).collect(),
            stub: None,
        })
    }

    /// The file that the link makes.
    pub(super) fn program(&self) -> &Path {
        self.invocation.output().unwrap_or(DEFAULT_PROGRAM.as_ref())
    }

    fn has_openmp(&self) -> bool {
        let mut words = self.invocation.args.iter().flat_map(|arg| arg.typed.first());
        words.any(|word| word.as_bytes().starts_with(b"-fopenmp"))
    }

    fn plan_host_link(&mut self, link: &Link) -> Result<()> {
        let (invocation, args) = (self.invocation, &self.invocation.args);
        let (mut words, mut objects) = (Vec::new(), Vec::new());
        let mut add_object = |object| {
            objects.push(object);
            Word::Input(objects.len() - 1)
        };
        // It comes first, so that no archive's own fat binary is taken in its place.
        words.extend(link.stub.map(&mut add_object));
        let mut inputs = invocation.inputs.iter().peekable();
        for (position, arg) in args.iter().enumerate() {
            let input = inputs.next_if(|input| input.position == position);
            match (link.objects.get(&position), input) {
                (Some(object), _) => words.push(add_object(*object)),
                (_, Some(input)) => words.push(input.path.clone().into()),
                _ if arg.spec.side == Side::Device => {}
                _ => words
                    .extend(invocation.words(arg, Stage::Link, args).into_iter().map(Word::Text)),
            }
        }
        // A plain link would drop such code without a word.
        if link.survey.has_new_driver_code && !link.is_partial {
            words.push("--offload-link".into());
        }
        words.extend(self.needed_runtime_words(link)?.into_iter().map(Word::Text));
        // The compiles or the device link may have used what the host's link does not.
        if !objects.is_empty() || args.has(Opt::HipLink) {
            words.push("-Qunused-arguments".into());
        }
        words.extend(["-o".into(), self.program().into()]);

        let mut command = Command::new(Kind::Link, self.toolchain.clang.path.clone(), words);
        // A linker records its output's name, in a map or a depfile, so it cannot write elsewhere.
        command.in_place = Some(self.program().to_owned());
        self.add_job(Action::Run(command), objects, Vec::new());
        Ok(())
    }

    /// A runtime that may go unused is linked as needed, so that the program depends on no more
    /// than it would without fatcc.
    fn needed_runtime_words(&self, link: &Link) -> Result<Vec<OsString>> {
        let (invocation, args) = (self.invocation, &self.invocation.args);
        let is_hip = invocation.has(Language::Hip) || args.has(Opt::HipLink);
        let hip = if is_hip {
            Need::Yes
        } else if link.inputs.names("amdhip64") {
            Need::No
        } else if self.source_may_call_hip() {
            link.survey.hip.max(Need::Perhaps)
        } else {
            link.survey.hip
        };
        let is_cxx = invocation.program.is_cxx(args) || invocation.has(Language::Cxx);
        let names_cxx = link.inputs.names("stdc++") || link.inputs.names("c++");
        let cxx = if is_hip || is_cxx {
            Need::Yes
        } else if names_cxx || args.has(Opt::NoDefaultLibraries) {
            Need::No
        } else {
            link.survey.cxx
        };
        let mut words = self.runtime_words(hip != Need::No, false)?;
        if hip == Need::Perhaps && !words.is_empty() {
            words.insert(0, "-Wl,--push-state,--as-needed".into());
            words.push("-Wl,--pop-state".into());
        }
        words.extend((cxx == Need::Perhaps).then(|| "-Wl,--as-needed".into()));
        words.extend(self.runtime_words(false, cxx != Need::No)?);
        Ok(words)
    }

    /// A source's object does not exist yet, so its options must tell.
    fn source_may_call_hip(&self) -> bool {
        let mut macros = self.invocation.args.all(Opt::Define).map(|arg| arg.value().as_bytes());
        macros.any(|name| HIP_MACROS.iter().any(|known| name.starts_with(known.as_bytes())))
            && self.invocation.sources().next().is_some()
            && !has_word(self.invocation, "-static")
            && self.is_native()
            && self.toolchain.rocm.as_ref().is_ok_and(|rocm| rocm.runtime().is_ok())
    }

    /// Whether the program is for this machine's processor, as the runtime in ROCm's folder is.
    fn is_native(&self) -> bool {
        let own = std::env::consts::ARCH.as_bytes();
        self.invocation.args.value(Opt::Target).is_none_or(|it| it.as_bytes().starts_with(own))
    }

    /// The words that link the HIP and C++ runtimes.
    pub(super) fn runtime_words(&self, hip: bool, cxx: bool) -> Result<Vec<OsString>> {
        let args = &self.invocation.args;
        let mut words = Vec::new();
        if hip && !args.has(Opt::NoHipRuntime) && !args.has(Opt::NoDefaultLibraries) {
            // Where this ROCm has no runtime for the target, one of the user's -L folders may.
            let rocm = self.toolchain.rocm.as_ref().ok();
            let rocm = rocm.filter(|rocm| !rocm.is_system() && self.is_native());
            if let Some(folder) = rocm.and_then(|rocm| rocm.runtime().ok()) {
                words.extend([word([&"-L", &folder]), "-rpath".into(), folder.into()]);
            }
            words.push("-lamdhip64".into());
        }
        if cxx {
            words.push("--driver-mode=g++".into());
        }
        Ok(words)
    }
}
