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

/// Each way in which Makefiles name a compiler of ROCm's, and what it then runs.
const NAMINGS: &[(&str, &str, &str)] = &[
    ("HIPCXX ?= $(ROCM)/bin/hipcc", "$(HIPCXX)", "hipcc"),
    ("HIPCXX := $(ROCM)/bin/amdclang++ -x hip", "$(HIPCXX)", "fatcc++ -x hip"),
    ("HIPCXX = clang++-19", "$(HIPCXX)", "fatcc++"),
    ("", "$(HIPCXX)", "hipcc"),
    ("CXX = ccache $(ROCM)/llvm/bin/clang++", "$(CXX)", "ccache fatcc++"),
    ("override CC := $(ROCM)/lib/llvm/bin/amdclang", "$(CC)", "fatcc"),
    ("COMPILER = $(ROCM)/bin/hipcc $@ '$$a, b'", "$(COMPILER)", "hipcc all $a, b"),
    ("CXX = clang++-19", "$(CXX)", "clang++-19"),
    ("HIPCXX = nvcc", "$(HIPCXX)", "nvcc"),
    ("PRODUCT = out/bin/hipcc", "$(PRODUCT)", "out/bin/hipcc"),
];

#[test]
fn no_variable_leads_past_fatcc_even_in_a_recursive_build() {
    for kit in [Kit::new(), Kit::awkward()] {
        let bin = format!("{}/", kit.file("bin").display());
        kit.write("Makefile", "all:\n\t@$(MAKE) -s -C below\n");
        for (assignment, usage, expected) in NAMINGS {
            let makefile = format!("ROCM = /opt/rocm\n{assignment}\nall:\n\t@echo {usage}\n");
            kit.write("below/Makefile", makefile);
            let with_file = || kit.tool("make", "-s -f").arg(kit.file("toolchain.mk"));
            for make in [
                with_file().line("-f Makefile"),
                with_file().line("-f Makefile").within("below"),
                kit.in_shell("make -s"),
            ] {
                let ran = make.silent();
                assert_eq!(ran.stdout.replace(&bin, "").trim(), *expected, "{assignment}\n{ran}");
            }
        }
    }
}

#[test]
fn hipcxx_builds_with_fatcc_unless_the_command_line_says_otherwise() {
    let kit = Kit::new();
    let makefile = "HERE := $(dir $(firstword $(MAKEFILE_LIST)))\n\
                    HIPCXX = /opt/rocm/bin/amdclang++\n\
                    a.o:\n\t$(HIPCXX) $(HIPFLAGS) -c $(HERE)kernel.hip -o $@\n";
    kit.write("Makefile", makefile);
    kit.traced(kit.in_shell("make").env("HIPFLAGS", bare_flags())).silent();
    kit.assert_fatcc_did("kernel.hip for gfx90a");

    let dry = |compiler: &str| kit.in_shell("make -Bn").arg(format!("HIPCXX={compiler}"));
    dry("/opt/rocm/bin/hipcc").ok().says("runs without fatcc").prints("/opt/rocm/bin/hipcc ");
    dry(kit.file("bin/hipcc").to_str().unwrap()).silent();
}
