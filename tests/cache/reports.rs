//! Settings, statistics and the trace.

use super::Project;

const SETTINGS: &str = "../home/.config/fatcc/fatcc.toml";

#[test]
fn settings_come_from_the_file_however_it_is_saved_and_variables_win() {
    let project = Project::new("");
    for text in [
        "explain = true\ncache_dir = \"here\"\n",
        "\u{feff}\r\nexplain = 1\r\n\r\ncache-dir = 'here'",
    ] {
        project.write(SETTINGS, text).fatctl("cache clear").silent();
        project.command().ok().says("missed: it is new");
        project.command().env("FATCC_EXPLAIN", "0").silent();
        project
            .fatctl("cache stats")
            .silent()
            .prints("work/here: ")
            .prints("3  Jobs found in the cache");
    }
}

#[test]
fn a_bad_setting_is_named_with_what_would_do() {
    let project = Project::new("");
    project
        .command()
        .env("FATCC_CACHE_SIZE", "lots")
        .fails()
        .says("FATCC_CACHE_SIZE must be a size such as");
    for (text, said) in [
        ("preambel = 'off'", "did you mean 'preamble'?"),
        ("preamble = 'some'", "must be one of off, system, all"),
        ("\njobs = ", "fatcc.toml': line 2"),
    ] {
        project.write(SETTINGS, text);
        project.command().fails().says(said);
    }
}

#[test]
fn one_trace_holds_the_jobs_of_many_processes() {
    let project = Project::new("");
    for _ in 0..2 {
        project.command().env("FATCC_TRACE", "trace.json").silent();
    }
    let events: Vec<serde_json::Value> =
        serde_json::from_slice(&project.read("trace.json")).unwrap();
    let host: Vec<_> =
        events.iter().filter(|event| event["name"] == "compile a.hip for host").collect();
    assert!(
        host[0]["pid"] != host[1]["pid"] && host[1]["args"]["why"] == "hit" && host[0]["ph"] == "X"
    );
    project.command().env("FATCC_TRACE", "a.d").ok().says("warning: cannot add to the trace");
    assert!(project.text("a.d").ends_with("a.hip\n"));
}

#[test]
fn stats_lead_with_the_hit_rate_and_the_time_and_count_the_reasons() {
    let project = Project::new("");
    project.fatctl("cache stats").silent().prints("Hit rate: no jobs so far");
    for flag in ["-O2", "-O2", "-O1", "-v"] {
        project.command().arg(flag).ok();
    }
    let text = project.fatctl("cache stats").silent().stdout;
    assert!(
        text.starts_with("Hit rate: ") && text.contains(" of 12 jobs)\nCPU time saved: "),
        "{text}"
    );
    assert!(text.contains("2  had changed options\n"), "{text}");
    let json = project.fatctl("cache stats --json").silent().stdout;
    let json: serde_json::Value = serde_json::from_str(&json).unwrap();
    assert!(
        json["saved_ms"].as_u64() > Some(0) && json["hit_rate"].as_f64() >= Some(0.25),
        "{json}"
    );
    assert!(
        json["miss_reasons"]["option_changed"] == 2
            && json["bypass_reasons"]["unlisted_option"] == 2
    );
}

#[test]
fn a_miss_is_explained_in_the_users_own_options() {
    let mut project = Project::new("");
    project.command().silent();
    for (flags, why) in [
        (" -fPIC", "the option -fPIC is new"),
        (" -fdiagnostics-color=never -DX=1", "the option -DX=1 is new"),
        (" -g", "the option -g is new"),
    ] {
        project.flags += flags;
        project.command().env("FATCC_EXPLAIN", "1").ok().says(&format!("missed: {why}"));
    }
    let ran = project.command().line("-gsplit-dwarf").env("FATCC_EXPLAIN", "1").ok();
    ran.says("no split: it has -gsplit-dwarf");
}
