//! Which sources share a warm compiler.

use super::Warmed;
use crate::hip::{SAXPY, SAXPY_KERNEL};
use crate::support::{CLANGS, Sandbox, WarmServer, holds};

const COMMON: &str =
    "#pragma once\n#include \"types.h\"\ninline const char* where() { return __FILE__; }\n";
const TYPES: &str =
    "// A comment.\n#ifndef TYPES_H\n#define TYPES_H\nstruct Shape { int sides; };\n#endif\n";

/// A header that takes clang so long that a compiler is kept after it at the second compile, if not the first.
fn slow() -> String {
    let class = |n| format!("struct S{n} {{ int a, b; int sum() {{ return a * b + a / b; }} }};\n");
    format!("{COMMON}{}", String::from_iter((0..12_000).map(class)))
}

const USES: &str = "const char* file = where();";

fn project(version: u32, flags: &str, common: &str) -> Warmed {
    let project = Warmed::new(version, flags);
    project.write("lib/common.h", common).write("lib/types.h", TYPES);
    project.write(
        "lib/a.h",
        "#ifndef A_H\n#define A_H\n#include \"common.h\"\nint from_a();\n#endif\n",
    );
    project.write("lib/b.h", "#pragma once\n#include \"common.h\"\nint from_b();\n");
    project
}

#[test]
fn a_new_source_shares_the_header_behind_its_own() {
    for version in CLANGS {
        let project = project(version, "", &slow());
        for name in ["b.hip", "c.hip"] {
            project.write(name, "#include \"lib/b.h\"\n");
            project.command_for(name).silent();
        }
        project.stats();
        project
            .source("/* A licence. */\n#include \"lib/a.h\"", USES)
            .build()
            .forked("lib/common.h");
        project.source("#include \"lib/common.h\"", USES).build().forked("lib/common.h");
    }
}

/// A compiler that had stopped ahead of the header would not be kept.
#[test]
fn macros_ahead_of_the_first_include_do_not_stop_clang_22_early() {
    let project = project(22, "", &slow());
    let head = "#ifndef PUBLIC\n#define PUBLIC\n#endif\n#include \"lib/a.h\"";
    project.after_another(&head.replace("a.h", "b.h"));
    project.source(head, USES).build().forked("lib/common.h");
}

#[test]
fn so_it_does_through_the_search_path_and_past_groups() {
    let project = project(19, "-Ilib", COMMON);
    let groups = "#ifndef PUBLIC\n#define PUBLIC\n#endif\n\
        #if defined(A) || !defined B\n#include <types.h>\n#else\n#error no\n#endif\n";
    project.after_another(&format!("{groups}#include <common.h>"));
    project.source(&format!("\n{groups}#include <a.h>"), USES).build().forked("common.h");
}

#[test]
fn a_header_is_not_lifted_where_that_would_show() {
    let circle = "#pragma once\n#include \"b.h\"\nint after_b = __COUNTER__;\n";
    let asks = "#pragma once\n#ifdef A_H\nint inside_a;\n#endif\n";
    let warns = "#pragma once\ntemplate <class T> void idle(T) { T unused; }\n";
    for (flags, common, own, tail) in [
        ("", circle, "b.h", ""),
        ("", asks, "a.h", ""),
        ("-DA_H", "#pragma once\nint never;\n", "a.h", ""),
        ("-Wall", warns, "a.h", "void f() { idle(1); }"),
    ] {
        let project = project(19, flags, common);
        project.write("lib/b.h", "#pragma once\n#include \"common.h\"\nint in_b = __COUNTER__;\n");
        let head = format!("#include \"lib/{own}\"");
        project.source(&head, tail).build().says("a shared warm compiler did not fit");
        project.after(&head, tail).build().forked(&format!("lib/{own}"));
    }
    let project = project(19, "", "int GLUE = 1;\n#undef GLUE\n");
    project.source("#define GLUE once\n#include \"lib/a.h\"", "").build().ran.omits("did not fit");
    project.write("lib/all.h", "#define ALL\n#include \"a.h\"\n");
    let both = "#include \"lib/all.h\"\n#include \"lib/a.h\"";
    project.source(both, "").build().ran.omits("did not fit");
}

#[test]
fn the_name_and_the_unit_id_are_put_right_in_each_kind_of_output() {
    let starts = "int start(); static int started = start();";
    // The hash of the first id has 15 digits, and that of the second 16.
    for (version, flags) in [
        (15, "-cuid=18 -ffunction-sections"),
        (19, "-cuid=18"),
        (19, "-cuid=x -ffast-math"),
        (22, "-cuid=18 -ffast-math"),
        (22, "--offload-new-driver"),
        (19, "-fgpu-rdc"),
    ] {
        let project = project(version, flags, COMMON);
        project.after_another("#include \"lib/common.h\"");
        project.source("#include \"lib/common.h\"", starts).build().forked("lib/common.h");
    }
    let project = project(19, "-fgpu-rdc", COMMON);
    let hidden = "static __global__ void own() {} const void* address = (void*)own;";
    project.source("#include \"lib/common.h\"", hidden).build().says("its name or its unit id");
    project.after("#include \"lib/common.h\"", hidden).build().forked("lib/common.h");
}

#[test]
fn compiles_that_start_together_read_the_header_once() {
    let project = project(19, "", &slow());
    let names = ["b", "c", "d", "e"].map(|name| format!("{name}.hip"));
    let compiles = names.each_ref().map(|name| {
        project.write(name, "#include \"lib/b.h\"\n");
        project.command_for(name).arg("--cuda-host-only").spawn()
    });
    for compile in compiles {
        assert!(compile.wait_with_output().unwrap().status.success());
    }
    let counters: serde_json::Value = serde_json::from_str(&project.stats()).unwrap();
    assert_eq!(counters["warm_uses"], 3);
}

#[test]
fn real_headers_give_clangs_bytes() {
    let sandbox = Sandbox::new();
    let _server = WarmServer::start(sandbox.fatctl(""));
    sandbox
        .write("first.hip", SAXPY)
        .write("second-file.hip", format!("{SAXPY}\n#include <iostream>\n"));
    for (version, flags) in [(15, "-O3"), (22, "-O0")] {
        let line = |name| format!("{flags} --offload-arch=gfx90a -cuid={name} -c {name}.hip");
        sandbox.fatcc(&line("first")).on(version).ok();
        let second = sandbox.fatcc(&line("second-file")).on(version).env("FATCC_VERIFY", "1");
        let ran = second.env("FATCC_EXPLAIN", "1").ok();
        assert_eq!(ran.stderr.matches("forked a warm compiler").count(), 2, "{ran}");
        assert!(holds(&sandbox.read("second-file.o"), SAXPY_KERNEL));
        ran.says("verified").omits("again");
    }
}
