//! A preamble is built only where it is likely to pay, and a failure costs little and only once.

use super::preambles::after_toolchain_header;
use super::{Built, Project};
use crate::support::BARE_SOURCE;

const HEAD: &str = "#include <bits/h.h>";

const REFUSED: &str = "#warning old\n#pragma GCC visibility push(hidden)";

/// Builds a source that the cache takes for another target's, and so for no rebuild.
#[track_caller]
fn build_new(project: &mut Project, head: &str, tail: &str) -> Built {
    project.flags += " -Imore";
    project.source(head, tail).build()
}

#[test]
fn four_new_sources_build_none_and_the_fifth_does() {
    let mut project = Project::new("");
    project.toolchain_header("h.h", "int h;");
    for built in [0, 0, 0, 0, 2] {
        build_new(&mut project, HEAD, "").counts("preambles_built", built);
    }
}

#[test]
fn the_second_source_builds_one_if_enough_others_lie_beside_it() {
    for (neighbours, built) in [(3, 0), (4, 2)] {
        let mut project = Project::new("");
        project.toolchain_header("h.h", "int h;");
        project.write("other.hip", BARE_SOURCE).write("host.cpp", format!("{HEAD}\n"));
        for index in 0..neighbours {
            project.write(format!("{index}.hip"), format!("{HEAD}\n"));
        }
        build_new(&mut project, HEAD, "").counts("preambles_built", 0);
        build_new(&mut project, HEAD, "").counts("preambles_built", built);
    }
}

#[test]
fn one_refusal_ends_the_other_passes_builds() {
    let mut project = after_toolchain_header("--offload-arch=gfx90a,gfx1030", REFUSED, "");
    project.variables.push(("FATCC_JOBS", "1".into()));
    project.build().counts("preambles_refused", 1).counts("preambles_built", 0);
}

#[test]
fn a_refusal_is_not_met_again_in_each_shorter_prefix() {
    let project = Project::new("");
    project.toolchain_header("a", "").toolchain_header("b", REFUSED).toolchain_header("c", "");
    let head = "#include <bits/a>\n#include <bits/b>\n#include <bits/c>";
    project.second(head, "").build().says("refused a preamble").counts("preamble_uses", 2);
    for _ in 0..4 {
        project.source(head, "").command().env("FATCC_EXPLAIN", "1").ok().omits("precompile");
    }
}

#[test]
fn the_toolchains_headers_are_precompiled_before_the_projects() {
    let mut project = Project::new("");
    project.variables.push(("FATCC_PREAMBLE", "all".into()));
    project.toolchain_header("h.h", "#pragma once\nint h;");
    project.write("all.h", format!("{HEAD}\n{REFUSED}\n"));
    let head = "#include \"all.h\"";
    project.second(head, "").build().counts("preambles_refused", 0).counts("preamble_uses", 2);

    project.write("all.h", format!("{HEAD}\nint own;\n"));
    for _ in 0..2 {
        project.source(head, "").command().ok();
    }
    project.stats();
    project.source(head, "").build().counts("preambles_built", 2).counts("preamble_uses", 2);
}

#[test]
fn a_preamble_rests_after_two_sources_in_a_row_ran_twice() {
    let mut project = after_toolchain_header("", "int h;", "");
    project.build().counts("preambles_built", 2);
    project.write("pops.h", "#if 0\n#pragma pop_macro(\"M\")\n#endif\n");
    let pops = "#include \"pops.h\"";
    for (tail, uses) in [(pops, 0), ("", 2), (pops, 0), (pops, 0)] {
        let built = build_new(&mut project, HEAD, tail).counts("preamble_uses", uses);
        assert_eq!(built.ran.stderr.contains("ran again plainly"), uses == 0, "{}", built.ran);
    }
    let built = build_new(&mut project, HEAD, pops);
    built.ran.says("no preamble: for other sources it may ask").omits("ran again plainly");
}

#[test]
fn sources_that_cannot_share_one_do_not_build_one_each() {
    let mut project = Project::new("");
    project.toolchain_header("h.h", "int h = SIZE;");
    let base = project.flags.clone();
    let mut attempts = Vec::new();
    for size in 0..6 {
        project.flags = format!("{base} -DSIZE={size}");
        let ran = project.source(HEAD, "").command().env("FATCC_EXPLAIN", "1").ok();
        attempts.push(ran.omits("built a preamble").stderr.contains("would not fit its options"));
    }
    assert_eq!(attempts, [false, false, false, false, true, false]);
    project.source(HEAD, "").build().counts("preambles_built", 2).counts("preamble_uses", 2);
}

#[test]
fn a_refusal_holds_for_other_targets() {
    let mut project = Project::new("");
    project.toolchain_header("h.h", "#include <library.h>").write("root/usr/include/library.h", "");
    project.second(HEAD, "").build().says("refused a preamble");
    project.flags += " -Dother_EXPORTS";
    let built = build_new(&mut project, HEAD, "").says("is not one of the toolchain's own");
    built.ran.omits("precompile");
}

#[test]
fn the_first_edits_to_a_heavy_source_build_none() {
    let project = Project::new("");
    project.toolchain_header("a.h", "int a();");
    let heavy = "template <class T> T same(T t) { return t; }\nint table[8192] = {1};
        __device__ int gpu_table[8192] = {1};\n";
    for _ in 0..8 {
        project.source("#include <bits/a.h>", heavy).command().silent();
    }
    assert!(project.stats().contains("\"preambles_built\": 0,"));
    project.source("#include <bits/a.h>", heavy).build().counts("preamble_uses", 1);
}
