//! Reports on real builds.

use serde_json::Value;

use super::report;
use crate::cache::Project;
use crate::support::{BARE_SOURCE, CLANGS, WarmServer};

fn traced(flags: &str) -> Project {
    let mut project = Project::new(flags);
    project.variables.push(("FATCC_TRACE", project.path("trace.json").into()));
    project
}

fn names(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap()).collect()
}

#[test]
fn a_changed_header_is_named_with_its_cost_and_the_figures_are_the_counters() {
    let project = traced("");
    let heavy = "template <int> void grows();\n__device__ int table[8192] = {1};";
    for name in ["a.hip", "b for host.hip"] {
        project.write(name, format!("#include \"common.h\"\n{BARE_SOURCE}{heavy}"));
    }
    for header in ["int a();", "int b();", "int b();"] {
        project.write("inc/common.h", header);
        project.command().env("FATCC_PREAMBLE", "off").arg("b for host.hip").silent();
    }
    project.command().arg("-save-temps").ok();
    let counters: Value = serde_json::from_str(&project.stats()).unwrap();
    let summary = report(&project, "trace.json");
    for (ours, theirs) in [("hits", "hits"), ("misses", "misses"), ("bypasses", "stepped_aside")] {
        assert_eq!(summary[ours], counters[theirs], "{ours}");
    }
    let saved = summary["saved_us"].as_object().unwrap();
    assert_eq!(Vec::from_iter(saved.keys()), ["cache", "split"]);
    let saved_ms = saved.values().map(|it| it.as_u64().unwrap()).sum::<u64>() / 1000;
    assert!(saved_ms.abs_diff(counters["saved_ms"].as_u64().unwrap()) < 30, "{summary}");
    let activities = summary["activities_us"].as_object().unwrap();
    assert!(["front_end", "llvm", "link"].iter().all(|it| activities.contains_key(*it)));
    let sum: u64 = activities.values().map(|it| it.as_u64().unwrap()).sum();
    assert!(sum.abs_diff(summary["cpu_us"].as_u64().unwrap()) < 100);
    assert_eq!(names(&summary["kernels"]), ["scale(float*, float)"]);
    assert!(names(&summary["files"]).contains(&"b for host.hip"));
    let mut causes = summary["causes"].as_array().unwrap().iter();
    let cause = causes.find(|it| it["reason"] == "'inc/common.h' changed").unwrap();
    assert_eq!((&cause["files"], &cause["cause"]), (&2.into(), &"file_changed".into()));
    let ran = project.fatctl("report trace.json").silent();
    ran.prints("  2  missed: 'inc/common.h' changed\n").prints("→ keep what changes often");
    ran.prints("\nMost memory\n");
}

#[test]
fn a_warm_compiler_s_saving_is_its_own() {
    let project = traced("");
    let _server = WarmServer::start(project.fatctl(""));
    project.write("inc/h.h", "int h();");
    for _ in 0..2 {
        project.source("#include \"h.h\"", "").command().silent();
    }
    assert!(report(&project, "trace.json")["saved_us"]["warm compiler"].as_u64() > Some(0));
}

#[test]
fn time_traces_add_the_headers_and_templates_of_all_passes() {
    for version in CLANGS {
        let mut project = traced("-ftime-trace -ftime-trace-granularity=0");
        project.version = version;
        let template =
            "template <int n> struct Deep : Deep<n - 1> {};\ntemplate <> struct Deep<0> {};";
        project.write("inc/deep.h", format!("{template}\nDeep<200> deep;"));
        project.source("#include \"deep.h\"", "").command().silent();
        let summary = report(&project, "trace.json");
        let traces = &summary["time_traces"];
        assert_eq!(traces["files"], 2, "{version}");
        assert_eq!(
            (names(&traces["headers"])[0], &traces["headers"][0]["count"]),
            ("inc/deep.h", &2.into())
        );
        assert_eq!(names(&traces["templates"]), ["Deep<>"]);
        assert!(
            traces["templates"][0]["cpu_us"].as_u64() <= traces["headers"][0]["cpu_us"].as_u64()
        );
        assert!(names(&traces["functions"]).contains(&"scale(float*, float)"));
        let activities = summary["activities_us"].as_object().unwrap();
        assert!(
            activities.contains_key("code_generation") && !activities.contains_key("whole_pass")
        );

        project.write("moved/other.json", "{}").tool("mv", "a.json moved").silent();
        assert_eq!(report(&project, "trace.json")["time_traces"]["files"], 1);
        assert_eq!(report(&project, "trace.json --time-trace .")["time_traces"]["files"], 2);
        project
            .fatctl("report trace.json --time-trace inc")
            .fails()
            .says("no file of -ftime-trace");
        project.fatctl("report moved/a.json").fails().says("go with --time-trace");
    }
}
