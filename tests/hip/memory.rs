//! Tools start only where there is memory for them, and one that is killed runs again alone.

use std::fs::File;
use std::process::Child;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::{Sandbox, eventually};

/// `slow.c` waits for its header until the test closes the pipe.
fn with_sources() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("slow.c", "#include \"pipe\"\n").write("quick.c", "int x;\n");
    sandbox
}

/// The compilers that `fatcc` runs now.
fn tools(sandbox: &Sandbox, fatcc: &Child) -> Vec<Pid> {
    let pids = sandbox.tool("pgrep", &format!("-f -P {} -- -cc1", fatcc.id())).run().stdout;
    pids.lines().map(|pid| Pid::from_raw(pid.parse().unwrap()).unwrap()).collect()
}

/// Whether `fatcc` has a row in the ledger of memory, by the lock that it holds on that.
fn has_reserved(fatcc: &Child) -> bool {
    let files = std::fs::read_dir(format!("/proc/{}/fdinfo", fatcc.id())).unwrap();
    files.flatten().any(|file| {
        let open = format!("/proc/{}/fd/{}", fatcc.id(), file.file_name().display());
        std::fs::read_link(open).is_ok_and(|path| path.ends_with("memory"))
            && std::fs::read_to_string(file.path()).is_ok_and(|info| info.contains("lock:"))
    })
}

/// Starts `second` while `slow.c` is being compiled, and requires that it waits for that.
#[track_caller]
fn waits_for_slow(sandbox: &Sandbox, second: &str, memory: &str) {
    let start =
        |line| sandbox.fatcc(line).env("FATCC_MEMORY", memory).env("FATCC_JOBS", "2").spawn();
    let mut slow = start("-c slow.c");
    let pipe = File::create(sandbox.path("pipe")).unwrap();
    let mut waiting = start(second);
    eventually("the second asks for memory", || has_reserved(&waiting));
    // A later compile with no limit ends in the time that the second would have needed.
    sandbox
        .fatcc("-c quick.c -o other.o")
        .env("FATCC_CACHE", "off")
        .env("FATCC_JOBS", "1")
        .silent();
    assert!(tools(sandbox, &waiting).is_empty() && waiting.try_wait().unwrap().is_none());
    drop(pipe);
    assert!(slow.wait().unwrap().success() && waiting.wait().unwrap().success());
}

#[test]
fn the_limit_holds_across_processes_and_one_job_may_always_run() {
    waits_for_slow(with_sources().fifo("pipe"), "-c quick.c", "1");
}

#[test]
fn a_job_is_admitted_by_the_peak_that_it_had_last_time() {
    let sandbox = with_sources();
    // Clang keeps each element of the array.
    sandbox.write("large.c", "char data[] = {[24000000] = 1};\n").fifo("pipe");
    sandbox.fatcc("-fsyntax-only large.c").env("FATCC_TRACE", "trace").silent();
    let events: Vec<serde_json::Value> = serde_json::from_slice(&sandbox.read("trace")).unwrap();
    let peak = events[0]["args"]["peak_memory"].as_u64().unwrap();
    assert!(peak > 600 << 20, "{peak}");
    // That is room for two jobs that are new, but not for this one beside another.
    waits_for_slow(&sandbox, "-fsyntax-only -DAGAIN large.c", &peak.to_string());
}

#[test]
fn a_killed_tool_runs_again_alone_and_only_then_fails_the_build() {
    let sandbox = with_sources();
    sandbox.may_run_jobs_alone().fifo("pipe").fifo("other");
    sandbox.write("neighbour.c", "#include \"other\"\n");
    let start = |line| sandbox.fatcc(line).env("FATCC_EXPLAIN", "1").env("FATCC_JOBS", "1").spawn();
    let kill_tool = |fatcc: &Child| {
        eventually("the tool runs", || !tools(&sandbox, fatcc).is_empty());
        let tool = tools(&sandbox, fatcc)[0];
        kill_process(tool, Signal::KILL).unwrap();
        eventually("the tool is gone", || !tools(&sandbox, fatcc).contains(&tool));
    };

    let (mut neighbour, victim) = (start("-c neighbour.c"), start("-c slow.c"));
    let other = File::create(sandbox.path("other")).unwrap();
    kill_tool(&victim);
    eventually("it asks for memory again", || has_reserved(&victim));
    sandbox.clang(19, "-c quick.c").silent();
    assert!(tools(&sandbox, &victim).is_empty(), "it must wait for its neighbour");
    drop(other);
    sandbox.write("pipe", "int x;\n");
    let ended = victim.wait_with_output().unwrap();
    assert!(ended.status.success() && neighbour.wait().unwrap().success());
    assert!(String::from_utf8_lossy(&ended.stderr).contains("run again alone"));

    let victim = start("-c slow.c");
    kill_tool(&victim);
    kill_tool(&victim);
    let ended = victim.wait_with_output().unwrap();
    let said = String::from_utf8_lossy(&ended.stderr);
    assert!(ended.status.code() == Some(1) && said.contains("even when it ran alone"), "{said}");
}

#[test]
fn the_reader_of_a_pipe_leaves_the_memory_to_its_writer() {
    let sandbox = with_sources();
    sandbox.fifo("pipe");
    let mut reader = sandbox.fatcc("-c -x c pipe -o piped.o").env("FATCC_MEMORY", "1").spawn();
    eventually("the reader runs", || !tools(&sandbox, &reader).is_empty());
    assert!(!has_reserved(&reader));
    sandbox.fatcc("-E quick.c -o pipe").silent();
    assert!(reader.wait().unwrap().success());
}
