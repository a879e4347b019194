//! Reports on traces whose every figure is known.

use serde_json::{Value, json};

use super::{miss, report};
use crate::support::Sandbox;

fn with_trace(events: impl IntoIterator<Item = Value>) -> Sandbox {
    let sandbox = Sandbox::new();
    let events = Vec::from_iter(events.into_iter().map(|event| event.to_string()));
    sandbox.write("trace.json", format!("[\n{}\n]\n", events.join(",\n")));
    sandbox
}

/// Four files at once, of which one goes on alone. An hour later comes another build.
fn two_builds() -> Sandbox {
    let light =
        ["a", "b", "c"].map(|it| miss(&format!("/p/src/{it}.hip"), 0, 10, "'common.h' changed"));
    let rest = [miss("/p/src/big.hip", 0, 40, "'big.h' changed")];
    let earlier = miss("/p/old/a.hip", 0, 0, "it is new");
    let mut events = Vec::from_iter(light.into_iter().chain(rest).chain([earlier]));
    events[4]["ts"] = (events[0]["ts"].as_u64().unwrap() - 3_600_000_000).into();
    with_trace(events)
}

#[test]
fn the_summary_has_the_tail_the_idle_cores_and_the_remedies() {
    let sandbox = two_builds();
    insta::assert_snapshot!(sandbox.fatctl("report trace.json").silent().stdout);
    let timeline = &report(&sandbox, "trace.json")["timeline"];
    assert_eq!(timeline["idle_core_us"], 90_000_000);
    assert_eq!(timeline["busy_cores"][59], json!({"front_end": 4.0}));
    assert_eq!(timeline["busy_cores"][60], json!({"front_end": 1.0}));
}

#[test]
fn a_trace_that_is_cut_short_gives_what_it_has() {
    let sandbox = two_builds();
    let whole = sandbox.read("trace.json");
    for (lost, jobs) in [(3, 5), (40, 4)] {
        sandbox.write("cut.json", &whole[..whole.len() - lost]);
        let summary = report(&sandbox, "cut.json");
        assert_eq!((&summary["jobs"], &summary["is_cut_short"]), (&jobs.into(), &true.into()));
    }
    for text in ["", "[", "[]", "{}", "[1]", "\0\u{1b}[2J"] {
        sandbox.write("bad.json", text);
        sandbox.fatctl("report bad.json").fails().says("bad.json: it holds no job of fatcc's");
    }
    sandbox.fatctl("report absent").fails().says("absent: cannot read it");
    sandbox.fatctl("report trace.json --html trace.json").fails().says("is the trace");
    assert_eq!(sandbox.read("trace.json"), whole);
}

/// As format version 1 has them.
#[test]
fn a_trace_of_the_first_release_opens() {
    let event = |name: &str, cat, ts, why| json!({"name": name, "cat": cat, "ph": "X", "ts": ts, "dur": 2_000_000, "pid": 7, "tid": 0, "args": {"why": why}});
    let sandbox = with_trace([
        event("compile a.hip for gfx906", "compile", 0, "missed: 'a.h' changed; split at bitcode"),
        event("generate a.hip for gfx906", "generate", 2_000_000, "missed: its input is new"),
        event("device link a.hip for gfx906", "device link", 4_000_000, "hit"),
        event("compile a.hip for host", "compile", 0, "not cached: it has the option -v"),
    ]);
    let summary = report(&sandbox, "trace.json");
    assert_eq!([&summary["hits"], &summary["misses"], &summary["bypasses"]], [1, 1, 1]);
    assert_eq!(summary["causes"][0]["reason"], "'a.h' changed");
    assert_eq!(summary["causes"][0]["cpu_us"], 6_000_000);
    assert_eq!(summary["timeline"]["cores"], 2);
    sandbox.fatctl("report trace.json").silent().prints("wall times stand in");
}

#[test]
fn no_number_is_too_large() {
    let mut event = miss("a.hip", 0, 1, "it is new");
    for path in [
        "/ts",
        "/dur",
        "/args/cpu_us",
        "/args/cores",
        "/args/peak_memory",
        "/args/activities_us/front_end",
    ] {
        *event.pointer_mut(path).unwrap() = u64::MAX.into();
    }
    let sandbox = with_trace([event.clone(), event, miss("b.hip", 0, 0, "it is new")]);
    sandbox.fatctl("report trace.json --html a.html").silent();
}

#[test]
fn the_report_of_many_jobs_is_as_short() {
    let job =
        |it: u64| miss(&format!("{it}.hip"), it / 4, 1 + it % 3, &format!("'{it}.h' changed"));
    let sandbox = with_trace((0..100_000).map(job));
    let text = sandbox.fatctl("report trace.json --html a.html").silent().stdout;
    assert!(text.starts_with("100000 jobs") && text.lines().count() < 50, "{text}");
    assert!(sandbox.read("a.html").len() < 200_000);
}
