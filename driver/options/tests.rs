use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;

use proptest::prelude::*;

use super::*;
use crate::testing::{argv, seeded};

/// Each argument as `Option(values)`, with `!` before a negation.
fn show(args: &Args) -> String {
    let show = |arg: &Arg| {
        let values: Vec<_> = arg.values.iter().map(|value| value.to_string_lossy()).collect();
        format!("{}{:?}({})", if arg.negated { "!" } else { "" }, arg.id(), values.join("|"))
    };
    args.iter().map(show).collect::<Vec<_>>().join(" ")
}

fn read_in(dir: &Path, line: &str) -> anyhow::Result<Args> {
    read(argv(&line.replace("DIR", dir.to_str().unwrap())), &|| Some(dir.join("clang")))
}

#[test]
fn each_kind_takes_its_words() {
    for (line, expected) in [
        ("-c -fno-gpu-rdc", "Compile() !GpuRdc()"),
        ("-O -O3", "Optimize() Optimize(3)"),
        ("-Xclang -c", "Xclang(-c)"),
        ("-oa -o b", "Output(a) Output(b)"),
        ("-Xarch_gfx900 -O2", "ForPass(gfx900|-O2)"),
        ("-Wl,a,,b", "LinkerWords(a|b)"),
        ("-save-temps -save-temps=obj", "SaveTemps() SaveTemps(obj)"),
        ("--sysroot a --sysroot=b", "Sysroot(a) Sysroot(b)"),
        ("- '' a -- -c @x", "Input(-) Input(a) Input(-c) Input(@x)"),
        ("-D '' -fmystery", "Define() Unknown()"),
        ("--genco --amdgpu-target=a,b", "DeviceOnly() OffloadArch(a|b)"),
        ("-Wp,-MMD,f.d -Wp,-DX", "WriteUserHeaders() Depfile(f.d) PreprocessorWords(-DX)"),
    ] {
        assert_eq!(show(&parse(&argv(line)).unwrap()), expected, "{line}");
    }
    assert_eq!(parse(&argv("-segaddr a b c")).unwrap().into_vec()[0].values, argv("a b"));
    assert_eq!(parse(&argv("-cc1as a -b")).unwrap().into_vec()[0].values, argv("as a -b"));
}

#[test]
fn a_rejected_long_spelling_falls_back_to_a_shorter_one() {
    let arg = |line| parse(&argv(line)).unwrap().into_vec().remove(0);
    assert_eq!(arg("-undef").spec.kind, Kind::Flag);
    assert_eq!(arg("-undefx").values, argv("ndefx"));
    assert_eq!(show(&Args::from_iter([arg("-offload-arch=gfx900")])), "Output(ffload-arch=gfx900)");
    assert_eq!(show(&Args::from_iter([arg("-include-pchx")])), "Include(-pchx)");
}

#[test]
fn a_missing_value_says_how_many_were_expected() {
    let error = |line| parse(&argv(line)).unwrap_err().to_string();
    assert_eq!(error("a -o"), "argument to '-o' is missing (expected 1 value)");
    assert_eq!(error("-segaddr a"), "argument to '-segaddr' is missing (expected 2 values)");
}

#[test]
fn every_spelling_finds_its_own_entry() {
    for spec in SPECS {
        for spelling in spec.spellings.iter().chain(spec.negations) {
            let found = table::matches(spelling.as_bytes()).next().unwrap();
            assert_eq!((found.spec.id, found.len), (spec.id, spelling.len()), "{spelling}");
        }
    }
}

#[test]
fn response_files_are_split_as_clang_splits_them() {
    let text = br#"a\ b 'c\'d' "" e#f"g h" 'open end"#;
    assert_eq!(response::split(text), ["a b", "c'd", "e#fg h", "open end"]);
    let text = br#"C:\a\b "x y" \"q\\\" "a""b" "" "d\\""#;
    assert_eq!(response::split_windows(text), [r"C:\a\b", "x y", r#""q\""#, "a\"b", "", r"d\"]);
}

#[test]
fn response_files_nest_and_may_be_saved_in_any_way() {
    let directory = tempfile::tempdir().unwrap();
    let write = |name: &str, bytes: &[u8]| fs::write(directory.path().join(name), bytes).unwrap();
    let wide = |unit: fn(u16) -> [u8; 2]| {
        "\u{feff}-DÄ\r\n".encode_utf16().flat_map(unit).collect::<Vec<_>>()
    };
    write("le", &wide(u16::to_le_bytes));
    write("be", &wide(u16::to_be_bytes));
    write("value", "\u{feff}\r\nout.o".as_bytes());
    write("outer", format!("@{0}/le @{0}/be", directory.path().display()).as_bytes());
    let args = read_in(directory.path(), "@DIR/outer -o @DIR/value @absent").unwrap();
    assert_eq!(show(&args), "Define(Ä) Define(Ä) Output(out.o) Input(@absent)");
}

#[test]
fn hopeless_response_files_are_refused() {
    let directory = tempfile::tempdir().unwrap();
    let root = directory.path().display();
    let write = |name: &str, text: &str| fs::write(directory.path().join(name), text).unwrap();
    write("cycle", &format!("@{root}/./cycle"));
    write("wide", "-\0c\0");
    for level in 0..30 {
        write(&format!("bomb{level}"), &format!("@{root}/bomb{} ", level + 1).repeat(2));
    }
    for (line, cause) in [
        ("@DIR/cycle", "includes itself"),
        ("@DIR/wide", "NUL byte"),
        ("@DIR/bomb0", "10000 in all"),
        ("@/dev/zero", "64 MiB"),
        ("@DIR", "Is a directory"),
    ] {
        let error = format!("{:#}", read_in(directory.path(), line).unwrap_err());
        assert!(error.contains(cause), "{line}: {error}");
    }
}

#[test]
fn config_files_go_first_and_resolve_from_their_own_dir() {
    let directory = tempfile::tempdir().unwrap();
    let clang = directory.path().join("clang");
    fs::create_dir(&clang).unwrap();
    let text = " # -DNO\r\n-O1 -I<CFGDIR>/inc \\\r\n  @more\n$-lm\n-DA='open\n-DB";
    fs::write(clang.join("gpu.cfg"), text).unwrap();
    fs::write(clang.join("more"), "-DMORE").unwrap();
    let args = read_in(directory.path(), "-O2 --config gpu.cfg a.c").unwrap();
    let expected = format!(
        "Optimize(1) IncludeDir({}/inc) Define(MORE) Define(A=open) Define(B) Optimize(2) \
         Config(gpu.cfg) Input(a.c) Library(m)",
        clang.display()
    );
    assert_eq!(show(&args), expected);
    let args = args.into_vec();
    assert!(args[0].quiet && !args[5].quiet);
    let error = read_in(directory.path(), "--config=other.cfg").unwrap_err().to_string();
    assert!(error.contains("write ./other.cfg"), "{error}");
}

fn any_word() -> impl Strategy<Value = OsString> {
    prop::collection::vec(1..=u8::MAX, 1..12).prop_map(OsString::from_vec)
}

fn option_like() -> impl Strategy<Value = OsString> {
    let spellings: Vec<_> = SPECS.iter().flat_map(|spec| spec.spellings).copied().collect();
    let tail = prop_oneof![Just(OsString::new()), Just("=a,b".into()), any_word()];
    (prop::sample::select(spellings), tail)
        .prop_map(|(spelling, tail)| [spelling.into(), tail].into_iter().collect::<OsString>())
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn rendered_arguments_parse_to_the_same(
        argv in prop::collection::vec(prop_oneof![option_like(), any_word()], 0..12)
    ) {
        let Ok(args) = parse(&argv) else { return Ok(()) };
        let options: Args = args.iter().filter(|arg| arg.id() != Opt::Input).cloned().collect();
        let rendered: Vec<_> = options.iter().flat_map(Arg::render).collect();
        prop_assert_eq!(show(&parse(&rendered).unwrap()), show(&options));
    }

    #[test]
    fn joined_words_split_to_the_same(argv in prop::collection::vec(any_word(), 0..12)) {
        prop_assert_eq!(response::split(&response::join(&argv)), argv);
    }
}
