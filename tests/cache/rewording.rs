//! A result serves again when only comments have changed.

use super::{Built, Project};
use crate::support::{BARE_SOURCE, CLANGS};

const HEADER: &str =
    "/* @\n */\ninline __attribute__((host, device)) int one() { return 1; } // @\n";
const CODE: &str = "__global__ void k(int* p) { *p = one(); } // @\nint host() { return one(); }\n";

/// Builds with one wording in place of each `@`, and then with a longer one.
fn reworded(project: &Project, header: &str, code: &str) -> Built {
    let write = |wording: &str| {
        let source = format!("#include \"h.h\"\n{BARE_SOURCE}{code}");
        project.write("inc/h.h", header.replace('@', wording));
        project.write("a.hip", source.replace('@', wording));
    };
    write("old");
    project.command().ok();
    project.stats();
    write("new and longer");
    project.build()
}

#[test]
fn reworded_comments_are_a_full_hit() {
    let project = Project::new("-Wall -ffile-prefix-map==");
    reworded(&project, HEADER, CODE).hit().says("hit, since only comments changed");
    project.build().hit().ran.omits("comments");
}

#[test]
fn under_debug_information_the_checksums_are_the_new_ones() {
    for (version, flags) in
        CLANGS.map(|it| (it, "-gdwarf-5")).into_iter().chain([(19, "-g -fgpu-rdc")])
    {
        let mut project = Project::new(flags);
        project.version = version;
        reworded(&project, HEADER, CODE).counts("hits", 2);
    }
}

#[test]
fn a_comment_that_clang_may_look_at_is_a_miss() {
    let documents = "#pragma clang diagnostic warning \"-Wdocumentation\"\n";
    let assembly = "// @\n__global__ void k() { asm volatile(\"s_nop 1\"); }\n";
    for (flags, header, code, why) in [
        ("", "", "int moved = /* @ */ __builtin_COLUMN();\n", "changed"),
        ("-Wall", "", "void f() { int unused; } // @\n", "a diagnostic may quote those"),
        ("-Wdocumentation", "", "/// \\param @\nvoid f();\n", "make clang read those"),
        ("", documents, "/// \\param @\nvoid f();\n", "changed"),
        ("-Wno-c23-extensions", "// @\n", "char text[] = {\n#embed \"inc/h.h\"\n};\n", "changed"),
        ("-g -gembed-source", HEADER, CODE, "it has -gembed-source"),
    ] {
        reworded(&Project::new(flags), header, code).missed(why);
    }
    let linked = Project::new("-Wall -fdiagnostics-absolute-paths");
    linked.write("inc/real.h", "").tool("ln", "-s real.h inc/h.h").silent();
    reworded(&linked, "void f() { int unused; } // @\n", "").missed("a diagnostic may quote");
    let long = format!("// @\nvoid f(volatile int* p) {{\n{}}}\n", "*p = 1;\n".repeat(200));
    reworded(&Project::new("-g -gz"), "", &long).says("-gz hides the checksum");
    reworded(&Project::new("-fgpu-rdc"), "", assembly).counts("misses", 1).says("inline assembly");
}
