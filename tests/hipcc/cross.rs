//! Programs for aarch64, run under qemu-user against a runtime that reports what it is given.

use std::os::unix::fs::symlink;

use super::cmake::{CURRENT_MAKE, DEBIAN_NINJA};
use super::kit::{GPU, Kit, bare_flags};
use crate::support::Sandbox;

const TRIPLE: &str = "aarch64-linux-gnu";
const SYSROOT: &str = "sys root";

/// A kit for aarch64, and a sysroot of Debian's cross libraries with the runtime among them.
fn cross_kit() -> Kit {
    let sandbox = Sandbox::new();
    sandbox.write(format!("{SYSROOT}/usr/lib/runtime.c"), include_str!("../fatbin/mock_runtime.c"));
    for dir in [&format!("usr/{TRIPLE}"), "usr/lib/gcc-cross"] {
        symlink(format!("/{dir}"), sandbox.path(SYSROOT).join(dir)).unwrap();
    }
    let build = sandbox.tool(format!("{TRIPLE}-gcc"), "-shared -fPIC runtime.c -o libamdhip64.so");
    build.within(SYSROOT).within("usr/lib").ok();
    Kit::set_up(sandbox, "kit", &format!("--target {TRIPLE} --sysroot '{SYSROOT}'"))
}

#[track_caller]
fn emulate(kit: &Kit, program: &str) -> crate::support::Ran {
    let qemu = kit.tool("qemu-aarch64", &format!("-L /usr/{TRIPLE} {program}"));
    let ran = qemu.env("LD_LIBRARY_PATH", kit.path(SYSROOT).join("usr/lib")).ok();
    ran.prints(&format!("amdhsa--{GPU}"));
    ran
}

#[test]
fn by_flag_and_by_name() {
    let kit = cross_kit();
    let line = format!("{} '--sysroot={SYSROOT}' main.cpp kernel.hip -o demo", bare_flags());
    for version in crate::support::CLANGS {
        kit.fatcc(&format!("--target={TRIPLE} {line}")).on(version).silent();
        emulate(&kit, "demo").prints("the program ran");
    }
    for name in ["fatcc", "hipcc"] {
        std::fs::remove_file(kit.path("demo")).unwrap();
        kit.named(&format!("{TRIPLE}-{name}"), &line).silent();
        emulate(&kit, "demo").prints("the program ran");
    }
}

#[test]
fn with_the_real_headers() {
    let kit = cross_kit();
    let source = "#include <hip/hip_runtime.h>\n#include <cstdio>\n\
                  __global__ void root(float* x) { *x = sqrtf(*x); }\n\
                  int main() { std::printf(\"char is %s\", char(-1) < 0 ? \"signed\" : \"unsigned\"); }";
    kit.write("real.hip", source);
    let line = format!("--offload-arch={GPU} '--sysroot={SYSROOT}' real.hip -o real");
    kit.named(&format!("{TRIPLE}-fatcc"), &line).silent();
    emulate(&kit, "real").prints("char is unsigned");
}

#[test]
fn by_cmakes_toolchain_file() {
    for cmake in [DEBIAN_NINJA, CURRENT_MAKE] {
        let kit = cross_kit();
        cmake.configure_hip_language(&kit).ok().omits("failed");
        kit.assert_rebuilds("build/demo", || cmake.build(&kit));
        emulate(&kit, "build/demo").prints("the program ran");
    }
}

#[test]
fn by_mesons_cross_file() {
    let kit = cross_kit();
    kit.write("meson.build", super::meson::PROJECT);
    let setup = kit.tool("meson", "setup build --cross-file kit/meson.ini");
    setup.arg(format!("-Dcpp_args={}", bare_flags())).ok().prints("cpu family: aarch64");
    kit.tool("ninja", "-C build").ok();
    emulate(&kit, "build/demo").prints("the program ran");
}

#[test]
fn by_makes_toolchain_file() {
    let kit = cross_kit();
    kit.write("Makefile", "demo: main.o k.o\n\t$(AR) rc k.a k.o\n\t$(HIPCC) main.o k.a -o $@\n");
    kit.write("k.hip", kit.read("kernel.hip"));
    kit.tool("make", "-f kit/toolchain.mk -f Makefile").env("HIPFLAGS", bare_flags()).silent();
    emulate(&kit, "demo").prints("the program ran");
}
