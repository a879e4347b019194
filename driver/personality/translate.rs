//! Spells out a command of hipcc's in clang's options, by `toolchains/hipcc.toml`.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context, Result};

use crate::invocation::input::{classify, names_linker_input, sides_option};
use crate::invocation::{Environment, Input, Invocation, Language, Phase, Program, word};
use crate::options::{self, Arg, Args, Opt};
use crate::session::Session;
use crate::toolchain::{HCC_MODE_FLAG, TargetId, present_gpus};

include!(concat!(env!("OUT_DIR"), "/hipcc.rs"));

pub const COMPILE_FLAGS_APPEND: &str = "HIPCC_COMPILE_FLAGS_APPEND";
pub const LINK_FLAGS_APPEND: &str = "HIPCC_LINK_FLAGS_APPEND";

/// hipcc's options that become others here.
const TRANSLATED: &[Opt] = &[Opt::InlineAll, Opt::UseFastMath, Opt::HipccOther];

/// Reads one command line as `program` does.
pub fn read_invocation(
    session: &Session,
    program: Program,
    argv: Vec<OsString>,
) -> Result<Invocation> {
    read_with_defaults(session, program, &[], argv)
}

/// `defaults` are what an older hipcc puts first in a compile of C++ or HIP.
pub fn read_with_defaults(
    session: &Session,
    program: Program,
    defaults: &[OsString],
    argv: Vec<OsString>,
) -> Result<Invocation> {
    let mut args = options::read(argv, &|| session.default_toolchain().ok()?.clang.home)?;
    if !defaults.is_empty() && compiles_cxx(&args, &session.environment)? {
        args = options::parse(defaults)?.into_quiet().into_iter().chain(args.into_vec()).collect();
    }
    if program.is_hipcc() {
        args = translate(args, &session.environment, present_gpus)?;
    }
    let invocation = Invocation::new(program, args, session.environment.clone())?;
    Ok(Invocation { base_dir: session.settings.base_dir.clone(), ..invocation })
}

fn compiles_cxx(args: &Args, environment: &Environment) -> Result<bool> {
    let inputs = classify(&with_languages(args.clone(), environment)?, true, Phase::of(args))?;
    Ok(inputs.iter().any(|input| input.language == Language::Cxx || input.language.is_hip()))
}

/// Lists this machine's GPUs. It is called only if a HIP source needs a GPU and nothing names one.
type PresentGpus = fn() -> Vec<TargetId>;

fn translate(typed: Args, environment: &Environment, present: PresentGpus) -> Result<Args> {
    let phase = Phase::of(&typed);
    let inputs = classify(&with_languages(typed.clone(), environment)?, true, phase)?;
    let has = |wanted: fn(Language) -> bool| inputs.iter().any(|input| wanted(input.language));
    let compiles = has(|language| language != Language::LinkerInput);
    let has_hip = has(Language::is_hip);
    let has_opencl = has(Language::is_opencl);
    let is_header = |input: &Input| input.is_header || input.language.name().ends_with("-header");
    let links = phase == Phase::Link
        && (inputs.iter().any(|input| !is_header(input)) || names_linker_input(&typed));
    // To hipcc, `--genco` is a compile, even where clang goes on to link the device code.
    let is_compile = |sides: &Arg| {
        sides.spec.id == Opt::Genco
            || (sides.id() == Opt::DeviceOnly && has_hip && !typed.has(Opt::GpuRdc))
    };
    let takes_link_flags = links && !sides_option(&typed).is_some_and(is_compile);
    // Build files give the GPUs to every compile, and OpenMP would take them for its own.
    let takes_gpus = links
        || has_hip
        || has_opencl
        || has(|language| matches!(language, Language::Foreign("ir" | "cuda")))
        || typed.has(Opt::OpenmpTargets);

    let mut head = Vec::new();
    // hipcc does not know OpenCL, whose default is to optimise anyway.
    if compiles && !has_opencl {
        head.extend(compile_flags(&typed, environment, has_hip));
    } else if links && !has_opencl {
        head.extend(optimise_flags(&typed));
    }
    if takes_link_flags && !has_opencl {
        head.extend(link_flags(environment));
    }
    // The user cannot take back a flag that hipcc adds, so none may warn.
    let mut args = options::parse(&head)?.into_quiet();
    if !typed.has(Opt::OffloadArch) {
        if has_hip {
            args.extend(default_gpus(environment, present)?);
        } else if links && typed.has(Opt::GpuRdc) {
            // The objects say more about the wanted GPUs than this machine does.
            args.extend(default_gpus(environment, Vec::new)?);
        }
    }
    args.extend(typed.into_vec());
    let appended = [(COMPILE_FLAGS_APPEND, compiles), (LINK_FLAGS_APPEND, takes_link_flags)];
    for (variable, is_wanted) in appended {
        if is_wanted {
            let appended = options::read(environment.argv(variable)?, &|| None);
            args.extend(appended.with_context(|| format!("in {variable}"))?.into_quiet());
        }
    }

    let mut kept = Vec::new();
    for arg in args.into_iter().filter(|arg| !TRANSLATED.contains(&arg.id())) {
        match arg.id() {
            Opt::OffloadArch if !takes_gpus => {}
            Opt::OffloadArch => kept.extend(gpu_options(&arg.values)?),
            _ => kept.push(arg),
        }
    }
    with_languages(Args::from_iter(kept), environment)
}

/// What hipcc puts ahead of the user's options in a compile.
pub fn compile_flags(args: &Args, environment: &Environment, is_hip: bool) -> Vec<OsString> {
    let inlines = args.has(Opt::InlineAll) && args.value(Opt::Optimize) != Some("0".as_ref());
    let is_hcc = environment.get("HIP_CLANG_HCC_COMPAT_MODE").is_some_and(|value| value != "0");
    let switches = [
        (args.has(Opt::UseFastMath), FAST_MATH_FLAGS),
        (is_hip && inlines, INLINE_FLAGS),
        (is_hcc, &[HCC_MODE_FLAG]),
    ];
    let switched = switches.iter().filter(|(is_on, _)| *is_on).flat_map(|(_, flags)| *flags);
    let mut flags = optimise_flags(args);
    flags.extend(switched.map(OsString::from));
    flags.extend(dir_flags(COMPILE_DIRS, environment));
    flags
}

/// What hipcc puts ahead of the user's options in a link.
pub fn link_flags(environment: &Environment) -> Vec<OsString> {
    LINK_FLAGS.iter().map(OsString::from).chain(dir_flags(LINK_DIRS, environment)).collect()
}

fn optimise_flags(args: &Args) -> Vec<OsString> {
    OPTIMISE_FLAGS.iter().filter(|_| !args.has(Opt::Optimize)).map(OsString::from).collect()
}

fn dir_flags(table: &[(&str, &str)], environment: &Environment) -> Vec<OsString> {
    let flag = |(name, option): &(&str, &str)| Some(word([option, &environment.get(name)?]));
    table.iter().filter_map(flag).collect()
}

fn default_gpus(environment: &Environment, present: PresentGpus) -> Result<Vec<Arg>> {
    let names: Vec<OsString> = match environment.get("HCC_AMDGPU_TARGET") {
        Some(list) => {
            let names = list.as_bytes().split(|byte| b",; \n".contains(byte));
            names.map(|name| OsStr::from_bytes(name).to_owned()).collect()
        }
        None => present().iter().map(|gpu| gpu.to_string().into()).collect(),
    };
    gpu_options(&names)
}

fn gpu_options(names: &[OsString]) -> Result<Vec<Arg>> {
    let is_gpu = |name: &&OsString| !name.is_empty() && !NOT_GPUS.iter().any(|not| name == not);
    let argv = names.iter().filter(is_gpu).map(|name| word([&"--offload-arch=", name]));
    Ok(options::parse(&argv.collect::<Vec<_>>())?.into_quiet())
}

/// Puts a `-x` before each input whose language differs from that of the one before it.
fn with_languages(args: Args, environment: &Environment) -> Result<Args> {
    let as_hip = reads_cxx_as_hip(environment);
    let cxx_as_hip = as_hip && !args.has(Opt::OpenmpTargets);
    let has_hip_option = args.all(Opt::Language).any(|arg| arg.value() == "hip");
    let (mut chosen, mut in_force) = (OsString::from("none"), OsString::from("none"));
    let mut spelled = Vec::new();
    for arg in args.into_vec() {
        if arg.id() == Opt::Language {
            chosen = arg.value().to_owned();
            continue;
        }
        if arg.id() == Opt::Input {
            let path = Path::new(arg.value());
            let name = match chosen.to_str() {
                _ if is_for_linker(path) => "none".as_ref(),
                Some("none") => match Language::from_extension(path) {
                    Language::C => "c",
                    Language::Foreign(header @ "c++-header") => header,
                    _ if cxx_as_hip && has_extension(path, CXX_EXTENSIONS) => "hip",
                    _ if as_hip && has_extension(path, CUDA_EXTENSIONS) => "hip",
                    _ => "none",
                }
                .as_ref(),
                _ => chosen.as_os_str(),
            };
            // A header is precompiled for the sources beside it, so it is HIP if they are.
            let hip = (name == "c++-header" && (cxx_as_hip || has_hip_option)).then_some("hip");
            if name != in_force {
                for name in hip.map(OsStr::new).into_iter().chain([name]) {
                    spelled.extend(options::parse(&["-x".into(), name.into()])?.into_vec());
                }
                in_force = name.to_owned();
            }
        }
        spelled.push(arg);
    }
    Ok(Args::from_iter(spelled))
}

pub fn reads_cxx_as_hip(environment: &Environment) -> bool {
    environment.get("HIP_COMPILE_CXX_AS_HIP").is_none_or(|value| value != "0")
}

pub fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| extensions.iter().any(|extension| own == *extension))
}

pub fn is_for_linker(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let unversioned = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    has_extension(path, LINKER_EXTENSIONS) || unversioned.ends_with(".so")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::invocation::shell_line;
    use crate::testing::argv;

    /// `line` may start with `NAME=VALUE` words. The machine has a gfx1030.
    fn translated(line: &str) -> String {
        let mut environment = Environment::default();
        let mut argv = argv(line);
        while let Some((name, value)) =
            argv[0].to_str().unwrap().split_once('=').filter(|(name, _)| !name.starts_with('-'))
        {
            environment.variables.insert(name.into(), value.into());
            argv.remove(0);
        }
        let args = options::parse(&argv).unwrap();
        let args = translate(args, &environment, || vec!["gfx1030".parse().unwrap()]).unwrap();
        let argv: Vec<_> = args.iter().flat_map(Arg::render).collect();
        shell_line(&argv).into_string().unwrap().replace("--offload-arch=", "@")
    }

    #[track_caller]
    fn check(cases: &[(&str, &str)]) {
        for (line, expected) in cases {
            assert_eq!(translated(line), *expected, "{line}");
        }
    }

    #[test]
    fn each_input_gets_its_own_language() {
        check(&[
            (
                "-O1 -c a.cpp b.cu c.c d.s e.c++",
                "@gfx1030 -O1 -c -x hip a.cpp b.cu -x c c.c -x none d.s e.c++",
            ),
            ("-O1 a.cc x.o", "--hip-link @gfx1030 -O1 -x hip a.cc -x none x.o"),
            (
                "-O1 -xhip a libm.so.6 b",
                "--hip-link @gfx1030 -O1 -x hip a -x none libm.so.6 -x hip b",
            ),
            ("-O1 -c -x c++ a.cpp -x none b.cpp", "@gfx1030 -O1 -c -x c++ a.cpp -x hip b.cpp"),
            ("-O1 -MT m.cpp -include c.c -c m.o.c", "-O1 -MT m.cpp -include c.c -c -x c m.o.c"),
            ("-O1 all.hpp", "@gfx1030 -O1 -x hip -x c++-header all.hpp"),
            ("-O1 -c a.cpp -fopenmp-targets=x", "-O1 -c a.cpp -fopenmp-targets=x"),
            ("HIP_COMPILE_CXX_AS_HIP=0 -O1 -c a.cpp b.hip", "@gfx1030 -O1 -c a.cpp b.hip"),
        ]);
    }

    #[test]
    fn gpus_come_from_the_line_then_the_variable_then_the_machine() {
        check(&[
            (
                "HCC_AMDGPU_TARGET=gfx900 -O1 -c a.hip --amdgpu-target=gfx000,gfx906",
                "-O1 -c a.hip @gfx906",
            ),
            ("HCC_AMDGPU_TARGET=gfx900,gfx000,gfx908 -O1 -c a.hip", "@gfx900 @gfx908 -O1 -c a.hip"),
            ("-O1 -c a.hip", "@gfx1030 -O1 -c a.hip"),
            ("-O1 -c a.hip --offload-arch=", "-O1 -c a.hip"),
            ("-O1 -c a.c --offload-arch=gfx906", "-O1 -c -x c a.c"),
            ("-O1 a.o", "--hip-link -O1 a.o"),
            ("-O1 -fgpu-rdc a.o", "--hip-link -O1 -fgpu-rdc a.o"),
            ("HCC_AMDGPU_TARGET=gfx900 -O1 -fgpu-rdc a.o", "--hip-link @gfx900 -O1 -fgpu-rdc a.o"),
        ]);
    }

    #[test]
    fn every_command_that_may_make_device_code_keeps_its_gpus() {
        for line in [
            "--genco a.bc",
            "--cuda-device-only a.o",
            "-Wl,a.o",
            "-Xlinker a.o",
            "-c a.hipi",
            "-c a.bc",
            "-c -x cuda a.cu",
            "-c a.cpp -fopenmp-targets=amdgcn-amd-amdhsa",
        ] {
            let argv = translated(&format!("--offload-arch=gfx906 {line}"));
            assert!(argv.contains("@gfx906"), "{line}: {argv}");
        }
    }

    #[test]
    fn defaults_come_first_and_appended_flags_last() {
        let variables = "'HIPCC_COMPILE_FLAGS_APPEND=-DA=\"1 2\"' HIPCC_LINK_FLAGS_APPEND=z.a \
                         HIP_LIB_PATH=/l DEVICE_LIB_PATH=/d";
        check(&[
            (&format!("{variables} -S a.c"), "-O3 --hip-device-lib-path=/d -S -x c a.c '-DA=1 2'"),
            (&format!("{variables} a.o"), "-O3 --hip-link -L/l a.o z.a"),
            (&format!("{variables} --version"), "--version"),
            ("-Os --genco a.hip", "@gfx1030 -Os --cuda-device-only a.hip"),
            ("c.h -o c.h.gch", "-O3 c.h -o c.h.gch"),
            ("-lmain", "-O3 --hip-link -lmain"),
        ]);
    }

    #[test]
    fn old_spellings_work() {
        let inline = INLINE_FLAGS.join(" ");
        check(&[
            ("-use_fast_math --hipcc-x -c a.hip", "-O3 -DHIP_FAST_MATH @gfx1030 -c a.hip"),
            ("--hipcc-no-func-supp -c a.hip", &format!("-O3 {inline} @gfx1030 -c a.hip")),
            ("--hipcc-no-func-supp -O0 -c a.hip", "@gfx1030 -O0 -c a.hip"),
            ("--hipcc-no-func-supp --hipcc-func-supp -c a.hip", "-O3 @gfx1030 -c a.hip"),
        ]);
    }
}
