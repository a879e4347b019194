//! The split at bitcode.

use super::Project;
use crate::support::CLANGS;

/// A header in a directory of its own is taken for a library, whose code is worth a split.
const LIBRARY: &str = "#include <library/all.h>";

/// Its object is large enough for the split to go on being worth it.
const HEAVY: &str = "__device__ int table[8192] = {1};\n__global__ void fused(float* p) { *p = p[1] * p[2] + p[3]; }\n";

fn heavy(flags: &str, tail: &str) -> Project {
    let project = Project::new(flags);
    project.source(LIBRARY, &format!("{HEAVY}{tail}")).write("sys/library/all.h", "");
    project
}

#[test]
fn an_edit_to_host_code_skips_llvm_and_lld() {
    for version in CLANGS {
        let mut project = heavy("", "");
        project.version = version;
        project.build().counts("back_end_misses", 1);
        project.source(&format!("{LIBRARY}\n\nint shifts_lines;"), HEAVY);
        project.build().counts("back_end_hits", 1).counts("hits", 1).counts("misses", 2);
        project
            .source(LIBRARY, &HEAVY.replace('+', "-"))
            .build()
            .counts("back_end_misses", 1)
            .counts("hits", 0);
    }
}

#[test]
fn the_object_is_the_same_under_the_flags_that_allow_a_split() {
    for flags in [
        "-O0",
        "-O1 -g",
        "-Os -ffp-contract=off",
        "-O3 -mllvm -amdgpu-function-calls=false -Wall -Werror",
    ] {
        heavy(flags, "").build().counts("back_end_misses", 1);
    }
}

#[test]
fn some_options_and_light_files_are_not_split() {
    for flag in ["-ffp-contract=fast", "-ffast-math", "-Rpass=inline"] {
        heavy(flag, "").build().says("no split: it has -").counts("back_end_misses", 0);
    }
    heavy("-fgpu-rdc", "").build().counts("back_end_misses", 0);
    let project = Project::new("");
    project.build().says("no split: LLVM has little to do");
    project.source("", HEAVY).build().counts("back_end_misses", 0);
    project.source("", HEAVY).build().counts("back_end_misses", 1);
}

#[test]
fn whatever_llvm_has_to_say_comes_from_the_fused_job() {
    let unrolled = "__global__ void f(int* p, int n) {\n#pragma clang loop distribute(enable)\nfor (int i = 0; i < n; i++) p[p[i]] = i; }";
    for (flags, tail, said) in [
        ("", "__global__ void f() { asm volatile(\"nonsense\"); }".to_owned(), "error: invalid instruction"),
        ("", "__global__ void f(int* p) { __attribute__((shared)) int big[99999]; big[*p] = 1; *p = big[p[1]]; }".into(), "error: local memory"),
        ("", unrolled.into(), "loop not distributed"),
        ("-Werror", format!("#pragma clang diagnostic ignored \"-Wpass-failed\"\n{unrolled}"), "LLVM has a diagnostic"),
        ("-Wno-pass-failed", format!("#pragma clang diagnostic error \"-Wpass-failed\"\n{unrolled}"), "error: loop not distributed"),
    ] {
        let project = heavy(flags, &tail);
        let fails = said.starts_with("error: ");
        let built = if fails { project.build_fails() } else { project.build() };
        built.says(said).counts("reruns", 1);
    }
    let project = heavy("", unrolled);
    project.build();
    project
        .source(LIBRARY, &format!("{HEAVY}{unrolled}"))
        .build()
        .counts("reruns", 0)
        .says("last time LLVM has a diagnostic");
    project.source(LIBRARY, HEAVY).build();
    project.source(LIBRARY, HEAVY).build().counts("back_end_misses", 1);
}
