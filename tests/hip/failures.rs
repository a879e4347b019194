//! Which files a compile that fails leaves behind.

use std::fs::File;

use super::bare;
use crate::support::{BARE, BARE_SOURCE, eventually};

#[test]
fn a_later_pass_puts_no_file_in_place_while_an_earlier_one_may_fail() {
    let first_fails = "#ifdef __gfx906__\n#include \"pipe\"\n#error first\n#endif\n";
    for flags in ["-c -g -gsplit-dwarf", "-c -fstack-usage", "-S --cuda-device-only"] {
        let sandbox = bare();
        sandbox.write("a.hip", [BARE_SOURCE, first_fails].concat()).fifo("pipe");
        let line = format!("{BARE} --offload-arch=gfx906,gfx90a {flags} a.hip");
        let mut fatcc = sandbox.fatcc(&line).env("FATCC_JOBS", "3").spawn();
        let pipe = File::create(sandbox.path("pipe")).unwrap();
        let passes = || sandbox.tool("pgrep", &format!("-c -P {}", fatcc.id())).run().stdout;
        eventually("the later passes have ended", || passes() == "1\n");
        drop(pipe);
        assert_eq!(fatcc.wait().unwrap().code(), Some(1));
        assert_eq!(sandbox.list(""), ["a.hip", "pipe"], "{flags}");
    }
}

#[test]
fn a_source_is_built_even_if_one_that_writes_the_same_file_has_failed() {
    let sandbox = bare();
    sandbox.write("a.c", "int a = one;").write("d/a.c", "int b = two;").write("good.c", "int c;");
    for flags in ["", "-MD -MF all.d", "--serialize-diagnostics all.dia"] {
        sandbox.fatcc(&format!("{flags} -c a.c d/a.c good.c")).fails().says("'one'").says("'two'");
        std::fs::remove_file(sandbox.path("good.o")).unwrap();
    }
    sandbox.fatcc("--serialize-diagnostics a.dia -c a.c").fails();
    sandbox.clang(19, "--serialize-diagnostics theirs.dia -c a.c").fails();
    assert_eq!(sandbox.read("a.dia"), sandbox.read("theirs.dia"));
}

#[test]
fn an_error_that_is_no_missing_header_gets_no_advice_on_the_cxx_library() {
    let sandbox = bare();
    sandbox.write("a.hip", "int bad = absent;").write("root/empty", "");
    let line = format!("{BARE} --offload-arch=gfx906 --sysroot=root -c a.hip");
    sandbox.fatcc(&line).on(19).fails().says("absent").omits("C++ headers");
    sandbox.write("a.hip", "#include <cmath>").fatcc(&line).on(19).fails().says("C++ headers");
}

#[test]
fn a_value_that_is_spelt_like_the_output_s_option_is_a_value() {
    let sandbox = bare();
    let line = format!("{BARE} --offload-arch=gfx906 -cuid=1 -I -o -c a.hip");
    sandbox.fatcc(&format!("{line} -o -o")).on(19).silent();
    sandbox.hip_clang(19, &line).silent();
    assert!(sandbox.read("-o") == sandbox.read("a.o"));
}
