//! What clang is told for one pass, and what must be mended in the commands that it would run.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::lowered::LoweredPass;
use super::pass::{self, Format, Pass};
use crate::diagnostics::Level;
use crate::formats::{Contents, bitcode_release};
use crate::invocation::{Invocation, Language, Phase, Stage, quietly};
use crate::opencl::Compilation;
use crate::options::{Arg, Opt};
use crate::plan::lower::{self, Compile};
use crate::plan::warnings::IDLE_ITEM;
use crate::plan::{Halt, Planner};
use crate::toolchain::{Capability, Clang};
use crate::tools::{Cc1, Cc1Option, Class, Word};

/// The version of PTX that clang asks for without a CUDA, and the first GPU that needs a later one.
const DEFAULT_PTX: (&str, u32) = ("+ptx42", 60);

/// Where libclc may lie, from the root or from clang's prefix.
const LIBCLC_DIRS: &[&str] = &["share/clc", "lib/clc", "lib64/clc"];

/// Has clang lower `pass`, with `more` after the user's options.
pub fn lower_pass<'p>(
    planner: &mut Planner,
    compile: &Compile,
    pass: &'p Pass,
    more: &[&str],
) -> Result<LoweredPass<'p>, Halt> {
    let invocation = planner.invocation;
    warn_of_idle_items(planner, pass);
    let mut argv = model_argv(planner, pass, compile.input.language)?;
    argv.extend(user_argv(invocation, pass, compile.input.language));
    argv.extend(more.iter().map(OsString::from));
    // These two have no object files, and clang would hand their text to the host's assembler.
    let makes_code = invocation.phase >= Phase::Assembly && !pass.options.has(Opt::EmitLlvm);
    let mut phase = invocation.phase;
    match pass.format() {
        Format::Spir if makes_code => argv.push("-emit-llvm".into()),
        Format::Ptx if makes_code && !pass.triple.ends_with("-cuda") => phase = Phase::Assembly,
        _ => {}
    }
    if pass.format() == Format::Ptx && invocation.phase >= Phase::Assembly {
        argv.extend(libclc_argv(planner, pass));
    }
    // Where no other file's code joins this pass's, the spare bodies of kernels can go. That of a
    // kernel with `__local` variables draws a warning that no option turns off.
    let is_alone = if invocation.phase == Phase::Link {
        invocation.inputs.len() == 1
    } else {
        pass.gpu.is_some()
    };
    let has_bodies = planner.toolchain.clang.has(Capability::EmitsKernelBodies);
    if pass.format() == Format::CodeObject && makes_code && is_alone && has_bodies {
        argv.extend(["-mllvm", "-amdgpu-internalize-symbols"].map(Into::into));
    }
    let steps = lower::steps(planner, compile, argv, phase)?;
    let mut lowered = LoweredPass { pass, steps };
    for cc1 in lowered.commands() {
        add_denormal_library(cc1);
        leave_ptx_version_open(cc1);
    }
    Ok(lowered)
}

pub fn warn_of_idle_items(planner: &mut Planner, pass: &Pass) {
    for idle in &pass.features.warnings {
        if let Some(warning) = planner.invocation.warning(IDLE_ITEM, &idle.to_string()) {
            planner.diagnose(warning.level, warning.message);
        }
    }
}

/// The target, its libraries and its features.
pub fn model_argv(planner: &Planner, pass: &Pass, language: Language) -> Result<Vec<OsString>> {
    let (invocation, options) = (planner.invocation, &pass.options);
    let mut argv = Vec::new();
    if let Some(gpu) = &pass.gpu {
        argv.extend([format!("--target={}", pass.triple), format!("-mcpu={gpu}")].map(Into::into));
    }
    if pass.format() == Format::CodeObject && !options.has(Opt::NoDefaultLibraries) {
        argv.extend(planner.toolchain.rocm_flags(invocation, language, &[])?);
    }
    let macros = options.all(Opt::Define).chain(options.all(Opt::Undefine));
    let macros = macros.filter_map(|arg| arg.value().to_str()?.split(['=', '(']).next());
    let compilation = Compilation {
        target: pass.target(),
        clang: planner.toolchain.clang.version.0,
        base_header_obeys: planner.toolchain.clang.has(Capability::BaseHeaderObeysClExt),
        includes_base_header: !options.has(Opt::ClNoStdinc),
        user_macros: &macros.collect::<Vec<_>>(),
    };
    let flags = compilation.clang_flags(&pass.features)?;
    argv.extend(quietly(flags.into_iter().map(Into::into).collect()));
    Ok(argv)
}

fn user_argv(invocation: &Invocation, pass: &Pass, language: Language) -> Vec<OsString> {
    let options = &pass.options;
    let mut argv = Vec::new();
    if options.last_of(&[Opt::ClStandard, Opt::ClStandardAsStd]).is_some() {
        argv.push(format!("-cl-std={}", pass.features.standard.spellings[0]).into());
    }
    let is_spent = |arg: &Arg| {
        matches!(arg.id(), Opt::ClStandard | Opt::ClStandardAsStd) || pass::names_extensions(arg)
    };
    for arg in options.iter().filter(|arg| !is_spent(arg)) {
        let own = invocation.argv(arg, Stage::Compile(language), options);
        // The option only permits flushing, so a target that ignores it needs no warning.
        argv.extend(if arg.id() == Opt::ClDenormsAreZero { quietly(own) } else { own });
    }
    argv
}

/// Links libclc, without which PTX calls builtins that no driver has.
fn libclc_argv(planner: &mut Planner, pass: &Pass) -> Vec<OsString> {
    let names_own = pass
        .options
        .all(Opt::Xclang)
        .any(|arg| Cc1Option::parse_all([arg.value(), "".as_ref()])[0].is(Class::DeviceLibrary));
    if names_own || pass.options.has(Opt::NoDeviceLibraries) {
        return Vec::new();
    }
    let Some(library) = find_libclc(&planner.toolchain.clang, pass) else {
        let message = format!(
            "found no libclc that clang {0} can read, so OpenCL's builtins stay undefined in \
             the PTX; install libclc-{0}, or pass -nogpulib",
            planner.toolchain.clang.version.0
        );
        if !pass.options.has(Opt::NoWarnings) {
            planner.diagnose(Level::Note, message);
        }
        return Vec::new();
    };
    // libclc spells the triple in its own way.
    let argv = ["-Wno-linker-warnings", "-Xclang", "-mlink-builtin-bitcode", "-Xclang"];
    argv.into_iter().map(OsString::from).chain([library.into()]).collect()
}

fn find_libclc(clang: &Clang, pass: &Pass) -> Option<PathBuf> {
    let name = format!("{}--nvidiacl.bc", pass.target().architecture());
    let prefixes = clang.home.iter().filter_map(|home| home.parent());
    let prefixes = prefixes.chain(["/usr/local", "/usr"].map(Path::new));
    let mut paths = prefixes.flat_map(|prefix| LIBCLC_DIRS.iter().map(|dir| prefix.join(dir)));
    paths.find_map(|dir| {
        let path = dir.join(&name);
        let release = bitcode_release(&Contents::open(&path).ok()?)?;
        (release <= clang.version.0).then_some(path)
    })
}

/// Links the library that says how to treat denormals. Older device libraries need it, and newer
/// clangs leave it out.
fn add_denormal_library(cc1: &mut Cc1) {
    let libraries: Vec<_> = cc1.values(Class::DeviceLibrary).map(Path::new).collect();
    let named = |start: &str| {
        let fits = |name: &std::ffi::OsStr| name.as_encoded_bytes().starts_with(start.as_bytes());
        libraries.iter().find(|path| path.file_name().is_some_and(fits))
    };
    let Some(math) = named("ocml.").filter(|_| named("oclc_daz_opt_").is_none()) else { return };
    let flushing = "-fdenormal-fp-math-f32=preserve-sign";
    let flushes = cc1.options.iter().any(|option| option.name().starts_with(flushing));
    let library =
        math.with_file_name(if flushes { "oclc_daz_opt_on.bc" } else { "oclc_daz_opt_off.bc" });
    let link = "-mlink-builtin-bitcode";
    if let Some(last) = cc1.options.iter().rposition(|option| option.word.is(link))
        && library.is_file()
    {
        cc1.options.splice(last + 1..last + 1, Cc1Option::parse_all([Path::new(link), &library]));
    }
}

/// Drops clang's default PTX version where it is too old for the GPU, which crashes newer clangs.
/// LLVM then takes the oldest that the GPU has.
fn leave_ptx_version_open(cc1: &mut Cc1) {
    let (feature, first_too_new) = DEFAULT_PTX;
    let name = cc1.text("-target-cpu");
    let gpu = name
        .strip_prefix("sm_")
        .and_then(|rest| rest.trim_end_matches(char::is_alphabetic).parse().ok());
    let default = cc1.options.iter().position(|option| option.next == Some(Word::from(feature)));
    if let Some(at) = default.filter(|_| gpu >= Some(first_too_new)) {
        cc1.options.remove(at);
    }
}
