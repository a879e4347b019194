//! The host link. It goes through clang, which knows the C runtime, with plain host inputs only.

use std::ffi::OsString;
use std::path::Path;

use anyhow::Result;

use super::{Action, Command, FileId, Halt, Kind, Planner, Word};
use crate::fatbin::{self, Contents};
use crate::invocation::{Input, Language, Stage, word};
use crate::options::Opt;

/// The starts of the undefined symbols that show an object's need of each runtime.
const HIP_SYMBOLS: &[&str] = &[
    "__hip",
    "hipMalloc",
    "hipFree",
    "hipMem",
    "hipGet",
    "hipSet",
    "hipDevice",
    "hipStream",
    "hipModule",
    "hipInit",
];
const CXX_SYMBOLS: &[&str] = &["_Z", "__gxx_personality", "__cxa_guard", "__cxa_throw"];

impl Planner<'_> {
    pub(super) fn plan_link(&mut self, objects: &[(&Input, FileId)]) -> Result<(), Halt> {
        let invocation = self.invocation;
        let args = &invocation.args;
        if args.has(Opt::GpuRdc) || args.has(Opt::EmitStaticLib) {
            return Err(Halt::Unplannable("fatcc does not plan the device link".into()));
        }
        let mut words: Vec<Word> = Vec::new();
        for (position, arg) in args.iter().enumerate() {
            let input = invocation.inputs.iter().find(|input| input.position == position);
            match (input, objects.iter().position(|(input, _)| input.position == position)) {
                (_, Some(index)) => words.push(Word::Input(index)),
                (Some(input), None) => words.push(input.path.clone().into()),
                _ => words
                    .extend(invocation.words(arg, Stage::Link, args).into_iter().map(Word::Text)),
            }
        }
        let needs = |symbols| {
            let mut files =
                invocation.inputs.iter().filter(|input| input.language == Language::LinkerInput);
            files.any(|input| uses_any(&input.path, symbols))
        };
        let hip = invocation.has(Language::Hip) || args.has(Opt::HipLink) || needs(HIP_SYMBOLS);
        let cxx = hip
            || invocation.program.is_cxx(args)
            || invocation.has(Language::Cxx)
            || needs(CXX_SYMBOLS);
        words.extend(self.runtime_words(hip, cxx)?.into_iter().map(Word::Text));
        // The compiles may have used what the link does not.
        if !objects.is_empty() {
            words.push("-Qunused-arguments".into());
        }
        let program = invocation.output().unwrap_or("a.out".as_ref());
        words.extend(["-o".into(), program.into()]);

        let mut command = Command::new(Kind::Link, self.toolchain.clang.path.clone(), words);
        // A linker records its output's name, in a map or a depfile, so it cannot write elsewhere.
        command.in_place = Some(program.to_owned());
        let after = (0..self.plan.jobs.len()).collect();
        self.plan.units.push(program.display().to_string());
        let objects = objects.iter().map(|(_, object)| *object).collect();
        self.add_job(Action::Run(command), objects, Vec::new()).after = after;
        Ok(())
    }

    /// The words that link the HIP and C++ runtimes.
    pub(super) fn runtime_words(&self, hip: bool, cxx: bool) -> Result<Vec<OsString>> {
        let args = &self.invocation.args;
        let mut words = Vec::new();
        if hip && !args.has(Opt::NoHipRuntime) && !args.has(Opt::NoDefaultLibraries) {
            // Where this ROCm has no runtime, one of the user's -L folders may.
            let rocm = self.toolchain.rocm.as_ref().ok().filter(|rocm| !rocm.is_system());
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

/// Whether the object or archive at `path` leaves undefined a symbol that starts with one of `starts`.
fn uses_any(path: &Path, starts: &[&str]) -> bool {
    let uses = |object: &[u8]| {
        let symbols = fatbin::undefined_symbols(object, "").unwrap_or_default();
        symbols.iter().any(|symbol| starts.iter().any(|start| symbol.starts_with(start)))
    };
    let Some(Ok(bytes)) = path.is_file().then(|| Contents::open(path)) else { return false };
    match fatbin::archive_members(path, &bytes) {
        Ok(members) => members.flatten().any(|member| uses(&member.bytes)),
        Err(_) => uses(&bytes),
    }
}
