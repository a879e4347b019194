//! A plain Makefile.

use super::kit::{Kit, bare_flags};

/// As projects write it: a fixed path to hipcc, and sources and objects on one line.
const MAKEFILE: &str = "\
HIPCC = /opt/rocm/bin/hipcc
CPPFLAGS = -MMD -MP

demo: main.cpp kernel.o
\t$(HIPCC) $(HIPFLAGS) $^ -o $@

-include kernel.d
";

#[test]
fn the_toolchain_file_replaces_the_makefiles_hipcc() {
    let kit = Kit::awkward();
    for other in ["kernel.cpp", "kernel.cu"] {
        std::fs::remove_file(kit.path(other)).unwrap();
    }
    kit.write("Makefile", MAKEFILE);
    kit.assert_rebuilds("demo", || {
        let make = kit.tool("make", "-j2 -f").arg(kit.file("toolchain.mk")).line("-f Makefile");
        make.env("HIPFLAGS", bare_flags())
    });
    kit.assert_runs("demo");
}

#[test]
fn recipes_find_the_names_and_the_command_line_wins() {
    let kit = Kit::awkward();
    kit.write("Makefile", "all:\n\t@hipcc --version; $(CXX) --version; echo $(HIPCC)\n");
    let make = kit.tool("make", "HIPCC=mine -f").arg(kit.file("toolchain.mk")).line("-f Makefile");
    let ran = make.silent();
    assert_eq!(ran.stdout.matches("\nfatcc ").count(), 2, "{ran}");
    ran.prints("\nmine\n");
}
