//! Targets share a preamble of the toolchain's headers, unless their own options would change it.

use super::Project;
use super::preambles::after_toolchain_header;
use crate::support::{CLANGS, holds};

const HEAD: &str = "#include <bits/h.h>";

/// A project whose preamble of `header` is built, under `flags`.
#[track_caller]
fn with_preamble(flags: &str, header: &str) -> Project {
    let project = after_toolchain_header(flags, header, "");
    project.command().ok();
    project.stats();
    project
}

#[test]
fn other_directories_macros_and_maps_share_one_on_each_clang() {
    for version in CLANGS {
        let mut project = Project::new("");
        project.version = version;
        project.toolchain_header("h.h", "#include <memory.h>\nconst char* where = __FILE__;");
        project.write("root/usr/include/memory.h", "").write("other/memory.h/unrelated.h", "");
        project.write("other/own.h", "const char* own = __FILE__;\n");
        let (base, here) = (project.flags.clone(), project.path("").display().to_string());
        project.flags += " -Done_EXPORTS -ffile-prefix-map=/one=.";
        project.second(HEAD, "").build().counts("preambles_built", 2);

        project.flags = format!(
            "{base} -I{here}other -iquote quoted -isystem library -I{here}root/usr/include \
             -Dtwo_EXPORTS -DHALF=0.5 -ffile-prefix-map={here}other=/mapped"
        );
        let tail =
            "#include <own.h>\n#ifndef one_EXPORTS\ndouble half = HALF + two_EXPORTS;\n#endif";
        let built = project.source(HEAD, tail).build().says("found that a shared preamble fits");
        let built = built.counts("preambles_built", 0).counts("preamble_uses", 2);
        assert!(holds(&built.object, "/mapped/own.h") && holds(&built.object, "half"));

        let built = project.source(HEAD, "int whole = HALF;").build();
        built.ran.omits("precompile").says("a diagnostic names a macro option");
    }
}

#[test]
fn another_working_directory_shares_one_despite_a_relative_directory() {
    let project = with_preamble("", "int h;");
    project.write("build/inc/unrelated.h", "").write("build/a.hip", project.read("a.hip"));
    let command = || project.command().within("build");
    command().env("FATCC_EXPLAIN", "1").ok().says("used a preamble").omits("precompile");
    command().env("FATCC_CACHE", "off").line("-MF plain.d").ok();
    assert_eq!(project.text("build/a.d"), project.text("build/plain.d"));
}

#[test]
fn a_header_in_a_targets_directory_ends_the_sharing() {
    let header = "#include <bits/n.h>\n#define HAS(name) __has_include(name)\n\
                  #if __has_include(<plain.h>) || HAS(<deep/wrapped.h>)\nint found;\n#endif";
    let mut project = Project::new("");
    project.toolchain_header("n.h", "").toolchain_header("h.h", header);
    project.second(HEAD, "").build().counts("preambles_built", 2);
    let base = project.flags.clone();
    for (option, dir, name) in [
        ("-I", "shadows", "bits/n.h"),
        ("-isystem", "answers", "plain.h"),
        ("-idirafter", "late", "deep/wrapped.h"),
    ] {
        project.flags = format!("{base} {option} {dir}");
        project.write(format!("{dir}/bits/unrelated.h"), "");
        project.build().counts("preambles_built", 0).counts("preamble_uses", 2);
        project.write(format!("{dir}/{name}"), "int found;\n");
        let built = project.build().missed("appeared").counts("preamble_uses", 0);
        assert!(holds(&built.object, "found"));
    }
    project.flags = base;
    project.source(HEAD, "").build().counts("preambles_built", 0).counts("preamble_uses", 2);
}

#[test]
fn a_macro_that_the_headers_use_gets_a_preamble_of_its_own() {
    let header = "#define GLUE(a, b) a##b\n#ifdef NAMED\nint named;\n#endif\nint GLUE(pas, ted);\n\
                  #ifdef _OUTER\nint _OUTER;\n#endif\n#ifdef NDEBUG\nint quiet;\n#endif";
    let mut project = with_preamble("", header);
    let base = project.flags.clone();
    for (flags, symbol) in [
        ("-DNAMED", "named"),
        ("-Dpasted=renamed", "renamed"),
        ("-D_OUTER=INNER -DINNER=innermost", "innermost"),
        ("-DNDEBUG", "quiet"),
    ] {
        project.flags = format!("{base} {flags}");
        assert!(holds(&project.source(HEAD, "").build().counts("preamble_uses", 0).object, symbol));
        project.source(HEAD, "").build().counts("preambles_built", 2).counts("preamble_uses", 2);
    }
}

#[test]
fn a_changed_header_is_checked_against_the_macros_again() {
    let mut project = with_preamble("", "int h;");
    let base = project.flags.clone();
    project.flags = format!("{base} -DLATER");
    project.build().counts("preambles_built", 0).counts("preamble_uses", 2);
    project.flags = base;
    project.toolchain_header("h.h", "#ifdef LATER\nint later;\n#endif");
    project.build().counts("preambles_built", 2);
    project.flags += " -DLATER";
    assert!(holds(&project.build().says("does not fit its macros").object, "later"));
}

#[test]
fn a_target_that_defines_a_headers_guard_gets_nothing_from_inside_it() {
    let mut project = Project::new("");
    project.toolchain_header("h.h", "#pragma once\nint inside;");
    project.write("all.h", format!("#ifndef ALL_H\n#define ALL_H\n{HEAD}\n#endif\n"));
    project.second("#include \"all.h\"", "").build().counts("preamble_uses", 2);
    project.flags += " -DALL_H";
    assert!(!holds(&project.build().counts("preamble_uses", 0).object, "inside"));
}

#[test]
fn a_map_that_covers_the_headers_gets_a_preamble_of_its_own() {
    let flags = "-gline-tables-only -ffile-prefix-map=/elsewhere=.";
    let mut project = with_preamble(flags, "const char* where() { return __FILE__; }");
    let root = project.path("ro").display().to_string();
    project.flags += &format!(" -fdebug-prefix-map={root}=/debug");
    let built = project.build().counts("preambles_built", 0).counts("preamble_uses", 2);
    assert!(holds(&built.object, "/debug"));
    project.flags += &format!(" -fmacro-prefix-map={root}=/macro");
    let built = project.second(HEAD, "").build().counts("preamble_uses", 2);
    assert!(holds(&built.object, "/macro"));
}
