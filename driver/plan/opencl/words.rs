//! What clang is told for one pass, and what must be mended in the commands that it would run.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Lowered;
use super::pass::{self, Format, Pass};
use super::review::IDLE_ITEM;
use crate::formats::{Contents, bitcode_release};
use crate::invocation::{Diagnostic, Input, Language, Level, Phase, Stage, quietly};
use crate::opencl::Compilation;
use crate::options::{Arg, Opt};
use crate::plan::steps::Destination;
use crate::plan::{Halt, Planner};
use crate::toolchain::Capability;
use crate::toolchain::frontend::{self, Class};

/// The version of PTX that clang asks for without a CUDA, and the first GPU that needs a later one.
const DEFAULT_PTX: (&str, u32) = ("+ptx42", 60);

/// Where libclc may lie, from the root or from clang's prefix.
const LIBCLC_FOLDERS: &[&str] = &["share/clc", "lib/clc", "lib64/clc"];

impl Planner<'_> {
    /// Has clang lower `pass`, with `more` after the user's options.
    pub(super) fn lower_pass<'p>(
        &mut self,
        input: &Input,
        pass: &'p Pass,
        more: &[&str],
        destination: &Destination,
    ) -> Result<Lowered<'p>, Halt> {
        let invocation = self.invocation;
        self.warn_of_idle_items(pass);
        let mut words = self.model_words(pass, input.language)?;
        words.extend(self.user_words(pass, input.language));
        words.extend(more.iter().map(OsString::from));
        // These two have no object files, and clang would hand their text to the host's assembler.
        let makes_code = invocation.phase >= Phase::Assembly && !pass.options.has(Opt::EmitLlvm);
        let mut phase = invocation.phase;
        match pass.format() {
            Format::Spir if makes_code => words.push("-emit-llvm".into()),
            Format::Ptx if makes_code && !pass.triple.ends_with("-cuda") => phase = Phase::Assembly,
            _ => {}
        }
        if pass.format() == Format::Ptx && invocation.phase >= Phase::Assembly {
            words.extend(self.libclc_words(pass));
        }
        if pass.format() == Format::CodeObject && makes_code && self.is_whole_program(pass) {
            words.extend(self.without_kernel_bodies());
        }
        let steps = self.lower(input, words, phase, destination.name.clone())?.steps;
        let mut lowered = Lowered { pass, steps };
        for args in lowered.commands() {
            add_denormal_library(args);
            leave_ptx_version_open(args);
        }
        Ok(lowered)
    }

    pub(super) fn warn_of_idle_items(&mut self, pass: &Pass) {
        let invocation = self.invocation;
        let warnings = pass.features.warnings.iter();
        for warning in warnings.filter_map(|it| invocation.warning(IDLE_ITEM, &it.to_string())) {
            self.diagnose(warning);
        }
    }

    /// The target, its libraries and its features.
    pub(super) fn model_words(&self, pass: &Pass, language: Language) -> Result<Vec<OsString>> {
        let (invocation, options) = (self.invocation, &pass.options);
        let mut words = Vec::new();
        if let Some(gpu) = &pass.gpu {
            words.extend(
                [format!("--target={}", pass.triple), format!("-mcpu={gpu}")].map(Into::into),
            );
        }
        if pass.format() == Format::CodeObject && !options.has(Opt::NoDefaultLibraries) {
            words.extend(self.toolchain.rocm_flags(invocation, language, &[])?);
        }
        let macros = options.all(Opt::Define).chain(options.all(Opt::Undefine));
        let macros = macros.filter_map(|arg| arg.value().to_str()?.split(['=', '(']).next());
        let flags = pass.features.clang_flags(&Compilation {
            target: pass.target(),
            clang: self.toolchain.clang.version.0,
            base_header_obeys: self.toolchain.clang.has(Capability::BaseHeaderObeysClExt),
            includes_base_header: !options.has(Opt::ClNoStdinc),
            user_macros: &macros.collect::<Vec<_>>(),
        })?;
        words.extend(quietly(flags.into_iter().map(Into::into).collect()));
        Ok(words)
    }

    fn user_words(&self, pass: &Pass, language: Language) -> Vec<OsString> {
        let (invocation, options) = (self.invocation, &pass.options);
        let mut words = Vec::new();
        if options.last_of(&[Opt::ClStandard, Opt::ClStandardAsStd]).is_some() {
            words.push(format!("-cl-std={}", pass.features.standard.spellings[0]).into());
        }
        let is_spent = |arg: &Arg| {
            matches!(arg.id(), Opt::ClStandard | Opt::ClStandardAsStd)
                || pass::names_extensions(arg)
        };
        for arg in options.iter().filter(|arg| !is_spent(arg)) {
            let own = invocation.words(arg, Stage::Compile(language), options);
            // It only permits, so a target that ignores it has not left it unused.
            words.extend(if arg.id() == Opt::ClDenormsAreZero { quietly(own) } else { own });
        }
        words
    }

    /// Whether no other file's code is linked with this pass's.
    fn is_whole_program(&self, pass: &Pass) -> bool {
        match self.invocation.phase {
            Phase::Link => self.invocation.inputs.len() == 1,
            _ => pass.gpu.is_some(),
        }
    }

    /// The spare body of a kernel with `__local` variables draws a warning that has no name.
    fn without_kernel_bodies(&self) -> Vec<OsString> {
        if self.toolchain.clang.has(Capability::EmitsKernelBodies) {
            ["-mllvm", "-amdgpu-internalize-symbols"].map(Into::into).into()
        } else {
            Vec::new()
        }
    }

    /// Links libclc, without which PTX calls builtins that no driver has.
    fn libclc_words(&mut self, pass: &Pass) -> Vec<OsString> {
        let names_own = pass.options.all(Opt::Xclang).any(|arg| {
            frontend::first_with(&[arg.value(), "".as_ref()], Class::DeviceLibrary).is_some()
        });
        if names_own || pass.options.has(Opt::NoDeviceLibraries) {
            return Vec::new();
        }
        let Some(library) = self.find_libclc(pass) else {
            let message = format!(
                "found no libclc that clang {0} can read, so OpenCL's builtins stay undefined in \
                 the PTX; install libclc-{0}, or pass -nogpulib",
                self.toolchain.clang.version.0
            );
            if !pass.options.has(Opt::NoWarnings) {
                self.diagnose(Diagnostic { level: Level::Note, message });
            }
            return Vec::new();
        };
        // libclc spells the triple in its own way.
        let words = ["-Wno-linker-warnings", "-Xclang", "-mlink-builtin-bitcode", "-Xclang"];
        words.into_iter().map(OsString::from).chain([library.into()]).collect()
    }

    fn find_libclc(&self, pass: &Pass) -> Option<PathBuf> {
        let clang = &self.toolchain.clang;
        let name = format!("{}--nvidiacl.bc", pass.target().architecture());
        let prefixes = clang.home.iter().filter_map(|home| home.parent());
        let prefixes = prefixes.chain(["/usr/local", "/usr"].map(Path::new));
        let mut paths = prefixes.flat_map(|prefix| LIBCLC_FOLDERS.iter().map(|it| prefix.join(it)));
        paths.find_map(|folder| {
            let path = folder.join(&name);
            let release = bitcode_release(&Contents::open(&path).ok()?)?;
            (release <= clang.version.0).then_some(path)
        })
    }
}

/// Newer clangs no longer tell the device libraries how to treat denormals, and older ones ask.
fn add_denormal_library(args: &mut Vec<OsString>) {
    let libraries: Vec<_> = frontend::values(args, Class::DeviceLibrary).map(Path::new).collect();
    let named = |start: &str| {
        let fits = |name: &std::ffi::OsStr| name.as_encoded_bytes().starts_with(start.as_bytes());
        libraries.iter().find(|path| path.file_name().is_some_and(fits))
    };
    let Some(math) = named("ocml.").filter(|_| named("oclc_daz_opt_").is_none()) else { return };
    let flushes = args
        .iter()
        .any(|arg| arg.as_encoded_bytes().starts_with(b"-fdenormal-fp-math-f32=preserve-sign"));
    let library =
        math.with_file_name(if flushes { "oclc_daz_opt_on.bc" } else { "oclc_daz_opt_off.bc" });
    if let Some(last) = args.iter().rposition(|arg| arg == "-mlink-builtin-bitcode")
        && library.is_file()
    {
        args.splice(last + 2..last + 2, ["-mlink-builtin-bitcode".into(), library.into()]);
    }
}

/// LLVM then takes the oldest PTX that the GPU has. Newer clangs crash on one that is too old.
fn leave_ptx_version_open(args: &mut Vec<OsString>) {
    let (feature, first_too_new) = DEFAULT_PTX;
    let gpu = args.windows(2).rfind(|pair| pair[0] == "-target-cpu").and_then(|pair| {
        pair[1].to_str()?.strip_prefix("sm_")?.trim_end_matches(char::is_alphabetic).parse().ok()
    });
    if let Some(at) = args.windows(2).position(|pair| pair == ["-target-feature", feature])
        && gpu >= Some(first_too_new)
    {
        args.drain(at..at + 2);
    }
}
