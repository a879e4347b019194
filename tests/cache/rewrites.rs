//! The speed-ups' jobs in the plan and in the trace, and their part in a compile that fails.

use super::Project;

const HEAD: &str = "#include <bits/h.h>";

/// Its object is large enough for a split to be worth it.
const HEAVY: &str = "__device__ int table[8192] = {1};\n";

/// A project whose next compile is the second with its includes.
fn second(tail: &str) -> Project {
    let project = Project::new("-cuid=1 --target=x86_64-pc-linux-gnu");
    project.toolchain_header("h.h", "int twice(int);").second(HEAD, &format!("{HEAVY}{tail}"));
    project
}

/// Each job's tool, its action and its files, as `-###` shows them under `FATCC_EXPLAIN`.
fn preview(project: &Project) -> String {
    let text = project.command().arg("-###").env("FATCC_EXPLAIN", "1").ok().stderr;
    let is_telling = |word: &&String| {
        ["(", "<tmp>", "a.", "-emit-", "-include-pch", "-preamble-bytes", "gfx"]
            .iter()
            .any(|start| word.starts_with(start))
            || ["-o", "-cc1", "-flavor"].contains(&word.as_str())
    };
    let jobs = text.lines().filter(|line| line.starts_with(" \"")).map(|line| {
        let words = shlex::split(line).unwrap();
        words.iter().filter(is_telling).map(|word| format!("{word} ")).collect::<String>()
    });
    jobs.map(|job| format!("{}\n", job.trim_end())).collect()
}

#[test]
fn the_plan_shows_each_speed_up_s_jobs_and_showing_it_changes_nothing() {
    let project = second("");
    let building = preview(&project);
    assert_eq!(preview(&project), building);
    project.build().counts("preambles_built", 2);
    insta::assert_snapshot!(format!("{building}\n{}", preview(&project)));
}

#[test]
fn the_trace_has_a_row_for_each_of_those_jobs_and_the_causes() {
    let project = second("");
    let traced = || {
        project.command().env("FATCC_TRACE", "trace").silent();
        project.source(HEAD, HEAVY);
    };
    traced();
    traced();
    let events: Vec<serde_json::Value> = serde_json::from_slice(&project.read("trace")).unwrap();
    let last = |name: &str| events.iter().rfind(|event| event["name"] == name).expect(name);
    for name in
        ["precompile a.hip for host", "precompile a.hip for gfx906", "generate a.hip for gfx906"]
    {
        let first = events.iter().find(|event| event["name"] == name).expect(name);
        assert!(first["args"]["peak_memory"].as_u64() > Some(1 << 20), "{name}");
    }
    assert_eq!(last("embed a.hip")["cat"], "embed");
    assert_eq!(
        last("compile a.hip for host")["args"]["causes"],
        serde_json::json!(["file_changed", "not_worth_it"])
    );
}

#[test]
fn a_split_pass_with_an_error_runs_once() {
    let mut project = second("");
    project.variables.push(("FATCC_PREAMBLE", "off".into()));
    project.build().counts("back_end_misses", 2);
    project.source(HEAD, &format!("{HEAVY}int bad = absent;"));
    project.build_fails().says("error: use of undeclared").counts("reruns", 0);
}

#[test]
fn a_misspelt_name_gets_the_guess_that_the_plain_run_makes() {
    let project = Project::new("");
    project.toolchain_header("h.h", "struct Limits { static const int digits = 1; };");
    project.second(HEAD, "").build().counts("preamble_uses", 2);
    project.source(HEAD, "int f() { return digits; }");
    project.build_fails().says("did you mean 'Limits::digits'").says("ran again plainly");
}

#[test]
fn no_preamble_is_built_while_errors_are_being_mended() {
    let project = Project::new("");
    project.toolchain_header("h.h", "");
    for _ in 0..2 {
        project.source(HEAD, "int bad = absent;").build_fails().counts("preambles_built", 0);
    }
    project.source(HEAD, "").build();
    project.source(HEAD, "").build().counts("preamble_uses", 2);
}
