//! When a preamble is built and used. The outcome is always the plain compile's.

use rustix::process::{Pid, Signal, kill_process};

use super::Project;
use crate::support::{CLANGS, eventually, holds};

/// A second source that starts with one of the toolchain's headers, which has this text.
#[track_caller]
pub fn after_toolchain_header(flags: &str, header: &str, tail: &str) -> Project {
    let project = Project::new(flags);
    project.toolchain_header("h.h", header).second("#include <bits/h.h>", tail);
    project
}

/// The same for a header of the project's, which has a relative path and shows its warnings.
#[track_caller]
pub fn after_project_header(flags: &str, header: &str, tail: &str) -> Project {
    let mut project = Project::new(flags);
    project.variables.push(("FATCC_PREAMBLE", "all".into()));
    project.write("h.h", format!("{header}\n"));
    project.second("#include \"h.h\"", tail);
    project
}

#[test]
fn a_preamble_serves_another_file_on_each_clang() {
    for version in CLANGS {
        let mut project = Project::new("");
        project.version = version;
        project.toolchain_header(
            "h.h",
            "int list[] = {N, __COUNTER__, __INCLUDE_LEVEL__};\nconst char* where = __FILE__;",
        );
        project
            .second("#define N 1\n#include <bits/h.h>", "")
            .build()
            .counts("preambles_built", 2)
            .counts("preamble_uses", 2);
        let head = "\u{feff}// Another licence.\r\n\r\n#define N 1\r\n#include \"bits/h.h\" /* quoted */\r";
        project
            .source(head, "int here[] = {__LINE__, __COUNTER__};")
            .build()
            .counts("preambles_built", 0)
            .counts("preamble_uses", 2);
    }
}

#[test]
fn a_line_may_end_with_cr_alone() {
    let project = after_toolchain_header("", "int from_header;", "");
    let line = "int here = __LINE__;";
    project
        .source("// A licence.\r\r#include <bits/h.h>\rint next = __LINE__;", line)
        .build()
        .counts("preamble_uses", 2);
    let built = project.source("// Continued: \\\r#include <bits/h.h>", line).build();
    assert!(!holds(&built.counts("preamble_uses", 0).object, "from_header"));
}

#[test]
fn harmless_state_is_carried_over() {
    for (header, tail) in [
        (
            "#ifdef AGAIN\nint again;\n#else\nint once;\n#endif",
            "#define AGAIN\n#include <bits/h.h>",
        ),
        ("int order(); static int first = order();", "static int second = order();"),
        (
            "static __attribute__((device)) int count;",
            "__global__ void f() { ++count; }\nvoid* address() { return &count; }",
        ),
        (
            "inline auto twice = [](int x) { return 2 * x; };",
            "constexpr auto next = [](int x) { return x + 1; };\nauto *a = +twice, *b = +next;",
        ),
        (
            "#define V 1\n#pragma push_macro(\"V\")\n#undef V\n#pragma pop_macro(\"V\")",
            "int v = V;",
        ),
    ] {
        after_toolchain_header("", header, tail).build().counts("preamble_uses", 2);
    }
}

#[test]
fn only_a_listed_name_in_the_toolchains_own_directory_is_precompiled() {
    let project = Project::new("");
    for (path, name, uses) in [
        ("sys/stdio.h", "stdio.h", 0),
        ("root/usr/local/include/stdlib.h", "stdlib.h", 0),
        ("root/usr/include/library.h", "library.h", 0),
        ("root/usr/include/vector", "vector", 0),
        ("root/usr/include/beyond.h", "bits/../beyond.h", 0),
        ("root/usr/include/math.h", "math.h", 2),
    ] {
        project.toolchain_header("h.h", "").write(path, "int declared();\n");
        project.second(&format!("#include <{name}>"), "").build().counts("preamble_uses", uses);
    }
    project.toolchain_header("h.h", "#include <library.h>");
    let built = project.second("#include <bits/h.h>", "").build().counts("preamble_uses", 0);
    built.says("library.h' is not one of the toolchain's own headers");
}

#[test]
fn the_chosen_rocms_directory_is_the_toolchains_however_it_is_named() {
    let mut project = Project::new("");
    let version = "#define HIP_VERSION_MAJOR 6\n#define HIP_VERSION_MINOR 2\n";
    project.write("rocm/include/hip/hip_version.h", version);
    std::os::unix::fs::symlink("rocm", project.path("link")).unwrap();
    project.flags += &format!(" -isystem {}", project.path("link/include").display());
    let head = "#include <hip/hip_version.h>";
    project.second(head, "").build().counts("preamble_uses", 0);
    project.flags += " --rocm-path=rocm";
    project.second(head, "").build().counts("preamble_uses", 2);
}

#[test]
fn some_options_rule_a_preamble_out() {
    for (flags, why, uses) in [
        ("-g", "it has -g;", 0),
        ("-O0", "it has -O0", 1),
        ("-fgpu-rdc", "-fgpu-rdc", 0),
        ("-Wunused-macros", "it has -Wunused-macros", 0),
        ("-Wno-error -Werror=documentation", "it has -Werror=documentation", 0),
        ("-Wweak-vtables", "it has -Wweak-vtables", 0),
        ("-fkeep-static-consts", "it has -fkeep-static-consts", 0),
        ("-fprofile-instr-generate -fcoverage-mapping", "-fprofile-instr-generate", 1),
        ("--cuda-host-only", "used a preamble", 1),
        ("--cuda-device-only -o a.o", "used a preamble", 1),
    ] {
        let (header, tail) = ("inline int one() { return 1; }", "int two() { return one() + 1; }");
        after_toolchain_header(flags, header, tail).build().says(why).counts("preamble_uses", uses);
    }
    let mut project = Project::new("");
    project.variables.push(("FATCC_PREAMBLE", "off".into()));
    let built = project.toolchain_header("h.h", "").second("#include <bits/h.h>", "").build();
    built.says("FATCC_PREAMBLE is off").counts("preambles_built", 0);
}

#[test]
fn an_unused_macro_in_the_leading_lines_stays_an_error() {
    let project = Project::new("-Werror=unused-macros");
    project.second("#define UNUSED 1\n#include <stddef.h>", "").build_fails().says("a.hip:1:9");
}

#[test]
fn diagnostics_and_errors_are_the_plain_runs() {
    let header =
        "[[deprecated]] void old();\ntemplate <class T> int narrow(T big) { return 1 / T(0); }";
    let after = |tail| after_toolchain_header("", header, tail);
    after("#warning here").build().counts("preamble_uses", 2).says("a.hip:8:2");
    after("void f() { old(); }").build().says("deprecated");
    after("int broken = ;").build_fails().says("expected expression");
    after_project_header("", header, "int n = narrow(1);")
        .build()
        .says("ran again plainly: a diagnostic names the preamble");
}

#[test]
fn an_error_that_the_preamble_loses_comes_back_when_lld_fails() {
    let header =
        "void host_only();\ninline __attribute__((host, device)) void both() { host_only(); }";
    let project = after_toolchain_header("", header, "__global__ void f() { both(); }");
    project
        .build_fails()
        .says("ran again plainly: a later stage failed")
        .says("reference to __host__ function");
    project.build_fails().says("reference to __host__ function");
}

#[test]
fn a_preamble_follows_its_headers() {
    let project = Project::new("");
    project.toolchain_header("h.h", "#include <bits/n.h>\nint n = N;");
    project.toolchain_header("n.h", "#define N 1");
    project.second("#include <bits/h.h>", "").build().counts("preamble_uses", 2);
    project.toolchain_header("n.h", "#define N 2").build().counts("preambles_built", 2);
    project.write("inc/bits/n.h", "#define N 3\n");
    project.build().counts("preamble_uses", 0).says("'inc/bits/n.h' is not one of");
}

#[test]
fn the_longest_shared_run_of_includes_is_taken_in_time() {
    let project = Project::new("");
    for name in ["a", "b", "c"] {
        project.toolchain_header(name, &format!("int {name};"));
    }
    project.source("#include <bits/a>\n#include <bits/b>", "").build();
    let sizes = (0..5).map(|_| {
        let built = project.source("#include <bits/a>\n#include <bits/c>", "").build();
        built.ran.stderr.contains("of 2 includes")
    });
    assert_eq!(sizes.collect::<Vec<_>>(), [false, false, false, false, true]);
}

#[test]
fn the_toolchains_headers_at_the_top_of_another_header_are_precompiled() {
    let project = Project::new("");
    project.toolchain_header("guarded", "#ifndef G\n#define G\nint guarded;\n#endif");
    let all =
        |own| format!("#ifndef ALL_H\n#define ALL_H\n#include <bits/guarded>\n{own}\n#endif\n");
    project.write("all.h", all("int own = 1;")).write("sys/all.h", all("int own = 2;"));
    project.second("#include \"all.h\"", "").build().counts("preamble_uses", 2);
    let built = project.source("#include <all.h>", "").build();
    built.counts("preamble_uses", 2).counts("preambles_built", 0);

    project.toolchain_header("flips", "#ifdef FLIP\n#undef FLIP\n#else\n#define FLIP\n#endif");
    project.write("twice.h", "#include <bits/flips>\n");
    project.second("#include \"twice.h\"", "#ifdef FLIP\nint flipped;\n#endif");
    project.build().says("cannot be included twice");
    project.toolchain_header("nosy", "#pragma once\n#ifdef NOSY_H\nint knows;\n#endif");
    project.write("nosy.h", "#ifndef NOSY_H\n#define NOSY_H\n#include <bits/nosy>\n#endif\n");
    let built = project.second("#include \"nosy.h\"", "").build();
    assert!(holds(&built.says("has NOSY_H").object, "knows"));
}

#[test]
fn on_request_a_quoted_header_is_precompiled_from_the_sources_directory() {
    let project = after_project_header("", "const char* name = __FILE__;", "");
    project.write("inc/h.h", "#error the wrong one\n");
    project.build().counts("preamble_uses", 2);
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
    let object =
        project.second("", "__device__ int SIDE;").build().counts("preamble_uses", 2).object;
    assert!(holds(&object, "on_device_1") && holds(&object, "on_host_1"));
    project.write("pch.hpp", header(2));
    assert!(holds(&project.build().object, "on_device_2"));

    project.write("pch.hpp", "constexpr auto twice = [](int x) { return 2 * x; };\n");
    let tail = "constexpr auto next = [](int x) { return x + 1; };\nauto *a = +twice, *b = +next;";
    project.source("", tail).build().counts("preamble_uses", 0).says("pch.hpp' has a lambda");
}

#[test]
fn many_processes_build_one_preamble_once() {
    let project = Project::new("");
    project.toolchain_header("h.h", "int h;");
    project.source("#include <bits/h.h>", "").build();
    let start = |index| {
        project
            .command()
            .line(&format!("-o {index}.o {}", super::another(&format!("{index}"))))
            .env("FATCC_JOBS", "2")
            .spawn()
    };
    for child in (0..6).map(start).collect::<Vec<_>>() {
        assert!(child.wait_with_output().unwrap().status.success());
    }
    project.build().counts("preambles_built", 2).counts("preamble_uses", 12);
}

#[test]
fn a_warning_about_a_leading_comment_is_not_skipped() {
    let project = after_toolchain_header("-Wall -Werror", "", "");
    project.build().counts("preamble_uses", 2);
    project.source("/* reads data/*.bin */\n#include <bits/h.h>", "");
    project.build_fails().says("-Wcomment");
}

#[test]
fn nobody_waits_for_a_stopped_process_to_build_a_preamble() {
    // Slow enough to be stopped while it is built.
    let header = "constexpr int slow(int n) { return n < 2 ? n : slow(n - 1) + slow(n - 2); }\n\
                  static_assert(slow(24));";
    let project = after_toolchain_header("--cuda-host-only", header, "");
    let command = || project.command().env("FATCC_JOBS", "2").env("FATCC_EXPLAIN", "1");
    let mut builder = command().line(&super::another("stopped")).spawn();
    let pid = Pid::from_child(&builder);
    let builds = || project.tool("pgrep", &format!("-P {} -f emit-pch", builder.id())).run();
    eventually("it builds the preamble", || builds().status.success());
    kill_process(pid, Signal::STOP).unwrap();
    let ran = command().ok();
    kill_process(pid, Signal::CONT).unwrap();
    assert!(builder.wait().unwrap().success());
    ran.says("the process that builds it is stopped");
}

#[test]
fn includes_are_lifted_only_from_the_header_that_clang_reads() {
    let mut project = Project::new("");
    // Only C sources search this directory.
    project.variables.push(("C_INCLUDE_PATH", project.path("for-c").into()));
    project.toolchain_header("h.h", "#pragma once\nint stray;");
    project.write("for-c/all.h", "#include <bits/h.h>\n").write("root/usr/include/all.h", "");
    let built = project.second("#include <all.h>", "").build().says("found another header");
    assert!(!holds(&built.object, "stray"));
}

#[test]
fn a_users_own_precompiled_header_comes_before_the_forced_includes() {
    let mut project = Project::new("");
    project.write("pch.hpp", "#define NAME early\n").write("forced.h", "int NAME;\n");
    project.fatcc(&format!("{} -x c++-header pch.hpp -o p.pch", project.flags)).on(19).silent();
    project.flags += " -include forced.h -include-pch p.pch";
    assert!(holds(&project.build().object, "early"));
}
