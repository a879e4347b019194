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
