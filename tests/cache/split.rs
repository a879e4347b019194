//! The split at bitcode.

use super::{Built, Project};
use crate::support::{BARE_SOURCE, CLANGS};

/// A header in a directory of its own is taken for a library, whose code is worth a split.
const LIBRARY: &str = "#include <library/all.h>";

/// Its object is large enough for the split to go on being worth it.
const HEAVY: &str = "__device__ int table[8192] = {1};\n__global__ void fused(float* p) { *p = p[1] * p[2] + p[3]; }\n";

/// With a template, even a short source may be heavy.
const GROWS: &str = "template <int> void grows();";

/// LLVM warns that it cannot do what the pragma asks.
const WARNED: &str = "__global__ void f(int* p, int n) {\n#pragma clang loop distribute(enable)\nfor (int i = 0; i < n; i++) p[p[i]] = i; }";

fn heavy(flags: &str, tail: &str) -> Project {
    let project = Project::new(flags);
    project.source(LIBRARY, &format!("{HEAVY}{tail}")).write("sys/library/all.h", "");
    project
}

/// The same for the host, and large enough to be worth a second front end under fast math.
const BOTH: &str = "#define X4(x) x x x x\n__device__ char text[] = X4(X4(X4(X4(X4(X4(\"a string of 20 bytes\"))))));
int host_table[32768] = {1};
__global__ void fused(float* p) { asm volatile(\"s_nop 1\"); *p = p[1] * p[2] + p[3]; }
float on_host(float* p) { asm volatile(\"nop\"); return p[1] * p[2] + p[3]; }\n";

impl Built {
    /// Requires of the pass for `target` that it says `what`.
    #[track_caller]
    fn pass(self, target: &str, what: &str) -> Self {
        let start = format!("fatcc: compile a.hip for {target}: ");
        let says = |line: &str| line.starts_with(&start) && line.contains(what);
        assert!(self.ran.stderr.lines().any(says), "{target}: {what}\n{}", self.ran);
        self
    }
}

#[test]
fn an_edit_to_host_code_skips_llvm_and_lld() {
    let project = heavy("", "");
    project.build().counts("back_end_misses", 2);
    project.source(&format!("{LIBRARY}\n\nint shifts_lines;"), HEAVY);
    project.build().counts("back_end_hits", 1).counts("hits", 1).counts("misses", 2);
    project.source(LIBRARY, &HEAVY.replace('+', "-"));
    project.build().counts("back_end_misses", 1).counts("hits", 0);
}

/// From the first edit on, each side's LLVM runs only for an edit to that side.
fn assert_each_side_is_spared(version: u32, flags: &str) {
    let mut project = Project::new(flags);
    project.version = version;
    project.flags = project.flags.replace('@', &project.path("").to_string_lossy());
    let write = |header: &str, tail: &str| {
        project.write("inc/h.h", header).write("sys/library/all.h", "");
        project.write("a.hip", format!("{LIBRARY}\n#include \"h.h\"\n{BARE_SOURCE}{tail}"));
        project.build().counts("reruns", 0)
    };
    let header = "inline __attribute__((host, device)) int one() { return 1; }\n";
    write(header, BOTH).counts("back_end_misses", 2);
    // Bitcode for a later link has the offset of each line of assembly.
    let moves_assembly = !flags.contains("-fgpu-rdc");
    let unused = if moves_assembly { "struct Unused;\n" } else { "" };
    let body = BOTH.replacen("*p = p[1]", "*p = p[4]", 1);
    write(&format!("{header}{unused}"), &body)
        .pass("host", "skipped LLVM")
        .pass("gfx906", "split at");
    let host = body.replace("return p[1]", "return p[5]");
    write(header, &host).pass("gfx906", "skipped LLVM").pass("host", "split at");
}

#[test]
fn an_edit_to_one_side_spares_the_others_llvm_on_each_clang() {
    for version in CLANGS {
        assert_each_side_is_spared(version, "-gdwarf-5 -ffile-prefix-map=@=/src -fdata-sections");
        assert_each_side_is_spared(version, "-g -fgpu-rdc -ffile-prefix-map=@=/src");
    }
}

#[test]
fn under_fast_math_too() {
    assert_each_side_is_spared(19, "-ffp-contract=fast");
    assert_each_side_is_spared(22, "-ffast-math -g -ffile-prefix-map=@=/src");
}

#[test]
fn the_object_is_the_same_under_the_flags_that_allow_a_split() {
    for flags in [
        "-O1 -g -gz",
        "-Os -ffp-contract=off",
        "-O3 -mllvm -amdgpu-function-calls=false -Wall -Werror",
    ] {
        heavy(flags, "").build().counts("back_end_misses", 2);
    }
}

#[test]
fn without_the_optimiser_only_the_gpus_are_split() {
    let built = heavy("-O0", "int unused[4]; void drops() { (void)&unused[1]; }").build();
    built
        .pass("gfx906", "split at bitcode")
        .pass("host", "no split: the host's code is not optimised");
}

#[test]
fn a_name_that_looks_like_a_checksum_stays() {
    let built = heavy("-g", "struct S { int abcdef0123456789abcdef0123456789; } named;").build();
    built.pass("host", "taken for a checksum").pass("gfx906", "split at bitcode");
}

#[test]
fn what_bitcode_does_not_carry_comes_from_the_whole_pass() {
    let prints = "extern \"C\" int printf(const char*, ...);
        void f() { printf(\"one\\n\"); printf(\"two\\n\"); printf(\"three\\n\"); }";
    for flags in ["", "-fdata-sections"] {
        let project = heavy(flags, &format!("{prints}\nint host_table[8192] = {{1}};"));
        project.build().pass("host", "LLVM has numbered the name .Lstr.");
    }
    let keeps = "const char* names[] = {\"one\", \"two\"};";
    heavy("-fdata-sections", keeps).build().ran.omits("again");
    heavy("-fgpu-rdc", "").build().pass("gfx906", "has left a trace");
}

#[test]
fn some_options_and_light_files_are_not_split() {
    heavy("-Rpass=inline", "").build().says("no split: it has -R").counts("back_end_misses", 0);
    let project = Project::new("");
    project.build().says("no split: LLVM has little to do");
    project.source("", HEAVY).build().counts("back_end_misses", 0);
    project.source("", HEAVY).build().counts("back_end_misses", 1);
    let short = Project::new("");
    short.source("", GROWS).build().counts("back_end_misses", 2);
}

#[test]
fn under_fast_math_a_warning_that_was_hidden_is_not_lost() {
    let hides = "#pragma clang diagnostic ignored \"-Wpass-failed\"";
    let mut project = heavy("-ffast-math -Wno-pass-failed", "");
    let write = |project: &Project, pragma: &str| {
        project.source(LIBRARY, &format!("{BOTH}{pragma}\n{WARNED}")).build()
    };
    write(&project, "").pass("gfx906", "only a key");
    project.flags = project.flags.replace("-Wno-pass-failed", "");
    project.write("inc/quiet.h", format!("{hides}\n"));
    project.write("inc/macro.h", format!("#define QUIET _Pragma({:?})\n", &hides[8..]));
    for (hidden, shown) in [
        (hides, ""),
        ("#include <macro.h>\nQUIET", "#include <macro.h>\n"),
        (
            "#pragma clang diagnostic push\n#include <quiet.h>",
            "#pragma clang diagnostic push\n#include <quiet.h>\n_Pragma(\"clang diagnostic pop\")",
        ),
    ] {
        write(&project, hidden).pass("gfx906", "only a key").ran.omits("loop not");
        write(&project, shown).says("loop not distributed").pass("gfx906", "warnings may not be");
    }
}

#[test]
fn whatever_llvm_has_to_say_comes_from_the_fused_job() {
    for (flags, tail, said) in [
        ("", "__global__ void f() { asm volatile(\"nonsense\"); }".to_owned(), "error: invalid instruction"),
        ("", "__global__ void f(int* p) { __attribute__((shared)) int big[99999]; big[*p] = 1; *p = big[p[1]]; }".into(), "error: local memory"),
        ("-Wno-pass-failed", format!("#pragma clang diagnostic error \"-Wpass-failed\"\n{WARNED}"), "error: loop not distributed"),
    ] {
        heavy(flags, &tail).build_fails().says(said);
    }
    let hidden = format!("#pragma clang diagnostic ignored \"-Wpass-failed\"\n{WARNED}");
    heavy("-Werror", &hidden).build().pass("gfx906", "since LLVM has a warning");
    for (version, flags) in [(15, "-g"), (22, "-O3"), (19, "-fgpu-rdc -g")] {
        let mut project = heavy(flags, WARNED);
        project.version = version;
        project.build().says("loop not distributed").pass("gfx906", "since LLVM has a warning");
    }
}

#[test]
fn llvms_warnings_are_stored_for_as_long_as_their_place_is_the_same() {
    let project = Project::new("");
    let build = |early: &str, warned: &str| {
        project
            .write("inc/early.h", early)
            .write("inc/warned.h", format!("#pragma once\n{warned}\n"));
        project.build().says("loop not distributed")
    };
    let includes = "#include \"early.h\"\n#include \"warned.h\"\n";
    project.write("a.hip", format!("{BARE_SOURCE}{includes}{BOTH}{GROWS}"));
    build("", WARNED).pass("gfx906", "since LLVM has a warning");
    let below = format!("{WARNED}{}struct Below;", "\n".repeat(20));
    build("struct Early;\n", &below).pass("gfx906", "warnings may not be");
    build("struct Other;\n", &below.replace("Below", "Later")).pass("gfx906", "skipped LLVM");
    for (early, above) in [("", "\n"), ("#include \"warned.h\"\n", "\n"), ("", "/* quoted */ ")] {
        build(early, &format!("{above}{below}")).pass("gfx906", "warnings may not be");
    }

    // A new neighbour does not try a back end first.
    project.write("b.hip", format!("{BARE_SOURCE}{BOTH}{GROWS}"));
    let neighbour = project.fatcc(&format!("{} -c b.hip", project.flags)).on(project.version);
    let neighbour = neighbour.env("FATCC_SPLIT", "off").env("FATCC_EXPLAIN", "1");
    neighbour.ok().says("only a key").omits("generate b.hip for gfx906");
}
