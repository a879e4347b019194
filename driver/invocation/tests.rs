use super::*;
use crate::diagnostics::Level;
use crate::options::{self, Opt};
use crate::testing::argv;

/// The invocation of a whole command line, the program's name included, run in `/project`.
pub fn invocation(line: &str) -> Invocation {
    let argv = argv(line);
    let environment = Environment { cwd: "/project".into(), ..Environment::default() };
    let args = options::parse(&argv[1..]).unwrap();
    Invocation::new(Program::from_path(&argv[0]), args, environment).unwrap()
}

fn languages(line: &str) -> Vec<&'static str> {
    invocation(line).inputs.iter().map(|input| input.language.name()).collect()
}

fn compile_argv(line: &str, language: Language) -> String {
    invocation(line).compile_argv(language).join(" ".as_ref()).into_string().unwrap()
}

fn unused(line: &str) -> Vec<(Level, String)> {
    invocation(line).unused().into_iter().map(|found| (found.level, found.message)).collect()
}

#[test]
fn a_language_holds_from_its_position_on() {
    assert_eq!(
        languages("fatcc a.c -x hip b.cpp c.o -x none d.cpp e.o f.cl"),
        ["c", "hip", "hip", "c++", "none", "cl"]
    );
    assert_eq!(languages("fatcc++ a.c -xc b.c"), ["c++", "c"]);
    assert_eq!(languages("fatcc -E -"), ["c"]);
}

#[test]
fn the_earliest_phase_wins() {
    for (line, phase) in [
        ("fatcc -c -E -S a.hip", Phase::Preprocess),
        ("fatcc -c -MM a.hip", Phase::Dependencies),
        ("fatcc --cuda-device-only a.hip", Phase::Object),
        ("fatcc --cuda-device-only --cuda-host-only a.hip", Phase::Link),
    ] {
        assert_eq!(invocation(line).phase, phase, "{line}");
    }
}

#[test]
fn the_name_gives_the_mode_and_the_target() {
    let cross = invocation("/bin/aarch64-linux-gnu-fatcc++-1 a.c");
    assert_eq!(cross.args.value(Opt::Target).unwrap(), "aarch64-linux-gnu");
    assert!(cross.has(Language::Cxx));
    assert!(!invocation("my-own-fatcc a.c").args.has(Opt::Target));
}

#[test]
fn kernel_arg_info_and_its_aliases_keep_to_their_languages() {
    use Language::{C, Hip, OpenCl};
    for (flags, language, expected) in [
        ("-fkernel-arg-info", Hip, "-fhip-kernel-arg-name"),
        ("-fkernel-arg-info", OpenCl, "-cl-kernel-arg-info"),
        ("-fkernel-arg-info", C, ""),
        ("-fhip-kernel-arg-name", Hip, "-fhip-kernel-arg-name"),
        ("-fhip-kernel-arg-name", OpenCl, ""),
        ("-cl-kernel-arg-info", Hip, ""),
        ("-cl-kernel-arg-info -fno-kernel-arg-info", OpenCl, ""),
        ("-fkernel-arg-info -fno-hip-kernel-arg-name", Hip, ""),
        ("-fkernel-arg-info -fno-hip-kernel-arg-name", OpenCl, "-cl-kernel-arg-info"),
        ("-fno-kernel-arg-info -cl-kernel-arg-info", OpenCl, "-cl-kernel-arg-info"),
        ("-Xarch_gfx906 -fkernel-arg-info", Hip, "-Xarch_gfx906 -fhip-kernel-arg-name"),
        ("-Xarch_device -cl-kernel-arg-info", Hip, ""),
    ] {
        assert_eq!(compile_argv(&format!("fatcc -c {flags}"), language), expected, "{flags}");
    }
}

#[test]
fn each_input_of_a_mixed_line_gets_its_own_options() {
    let line = "fatcc -cl-std=CL2.0 -std=c++17 -O2 -c a.hip b.cl";
    assert_eq!(compile_argv(line, Language::Hip), "-std=c++17 -O2");
    assert_eq!(compile_argv(line, Language::OpenCl), "-cl-std=CL2.0 -O2");
    assert_eq!(unused(line), []);
}

#[test]
fn an_untaken_option_is_named_with_the_spelling_that_works() {
    let message = "argument unused during compilation: '-cl-kernel-arg-info'; for this input use \
                   '-fkernel-arg-info' or '-fhip-kernel-arg-name' [-Wunused-command-line-argument]";
    assert_eq!(unused("fatcc -c -cl-kernel-arg-info a.hip"), [(Level::Warning, message.into())]);
    assert!(unused("fatcc -c -fkernel-arg-info a.c")[0].1.contains("only for HIP or OpenCL"));
}

#[test]
fn that_warning_obeys_the_warning_options() {
    for (flags, level) in [
        ("-Werror", Some(Level::Error)),
        ("-Werror=unused-command-line-argument", Some(Level::Error)),
        ("-Wno-error=unused-command-line-argument -Werror", Some(Level::Warning)),
        ("-Werror -Wno-error", Some(Level::Warning)),
        ("-Werror -w", None),
        ("-Werror -Qunused-arguments", None),
        ("-Wno-unused-command-line-argument", None),
        ("--start-no-unused-arguments", None),
    ] {
        let found = unused(&format!("fatcc -c a.hip {flags} -cl-mad-enable"));
        assert_eq!(found.first().map(|found| found.0), level, "{flags}");
    }
}

#[test]
fn depfiles_have_clangs_default_names() {
    for (flags, path, target) in [
        ("-c -MD", "a.d", "a.o"),
        ("-c -MD -o out/x.obj", "out/x.d", "out/x.obj"),
        ("-M", "-", "a.o"),
        ("-MM -o deps", "deps", "a.o"),
        ("-c -MMD -MF f -MT t", "f", "t"),
    ] {
        let invocation = invocation(&format!("fatcc src/a.hip {flags}"));
        let request = invocation.depfile(&invocation.inputs[0]).unwrap().unwrap();
        assert_eq!((&*request.path, &*request.targets[0].0), (path.as_ref(), target.as_ref()));
    }
}

#[test]
fn sizes_take_binary_units() {
    assert_eq!(parse_size("1.5G"), Some(3 << 29));
    assert_eq!(parse_size("20 MiB"), Some(20 << 20));
    assert_eq!(parse_size("4096"), Some(4096));
    assert_eq!([parse_size("big"), parse_size("-1"), parse_size("1X")], [None; 3]);
}
