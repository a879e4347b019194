//! One build does not hold up another, and stays within the limits that it is given.

use std::fs::File;
use std::process::Child;

use rustix::process::{Pid, Signal, kill_process};

use super::bare;
use crate::support::{BARE, Cmd, FATCC, Sandbox, eventually};

/// Runs `command`, which must end though another compile does not.
#[track_caller]
fn finishes(mut command: Cmd) {
    let mut child = command.spawn();
    eventually("the other build ends", || child.try_wait().unwrap().is_some());
    assert!(child.wait().unwrap().success());
}

/// Starts a compile of `slow.c`, which holds its core until the returned pipe is closed.
fn hold(sandbox: &Sandbox, mut command: Cmd) -> (Child, File) {
    let child = command.spawn();
    (child, File::create(sandbox.path("pipe")).unwrap())
}

fn release((mut child, pipe): (Child, File)) {
    drop(pipe);
    assert!(child.wait().unwrap().success());
}

/// One test, since two that each held a core could wait for each other.
#[test]
fn builds_that_share_no_core_never_wait_for_each_other() {
    let sandbox = Sandbox::new();
    sandbox.write("slow.c", "#include \"pipe\"\n").write("quick.c", "").fifo("pipe");
    let affinity = rustix::thread::sched_getaffinity(None).unwrap();
    let cpus: Vec<_> = (0..1024).filter(|&cpu| affinity.is_set(cpu)).collect();
    assert!(cpus.len() > 1, "this test needs two cores");
    let pinned = |cpu: usize, source| {
        sandbox.tool("taskset", &format!("-c {cpu} {FATCC} -c {source}")).env("FATCC_CACHE", "off")
    };

    let held = hold(&sandbox, pinned(cpus[0], "slow.c"));
    finishes(pinned(cpus[1], "quick.c"));
    // A stopped build gives up its core as well.
    let pid = Pid::from_child(&held.0);
    kill_process(pid, Signal::STOP).unwrap();
    finishes(pinned(cpus[0], "quick.c"));
    kill_process(pid, Signal::CONT).unwrap();
    release(held);

    sandbox.write("Makefile", format!("%.o: %.c\n\tFATCC_CACHE=off {FATCC} -c $<\n"));
    let held = hold(&sandbox, sandbox.tool("make", "-B -j1 slow.o"));
    finishes(sandbox.tool("make", "-B -j1 quick.o"));
    release(held);
}

#[test]
fn a_signal_gives_the_jobservers_tokens_back() {
    let sandbox = bare();
    sandbox.write("a.hip", "#include \"pipe\"\n").fifo("pipe");
    let compile = format!("{FATCC} {BARE} --offload-arch=gfx906,gfx908 -c a.hip");
    sandbox.write("Makefile", format!("a.o:\n\t+echo $$$$ >pid; exec {compile}\n"));
    let make = sandbox.tool("make", "-s -j3").spawn();
    let pid = || std::fs::read_to_string(sandbox.path("pid")).ok()?.trim().parse::<i32>().ok();
    let children = |pid| sandbox.tool("pgrep", &format!("-c -P {pid} clang")).run().stdout;
    eventually("all three passes run", || pid().is_some_and(|pid| children(pid) == "3\n"));
    kill_process(Pid::from_raw(pid().unwrap()).unwrap(), Signal::TERM).unwrap();
    let said = String::from_utf8(make.wait_with_output().unwrap().stderr).unwrap();
    // At its end, make counts its tokens and complains of any that is missing.
    assert!(said.contains("Terminated") && !said.contains("jobserver tokens"), "{said}");
}

#[test]
fn threads_and_memory_follow_the_jobs_that_run() {
    let sandbox = Sandbox::new();
    let sources: Vec<_> = (0..40).map(|number| format!("{number}.c")).collect();
    for source in &sources {
        sandbox.write(source, "int x;");
    }
    let mut child = sandbox
        .tool("prlimit", &format!("--as=1024000000 {FATCC} -c {}", sources.join(" ")))
        .env("FATCC_JOBS", "2")
        .spawn();
    let threads = format!("/proc/{}/task", child.id());
    let mut most = 0;
    eventually("the compile ends", || {
        // Only at first are there also threads that hash clang's libraries.
        if sandbox.path("0.o").exists() {
            most = most.max(std::fs::read_dir(&threads).map_or(0, Iterator::count));
        }
        child.try_wait().unwrap().is_some()
    });
    assert!(child.wait().unwrap().success() && sandbox.path("39.o").exists());
    assert!((2..16).contains(&most), "{most} threads");
}
