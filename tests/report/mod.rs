//! `fatctl report`.

mod builds;
mod page;
mod traces;

use serde_json::{Value, json};

use crate::support::Sandbox;

#[track_caller]
fn report(sandbox: &Sandbox, line: &str) -> Value {
    let ran = sandbox.fatctl(&format!("report --json {line}")).silent();
    serde_json::from_str(&ran.stdout).unwrap()
}

/// A front end that has missed, on a machine with four cores. Times are in seconds.
fn miss(file: &str, start: u64, took: u64, reason: &str) -> Value {
    let (ts, dur) = ((1_700_000_000 + start) * 1_000_000, took * 1_000_000);
    json!({
        "name": format!("compile {file} for gfx90a"), "cat": "compile", "ph": "X", "ts": ts,
        "dur": dur, "pid": start, "tid": 0,
        "args": {
            "cpu_us": dur, "activities_us": {"front_end": dur}, "cores": 4, "peak_memory": took << 20,
            "lookup": {"result": "miss", "cause": "file_changed", "text": reason},
        },
    })
}
