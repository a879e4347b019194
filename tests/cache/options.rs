//! Options, variables and side outputs.

use std::os::unix::fs::symlink;

use super::Project;
use crate::support::{FATCC, eventually, holds};

#[test]
fn options_count_however_they_arrive() {
    let mut project = Project::new("@flags --config ./config");
    project.write("flags", "-DA=1").write("config", "-DB=1").write("other/h.h", "");
    project.warm();
    project.write("flags", "-DA=2");
    project.build().missed("the option -DA=2 is new");
    project.write("config", "");
    project.build().missed("B=1 is gone");
    for (name, value, why) in
        [("CPATH", "other", "-Iother"), ("CCC_OVERRIDE_OPTIONS", "#+-DC", "-D C")]
    {
        project.variables.push((name, value.into()));
        project.build().missed(why);
    }
    project.variables.push(("UNRELATED", "1".into()));
    project.build().hit();
    project.flags += " -cuid=other";
    project.build().says("hit, with another unit id");
}

#[test]
fn the_programs_name_counts_through_the_plan() {
    let project = Project::new("");
    project.write("b.c", "int named(int x) { return x; }");
    symlink(FATCC, project.path("fatcc++")).unwrap();
    project.fatcc("-c b.c").silent();
    project.tool(project.path("fatcc++"), "-c b.c").ok();
    assert!(holds(&project.read("b.o"), "_Z5namedi"));
}

#[test]
fn the_bundles_variables_count_on_a_hit() {
    let mut project = Project::new("--offload-compress --cuda-device-only -o bundle");
    project.version = 22;
    project.command().ok();
    project.variables.push(("COMPRESSED_BUNDLE_FORMAT_VERSION", "2".into()));
    let ran = project.command().env("FATCC_EXPLAIN", "1").ok();
    assert_eq!(ran.stderr.matches(": hit").count(), 2, "{ran}");
    assert_eq!(project.read("bundle")[..5], *b"CCOB\x02");
}

#[test]
fn native_is_resolved_before_it_is_keyed() {
    let project = Project::new("-march=native");
    project.warm();
    project.command().arg("-###").ok().omits("native");
}

#[test]
fn a_file_that_an_option_names_is_an_input_or_stops_the_cache() {
    let project = Project::new("-Xarch_host -fsanitize=address -fsanitize-ignorelist=list");
    project.source("", "int peek(int* p) { return *p; }").write("list", "");
    let checked = project.warm().object;
    project.write("list", "fun:*peek*\n");
    assert!(project.build().says("'list' changed").object != checked);

    for (flag, why) in [
        ("-fuse-cuid=random", "it has -fuse-cuid=random"),
        ("-ftime-trace", "-ftime-trace"),
        ("-fmodules", "-fmodules"),
        ("-save-temps", "-E"),
    ] {
        let project = Project::new(flag);
        project.command().ok();
        let ran = project.command().env("FATCC_EXPLAIN", "1").ok();
        let mut compiles =
            ran.stderr.lines().filter(|line| line.starts_with("fatcc: compile a.hip for host"));
        assert!(
            compiles.any(|line| line.contains("not cached: it has") && line.contains(why)),
            "{ran}"
        );
    }
}

#[test]
fn clangs_own_precompiled_header_is_not_cached() {
    let project = Project::new("");
    project.write("h.hpp", "#define N 1\n").write("b.cpp", "int n = N;");
    project.fatcc("-x c++-header h.hpp -o h.pch").silent();
    project
        .fatcc("-include-pch h.pch -c b.cpp")
        .env("FATCC_EXPLAIN", "1")
        .ok()
        .says("not cached: it has -include-pch");
}

#[test]
fn side_outputs_come_back_and_the_depfile_names_todays_target() {
    let mut project =
        Project::new("-g -gsplit-dwarf --coverage -fstack-usage -fsave-optimization-record");
    project.command().ok();
    let sides: Vec<_> = project
        .list("")
        .into_iter()
        .filter(|name| !["a.hip", "a.o", "a.d"].contains(&&**name))
        .collect();
    assert!(
        ["a.dwo", "a.gcno", "a.su", "a.opt.yaml"]
            .iter()
            .all(|name| sides.contains(&name.to_string())),
        "{sides:?}"
    );
    let contents = |project: &Project| {
        sides.iter().map(|name| std::fs::read(project.path(name)).ok()).collect::<Vec<_>>()
    };
    let before = contents(&project);
    sides.iter().for_each(|name| drop(std::fs::remove_file(project.path(name))));
    project.flags += " -MT renamed";
    project.command().env("FATCC_EXPLAIN", "1").ok().omits("missed");
    assert!(contents(&project) == before && project.text("a.d").starts_with("renamed: a.hip"));
}

#[test]
fn diagnostics_are_replayed_in_the_style_asked_for_and_failures_are_not_stored() {
    let mut project = Project::new("");
    project.warm();
    project.flags += " -fcolor-diagnostics";
    project.build().hit();
    project.source("#warning mind", "").warm().says("\x1b[").says("mind");
    project.flags += " -fno-color-diagnostics";
    project.build().missed("another style").says("warning: mind");
    project.flags += " -Werror";
    for _ in 0..2 {
        project.build_fails().counts("hits", 0).says("error: mind");
    }
}

#[test]
fn a_list_behind_a_second_equals_sign_is_an_input() {
    let project = Project::new("-Xarch_host -fbasic-block-sections=list=list");
    project.write("list", "!other\n");
    project.warm();
    project.write("list", "!_Z4editv\n!!0\n");
    project.build().says("'list' changed");
}

#[test]
fn absolute_paths_in_diagnostics_name_todays_directory() {
    let project = Project::new("");
    for dir in ["one", "two"] {
        let line = "-ffile-compilation-dir=. -fdiagnostics-absolute-paths -c b.c";
        project
            .write(format!("{dir}/b.c"), "int f() {}")
            .fatcc(line)
            .within(dir)
            .ok()
            .says(&format!("/{dir}/b.c"));
    }
}

#[test]
fn an_option_that_the_tables_lack_keeps_its_job_out_of_the_cache() {
    for (flags, name, jobs) in [
        ("-Xclang -fmerge-functions", "-fmerge-functions", 2),
        ("-mllvm -internalize-public-api-file=list", "-internalize-public-api-file=list", 3),
        ("-Xoffload-linker --print-archive-stats=stats", "--print-archive-stats=stats", 1),
    ] {
        let project = Project::new(flags);
        project.write("list", "");
        project.command().ok();
        project.stats();
        let why = format!("not cached: fatcc does not know what {name} reads or writes");
        project.build().says(&why).counts("stepped_aside", jobs).counts("hits", 3 - jobs);
    }
}

#[test]
fn thin_link_bitcode_comes_back_on_a_hit() {
    let project = Project::new("-flto=thin -fthin-link-bitcode=a.thin");
    project.command().silent();
    let written = project.read("a.thin");
    std::fs::remove_file(project.path("a.thin")).unwrap();
    project.command().env("FATCC_EXPLAIN", "1").ok().omits("missed").omits("not cached");
    assert!(project.read("a.thin") == written);
}

#[test]
fn a_fat_binary_that_the_user_names_is_an_input() {
    let project = Project::new("--cuda-host-only -Xclang -fcuda-include-gpubinary -Xclang code");
    project.write("code", "first");
    project.command().silent();
    project.write("code", "other");
    assert!(holds(&project.build().says("'code' changed").object, "other"));
}

#[test]
fn a_response_file_for_the_front_end_is_followed() {
    let project = Project::new("-Wp,@outer");
    project.source("", "int NAME;").write("outer", "@inner").write("inner", "-DNAME=first");
    project.warm();
    project.write("inner", "-DNAME=other");
    assert!(holds(&project.build().missed("-DNAME=other is new").object, "other"));
}

#[test]
fn default_config_files_and_what_they_include_are_followed() {
    let mut project = Project::new("");
    project.flags += &format!(" --config-user-dir={}", project.path("configs").display());
    project.source("", "int NAME;").write("configs/readme", "").write("more/flags", "-DNAME=first");
    // A lowering is remembered only once its files are old enough to be trusted.
    let remembers = || {
        eventually("the lowering is remembered", || {
            project.command().silent();
            project.stats().contains("\"lowering_hits\": 1")
        });
    };
    remembers();
    project.write("configs/clang.cfg", "@../more/flags");
    assert!(holds(&project.build().object, "first"));
    remembers();
    project.write("more/flags", "-DNAME=other");
    assert!(holds(&project.build().object, "other"));
}

#[test]
fn an_action_that_writes_no_object_leaves_none() {
    let project = Project::new("-Xclang -ast-list");
    project.write("b.c", "int listed;");
    for _ in 0..2 {
        project.fatcc("-Xclang -ast-list -c b.c").silent().prints("listed");
        project.fatcc("-Xclang -fsyntax-only -c b.c").silent();
        project.command().silent().prints("scale");
        assert_eq!(project.list(""), ["a.d", "a.hip", "b.c"]);
    }
}
