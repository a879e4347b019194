//! What the passes say, and in which order.

use super::bare;
use crate::support::{BARE, BARE_SOURCE, CLANGS, FATCC, eventually};

const THREE: &str = "--offload-arch=gfx906,gfx908,gfx1030";

#[test]
fn what_all_passes_say_is_shown_once_and_the_rest_names_its_passes() {
    let sandbox = bare();
    let source = "#warning all\n#ifdef __HIP_DEVICE_COMPILE__\n#warning gpus\n#endif\n\
                  #ifdef __gfx908__\n#error one\n#endif\n#warning last\n";
    sandbox.write("a.hip", source);
    for version in CLANGS {
        let ran = sandbox.fatcc(&format!("{BARE} {THREE} -c a.hip")).on(version);
        let ran = ran.env("FATCC_ALL_ERRORS", "1").fails();
        let heads: Vec<_> =
            ran.stderr.lines().filter(|line| !line.starts_with([' ', '#'])).collect();
        let expected = [
            "a.hip:1:2: warning: all [-W#warnings]",
            "a.hip:3:2: warning: gpus [-W#warnings]",
            "fatcc: note: only when compiling for gfx1030, gfx906, gfx908",
            "a.hip:6:2: error: one",
            "fatcc: note: only when compiling for gfx908",
            "a.hip:8:2: warning: last [-W#warnings]",
            "3 warnings and 1 error generated.",
        ];
        assert_eq!(heads, expected);
        assert_eq!(sandbox.list(""), ["a.hip"]);
    }
}

#[test]
fn the_first_pass_that_fails_is_reported_as_by_clang_and_the_later_ones_stop() {
    let sandbox = bare();
    // A pass that reaches the pipe never ends by itself.
    let source = "#ifdef __gfx1030__\n#error first\n#else\n#include \"pipe\"\n#endif\n";
    sandbox.write("a.hip", source).fifo("pipe");
    let line = format!("{BARE} {THREE} -c a.hip");
    let ours =
        CLANGS.map(|version| sandbox.fatcc(&line).on(version).env("FATCC_JOBS", "4").fails());
    assert_eq!(sandbox.list("../tmp"), [""; 0]);
    for (version, ours) in CLANGS.into_iter().zip(ours) {
        assert_eq!(ours.stderr, sandbox.clang(version, &line).fails().stderr);
    }
}

#[test]
fn a_later_pass_that_fails_waits_for_the_earlier_ones() {
    let sandbox = bare();
    let source =
        "#warning all\n#ifdef __gfx1030__\n#include \"pipe\"\n#else\n#error rest\n#endif\n";
    sandbox.write("a.hip", source).fifo("pipe");
    let mut command = sandbox.fatcc(&format!("{BARE} {THREE} -c a.hip")).env("FATCC_JOBS", "4");
    let child = command.spawn();
    // Opening the pipe waits for the first pass, which goes on when it is closed.
    let pipe = std::fs::File::create(sandbox.path("pipe")).unwrap();
    let passes = || sandbox.tool("pgrep", &format!("-c -P {} clang", child.id())).run().stdout;
    eventually("only the first pass runs", || passes() == "1\n");
    drop(pipe);
    let said = String::from_utf8(child.wait_with_output().unwrap().stderr).unwrap();
    let heads: Vec<_> = said.lines().filter(|line| !line.starts_with([' ', '#'])).collect();
    let expected = [
        "a.hip:1:2: warning: all [-W#warnings]",
        "a.hip:5:2: error: rest",
        "fatcc: note: when compiling for gfx906",
        "1 warning and 1 error generated.",
    ];
    assert_eq!(heads, expected);
}

#[test]
fn sources_report_in_the_order_of_the_command_line() {
    let sandbox = bare();
    sandbox
        .write("a.hip", format!("#warning first\n{BARE_SOURCE}"))
        .write("b.c", "#warning second\n");
    let said = sandbox.fatcc(&format!("{BARE} {THREE} -c a.hip b.c")).ok().stderr;
    assert!(said.find("first").unwrap() < said.find("second").unwrap(), "{said}");
}

#[test]
fn an_undefined_device_symbol_is_reported_once_and_without_a_temporary_path() {
    let sandbox = bare();
    sandbox.write(
        "a.hip",
        format!("{BARE_SOURCE}__device__ void absent();\n__global__ void k() {{ absent(); }}"),
    );
    let ran = sandbox.fatcc(&format!("{BARE} {THREE} -c a.hip")).on(19).fails();
    assert_eq!(ran.stderr.matches("undefined hidden symbol: absent()").count(), 1, "{ran}");
    ran.omits("fatcc-run-").omits("only when");
}

#[test]
fn colour_is_for_terminals_unless_an_option_says() {
    let sandbox = bare();
    sandbox.write("a.hip", "#warning w\n");
    let line = format!("{BARE} {THREE} -fsyntax-only a.hip");
    let on_terminal = |flags: &str| {
        let script =
            sandbox.tool("script", "-qe /dev/null -c").arg(format!("{FATCC} {line} {flags}"));
        script.env("TERM", "xterm").ok().stdout
    };
    let coloured = on_terminal("");
    assert!(
        coloured.contains("\x1b[0;1;35mwarning: ") && coloured.matches("warning: ").count() == 1,
        "{coloured}"
    );
    assert!(coloured.rsplit('\x1b').next().unwrap().starts_with("[0m"), "the colour must end");
    assert!(!on_terminal("-fno-color-diagnostics").contains('\x1b'));
    sandbox.fatcc(&line).ok().omits("\x1b");
    sandbox.fatcc(&format!("{line} -fdiagnostics-color=always")).ok().says("\x1b[");
}

#[test]
fn a_crashed_tool_is_reported_with_its_command() {
    let sandbox = bare();
    sandbox.write("a.hip", "#ifdef __gfx908__\n#pragma clang __debug crash\n#endif\n");
    let ran = sandbox
        .fatcc(&format!("{BARE} {THREE} -c a.hip"))
        .env("LLVM_DISABLE_SYMBOLIZATION", "1")
        .on(19)
        .fails();
    ran.says("crashed (signal: ")
        .says("on a.hip for gfx908; its command was:\n \"")
        .says("-target-cpu gfx908");
    assert_eq!((sandbox.list(""), sandbox.list("../tmp")), (vec!["a.hip".to_owned()], vec![]));
}
