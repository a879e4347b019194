//! Each hazard of a preamble: the outcome is the plain compile's, whether or not one is used.

use super::{Built, Project};
use crate::support::{CLANGS, holds};

const PRELUDE: &str = "#define DEVICE __attribute__((device))\n#define GLOBAL __attribute__((global))\n\
                       struct dim3;\n";

impl Project {
    /// Shows the cache `head` once, and builds a second source with it.
    #[track_caller]
    fn second(&self, head: &str, tail: &str) -> Built {
        self.source(head, "").command().run();
        self.stats();
        self.source(head, tail).build()
    }
}

/// The second source that starts with a system header of this text.
#[track_caller]
fn after_header(flags: &str, header: &str, tail: &str) -> Built {
    let project = Project::new(flags);
    project.write("sys/h.h", format!("{PRELUDE}{header}\n"));
    project.second("#include <h.h>", tail)
}

/// The same for a header of the project's, in which warnings show.
#[track_caller]
fn after_own_header(flags: &str, header: &str, tail: &str) -> Built {
    let mut project = Project::new(flags);
    project.variables.push(("FATCC_PREAMBLE", "all".into()));
    project.write("h.h", format!("{PRELUDE}{header}\n"));
    project.second("#include \"h.h\"", tail)
}

#[test]
fn a_preamble_serves_another_file_on_each_clang() {
    for version in CLANGS {
        let mut project = Project::new("");
        project.version = version;
        project.write(
            "sys/h.h",
            "int list[] = {N, __COUNTER__, __INCLUDE_LEVEL__};\nconst char* where = __FILE__;\n",
        );
        project
            .second("#define N 1\n#include <h.h>", "")
            .counts("preambles_built", 2)
            .counts("preamble_uses", 2);
        let head =
            "\u{feff}// Another licence.\r\n\r\n#define N 1\r\n#include \"h.h\" /* quoted */\r";
        project
            .source(head, "int here[] = {__LINE__, __COUNTER__};")
            .build()
            .counts("preambles_built", 0)
            .counts("preamble_uses", 2);
    }
}

#[test]
fn harmless_state_is_carried_over() {
    for (header, tail) in [
        ("#ifdef AGAIN\nint again;\n#else\nint once;\n#endif", "#define AGAIN\n#include <h.h>"),
        ("#pragma once\nint once;", "#include <h.h>"),
        ("int order(); static int first = order();", "static int second = order();"),
        (
            "#pragma clang fp contract(off)",
            "__global__ void f(float* p) { *p = p[1] * p[2] + p[3]; }",
        ),
        ("#pragma clang optimize off", "int slow(int x) { return x * 2; }"),
        ("#pragma GCC poison banned", "int banned;"),
        ("#pragma weak soft\nextern \"C\" void soft();", "void call() { soft(); }"),
        (
            "static DEVICE int count;",
            "__global__ void f() { ++count; }\nvoid* address() { return &count; }",
        ),
    ] {
        after_header("", header, tail).counts("preambles_built", 2);
    }
}

#[test]
fn the_audit_refuses_what_a_precompiled_header_forgets() {
    for (header, tail) in [
        (
            "static __attribute__((constant)) float coef[4];\ninline void* upload() { return coef; }",
            "__global__ void f(float* p) { *p = coef[1]; }",
        ),
        (
            "static auto first = [] {};",
            "static auto second = [] {};\ntemplate <class F> __global__ void f(F) {}\nvoid* g() { return (void*)f<decltype(second)>; }",
        ),
        ("#pragma GCC visibility push(hidden)", "int hidden;"),
        ("#pragma clang section data=\"odd\"", "int placed = 1;"),
    ] {
        let project = Project::new("");
        project.write("sys/h.h", format!("{header}\n"));
        project.second("#include <h.h>", tail).says("its audit gives other");
        project
            .source("#include <h.h>", tail)
            .build()
            .counts("preamble_uses", 0)
            .counts("preambles_refused", 0);
    }
    after_own_header("", "#pragma clang diagnostic push", "#pragma clang diagnostic pop")
        .says("its audit gives other diagnostics");
    after_own_header("-Wall", "class C { int idle; public: C() {} };", "")
        .says("its audit gives other diagnostics");
}

#[test]
fn a_header_that_prints_or_has_a_hazard_is_refused() {
    for (header, tail, why) in [
        ("#warning old", "", "give a warning"),
        (
            "#pragma pack(push, 1)",
            "struct S { char c; long l; }; int size = sizeof(S);\n#pragma pack(pop)",
            "refused a preamble",
        ),
        (
            "#define V 1\n#pragma push_macro(\"V\")\n#undef V",
            "#pragma pop_macro(\"V\")\nint v = V;",
            "push_macro",
        ),
        ("const char* base = __BASE_FILE__;", "", "__BASE_FILE__"),
        ("#define OLD 1\n#pragma clang deprecated(OLD)", "int old = OLD;", "clang deprecated"),
        (
            "inline const char* at(const char* f = __builtin_FILE()) { return f; }\ninline auto in() { return at(); }",
            "auto p = in();",
            "__builtin_FILE",
        ),
        ("const char* day = __DATE__;", "", "the date"),
        (
            "#pragma clang attribute push(__attribute__((cold)), apply_to = function)",
            "#pragma clang attribute pop",
            "no preamble",
        ),
    ] {
        after_own_header("", header, tail).counts("preamble_uses", 0).says(why);
    }
}

#[test]
fn some_options_rule_a_preamble_out() {
    for (flags, why, uses) in [
        ("-g", "-debug-info-kind", 0),
        ("-O0", "it has -O0", 1),
        ("-fgpu-rdc", "-fgpu-rdc", 0),
        ("-Wunused-macros", "-Wunused-macros", 0),
        ("-fprofile-instr-generate -fcoverage-mapping", "-fprofile-instrument", 1),
        ("-gline-tables-only", "used a preamble", 2),
    ] {
        after_header(flags, "inline int one() { return 1; }", "int two() { return one() + 1; }")
            .says(why)
            .counts("preamble_uses", uses);
    }
    let mut project = Project::new("");
    project.variables.push(("FATCC_PREAMBLE", "off".into()));
    project.write("sys/h.h", "");
    project.second("#include <h.h>", "").says("FATCC_PREAMBLE is off").counts("preambles_built", 0);
}

#[test]
fn diagnostics_and_errors_are_the_plain_runs() {
    let header =
        "[[deprecated]] void old();\ntemplate <class T> int narrow(T big) { return 1 / T(0); }";
    after_header("", header, "#warning here").counts("preamble_uses", 2).says("a.hip:8:2");
    after_header("", header, "void f() { old(); }").says("deprecated");
    after_own_header("", header, "int n = narrow(1);")
        .says("ran again plainly: a diagnostic names the preamble");
    after_header("", header, "int broken = ;").counts("reruns", 2).says("expected expression");
}

#[test]
fn an_error_that_the_preamble_loses_comes_back_when_lld_fails() {
    let header =
        "void host_only();\ninline __attribute__((host, device)) void both() { host_only(); }";
    let project = Project::new("");
    project.write("sys/h.h", format!("{header}\n"));
    project
        .second("#include <h.h>", "__global__ void f() { both(); }")
        .says("reference to __host__ function");
    project.build().says("reference to __host__ function");
}

#[test]
fn a_preamble_follows_its_headers() {
    let project = Project::new("");
    project.write("sys/h.h", "#include <n.h>\nint n = N;\n").write("sys/n.h", "#define N 1\n");
    project.second("#include <h.h>", "").counts("preamble_uses", 2);
    project.write("sys/n.h", "#define N 2\n");
    project.build().counts("preambles_built", 2);
    project.write("inc/n.h", "#define N 3\n");
    project.build().counts("preamble_uses", 0).says("'inc/n.h' is the project's");
}

#[test]
fn the_longest_shared_run_of_includes_is_taken_in_time() {
    let project = Project::new("");
    project.write("sys/a", "int a;").write("sys/b", "int b;").write("sys/c", "int c;");
    project.source("#include <a>\n#include <b>", "").build();
    let sizes = (0..5).map(|_| {
        project
            .source("#include <a>\n#include <c>", "")
            .build()
            .ran
            .stderr
            .contains("of 2 includes")
    });
    assert_eq!(sizes.collect::<Vec<_>>(), [false, false, false, false, true]);
}

#[test]
fn the_system_headers_at_the_top_of_a_project_header_are_precompiled() {
    let project = Project::new("");
    project
        .write("sys/guarded", "#ifndef G\n#define G\nint guarded;\n#endif\n")
        .write("sys/open", "static int GLUE(v, __COUNTER__);\n");
    project
        .write("all.h", "#ifndef ALL_H\n#define ALL_H\n#include <guarded>\nint own = 1;\n#endif\n");
    project.second("#include \"all.h\"", "").counts("preamble_uses", 2);
    project
        .write("all.h", "#ifndef ALL_H\n#define ALL_H\n#include <guarded>\nint own = 2;\n#endif\n");
    project.build().counts("preamble_uses", 2).counts("preambles_built", 0);

    project
        .write("sys/flips", "#ifdef FLIP\n#undef FLIP\n#else\n#define FLIP\n#endif\n")
        .write("twice.h", "#include <flips>\n");
    project
        .second("#include \"twice.h\"", "#ifdef FLIP\nint flipped;\n#endif")
        .says("cannot be included twice");
    project.write("sys/nosy", "#pragma once\n#ifdef NOSY_H\nint knows;\n#endif\n");
    project.write("nosy.h", "#ifndef NOSY_H\n#define NOSY_H\n#include <nosy>\n#endif\n");
    assert!(holds(&project.second("#include \"nosy.h\"", "").says("has NOSY_H").object, "knows"));
}

#[test]
fn on_request_a_quoted_header_is_precompiled_from_the_sources_folder() {
    let mut project = Project::new("");
    project.variables.push(("FATCC_PREAMBLE", "all".into()));
    project
        .write("inc/h.h", "#error the wrong one\n")
        .write("h.h", "const char* name = __FILE__;\n");
    project.second("#include \"h.h\"", "").counts("preamble_uses", 2);
    assert_eq!(project.list(""), ["a.hip", "h.h", "inc"]);
}

#[test]
fn a_users_own_precompiled_header_serves_every_pass() {
    let mut project = Project::new("");
    let header = |n| {
        format!(
            "#ifdef __HIP_DEVICE_COMPILE__\n#define SIDE on_device_{n}\n#else\n#define SIDE on_host_{n}\n#endif\n"
        )
    };
    project.write("pch.hpp", header(1));
    project
        .fatcc(&format!("{} -x c++-header pch.hpp -o pch.hpp.pch", project.flags))
        .on(19)
        .silent();
    project.flags += " -include-pch pch.hpp.pch";
    let object = project.second("", "__device__ int SIDE;").counts("preamble_uses", 2).object;
    assert!(holds(&object, "on_device_1") && holds(&object, "on_host_1"));
    project.write("pch.hpp", header(2));
    assert!(holds(&project.build().object, "on_device_2"));
}

#[test]
fn many_processes_build_one_preamble_once() {
    let project = Project::new("");
    project.write("sys/h.h", "int h;\n");
    project.source("#include <h.h>", "").build();
    let start =
        |index| project.command().line(&format!("-o {index}.o")).env("FATCC_JOBS", "2").spawn();
    for child in (0..6).map(start).collect::<Vec<_>>() {
        assert!(child.wait_with_output().unwrap().status.success());
    }
    project.build().counts("preambles_built", 2).counts("preamble_uses", 12);
}

#[test]
fn a_warning_about_a_leading_comment_is_not_skipped() {
    let project = Project::new("-Wall -Werror");
    project.write("sys/h.h", "");
    project.second("#include <h.h>", "").counts("preamble_uses", 2);
    project.source("/* reads data/*.bin */\n#include <h.h>", "").build().says("-Wcomment");
}
