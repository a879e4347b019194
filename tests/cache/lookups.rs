//! A file that appears where a pass found none is a miss.

use std::fs;
use std::os::unix::fs::symlink;

use super::Project;
use super::inputs::let_stamps_age;

#[test]
fn a_new_header_that_shadows_an_old_one_misses() {
    let project = Project::new("-Inew/deep -iquote quoted -include forced.h");
    project.source(
        "#include <outer.h>\n#include \"sub/q.h\"\n#define NAME <computed.h>\n#include NAME",
        "",
    );
    project
        .write("sys/outer.h", "#include \"inner/a.h\"\n")
        .write("sys/inner/a.h", "#include \"b.h\"\n");
    for name in ["sys/b.h", "sys/sub/q.h", "sys/computed.h", "sys/forced.h", "inc/unrelated.h"] {
        project.write(name, "");
    }
    let_stamps_age();
    project.warm();
    project.write("inc/also-unrelated.h", "");
    project.build().hit();
    for (index, name) in [
        "sys/inner/b.h",
        "new/deep/outer.h",
        "inc/outer.h",
        "quoted/sub/q.h",
        "sub/q.h",
        "inc/computed.h",
        "forced.h",
    ]
    .iter()
    .enumerate()
    {
        project.write(name, format!("int shadow{index};\n"));
        project.build().missed("appeared");
    }
}

#[test]
fn has_include_that_turns_true_or_false_misses() {
    let project = Project::new("");
    project.write(
        "sys/probes.h",
        "#define HAS(name) __has_include(name)\n#define HAS_NEAR __has_include(\"near.h\")\n",
    );
    project.write("sys/asks.h", "#if __has_include(<from/system.h>)\nint from_system;\n#endif\n");
    for (head, name) in [
        ("#if __has_include(<direct.h>)", "inc/direct.h"),
        ("#include <asks.h>\n#if 0", "sys/from/system.h"),
        ("#include <probes.h>\n#if HAS(<wrapped.h>)", "inc/wrapped.h"),
        ("#include <probes.h>\n#if HAS_NEAR", "near.h"),
    ] {
        let without = project.source(&format!("{head}\nint found;\n#endif"), "").warm().object;
        project.write(name, "");
        assert!(project.build().missed("appeared").object != without, "{head}");
        fs::remove_file(project.path(name)).unwrap();
        assert!(project.build().object == without);
    }
}

#[test]
fn a_lookup_is_seen_in_a_file_with_cr_line_ends() {
    let project = Project::new("");
    for (probe, name) in [
        ("#if 0 || \\\r__has_include(<continued.h>)", "inc/continued.h"),
        ("#define QUOTE '\r#define HAS __has_include(<quoted.h>) // '\r#if HAS", "inc/quoted.h"),
    ] {
        project.write("sys/asks.h", format!("{probe}\rint found;\r#endif\r"));
        let without = project.source("#include <asks.h>", "").warm().object;
        project.write(name, "");
        assert!(project.build().missed("appeared").object != without, "{probe:?}");
    }
}

#[test]
fn has_include_of_a_macro_bypasses_the_cache() {
    let project = Project::new("");
    project.write(
        "inc/asks.h",
        "#define NAME <later.h>\n#if __has_include(NAME)\nint found;\n#endif\n",
    );
    project.source("#include <asks.h>", "").build().bypassed("asks __has_include about a macro");
}

#[test]
fn a_dangling_link_or_a_directory_that_becomes_a_header_misses() {
    let project = Project::new("");
    project
        .source("#include <link.h>\n#include <dir>", "")
        .write("sys/link.h", "")
        .write("sys/dir", "");
    project.write("inc/dir/file", "").write("far/file", "");
    symlink("../far/target.h", project.path("inc/link.h")).unwrap();
    let_stamps_age();
    project.warm();
    project.write("far/target.h", "int linked;");
    project.build().missed("'inc/link.h' appeared");
    fs::remove_dir_all(project.path("inc/dir")).unwrap();
    project.write("inc/dir", "int was_a_dir;");
    project.build().missed("'inc/dir' appeared");
}

#[test]
fn a_link_to_a_header_that_is_read_once_differs_from_a_copy() {
    let project = Project::new("");
    project
        .source("int sum = 0\n#include <a.h>\n#include <b.h>\n;", "")
        .write("sys/a.h", "#pragma once\n+1\n")
        .write("inc/c.h", "");
    symlink("../sys/a.h", project.path("inc/b.h")).unwrap();
    let linked = project.warm().object;
    project.tool("cp", "--remove-destination sys/a.h inc/b.h").silent();
    assert!(project.build().missed("was linked or copied").object != linked);
}
