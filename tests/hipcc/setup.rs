//! `fatctl setup` itself. The other modules use what it writes.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use super::kit::Kit;
use crate::support::{FATCC, FATCTL, Sandbox};

#[test]
fn it_writes_the_names_that_were_asked_for() {
    let sandbox = Sandbox::new();
    sandbox.fatctl("setup kit").silent().prints("cmake --toolchain /").prints("--native-file");
    let names = "amdclang amdclang++ fatcc fatcc++ hipcc hipcc_cmake_linker_helper hipconfig";
    assert_eq!(sandbox.list("kit/bin").join(" "), names);
    let files = "bin compilers.mk env.sh lib meson.ini toolchain.cmake toolchain.mk";
    assert_eq!(sandbox.list("kit").join(" "), files);

    sandbox.fatctl("setup kit --clang-names --target aarch64-linux-gnu").silent();
    let ask = |name, line| sandbox.tool(sandbox.path("kit/bin").join(name), line).silent();
    ask("aarch64-linux-gnu-fatcc++", "-dumpmachine").prints("aarch64");
    ask("amdclang++", "--version").prints("\nfatcc ");
    ask("clang", "--version").prints("\nfatcc ");
}

#[test]
fn with_its_names_first_on_path_fatcc_still_finds_the_real_clang() {
    let kit = Kit::set_up(Sandbox::new(), "kit", "--clang-names");
    kit.in_shell(&format!("clang++ {} main.cpp kernel.hip -o demo", super::kit::bare_flags())).ok();
    kit.assert_runs("demo");
}

#[test]
fn a_second_run_makes_nothing_look_new() {
    let kit = Kit::new();
    let changed = || kit.file("toolchain.cmake").metadata().unwrap().modified().unwrap();
    let before = changed();
    kit.fatctl("setup kit/../kit/.").silent();
    assert_eq!(changed(), before);
}

#[test]
fn it_replaces_nothing_of_anothers() {
    for name in ["bin/hipcc", "toolchain.mk", "lib/cmake/hip-lang/hip-lang-config.cmake"] {
        let sandbox = Sandbox::new();
        sandbox.write(format!("kit/{name}"), "theirs");
        sandbox.fatctl("setup kit").fails().says(name).says("is not fatcc's");
        assert_eq!(sandbox.text(format!("kit/{name}")), "theirs");
        assert_eq!(sandbox.list("kit").len(), 1);
    }
}

#[test]
fn it_can_fill_the_directory_that_it_is_installed_in() {
    let sandbox = Sandbox::new();
    sandbox.write("own/bin/note", "").tool("cp", "").arg(FATCTL).arg("own/bin").ok();
    let setup = || sandbox.tool(sandbox.path("own/bin/fatctl"), "setup own");
    setup().fails().says("install it beside fatctl");
    sandbox.tool("cp", "").arg(FATCC).arg("own/bin").ok();
    setup().silent();
    sandbox.tool(sandbox.path("own/bin/hipcc"), "--version").silent().prints("HIP version");
}

#[test]
fn a_path_that_a_build_system_would_misread_is_refused() {
    let sandbox = Sandbox::new();
    for (name, cause) in [
        (&b"a$b"[..], "has a $ in it"),
        (b"a\"b", "has a \" in it"),
        (b"a,b", "has a , in it"),
        (b"a;b", "has a ; in it"),
        (b"a\nb", "printable UTF-8"),
        (b"a\xffb", "printable UTF-8"),
    ] {
        let setup = sandbox.fatctl("setup").arg(OsStr::from_bytes(name));
        setup.fails().says(cause).says("choose another directory");
    }
    sandbox.fatctl("setup kit --sysroot nowhere").fails().says("is not a directory");
    for (target, advice) in [("arm64", "aarch64-linux-gnu"), ("mips-linux-gnu", "the hosts are")] {
        let ran = sandbox.fatctl(&format!("setup kit --target {target}")).run();
        assert_eq!(ran.says(advice).status.code(), Some(2));
    }
    assert_eq!(sandbox.list(""), [""; 0]);
}
