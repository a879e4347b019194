//! How many tools run at once, as the trace records it.

use rustix::process::{Pid, Signal, kill_process};

use super::bare;
use crate::support::{BARE, FATCC, Sandbox, eventually};

const GPUS: &str = "--offload-arch=gfx900,gfx906,gfx908,gfx90a,gfx1010,gfx1030";

/// The most tools that ran at one time.
fn peak(sandbox: &Sandbox) -> i32 {
    let events: Vec<serde_json::Value> = serde_json::from_slice(&sandbox.read("trace")).unwrap();
    let mut steps = Vec::new();
    for event in events.iter().filter(|event| event["cat"] == "compile") {
        // The middle of a job, since its ends are not measured under the lock.
        let (start, took) = (event["ts"].as_u64().unwrap(), event["dur"].as_u64().unwrap());
        steps.extend([(start + took * 2 / 5, 1), (start + took * 3 / 5, -1)]);
    }
    steps.sort();
    std::fs::remove_file(sandbox.path("trace")).unwrap();
    steps
        .iter()
        .scan(0, |running, (_, step)| Some(*running + step).inspect(|now| *running = *now))
        .max()
        .unwrap()
}

fn with_makefile(mark: &str) -> Sandbox {
    let sandbox = bare();
    let rule = format!(
        "export FATCC_TRACE=trace\nexport FATCC_CACHE=off\n%.o:\n\t{mark}{FATCC} {BARE} {GPUS} -c a.hip -o $@\n"
    );
    sandbox.write("Makefile", rule);
    sandbox
}

#[test]
fn an_option_or_a_variable_sets_the_limit() {
    let sandbox = bare();
    let run = |flags: &str, jobs: &str| {
        let command =
            sandbox.fatcc(&format!("{BARE} {GPUS} {flags} -c a.hip")).env("FATCC_JOBS", jobs);
        command.env("FATCC_TRACE", "trace").env("FATCC_CACHE", "off").silent();
        peak(&sandbox)
    };
    assert_eq!([run("", "1"), run("--offload-jobs=1", "5"), run("-parallel-jobs=1", "")], [1; 3]);
    assert!((2..=3).contains(&run("", "3")));
    sandbox
        .fatcc("--offload-jobs=0 -c a.hip")
        .fails()
        .says("'--offload-jobs=0' needs a number above 0");
}

#[test]
fn make_s_jobserver_is_obeyed_and_gets_its_tokens_back() {
    let sandbox = with_makefile("+");
    sandbox.tool("make", "-s -j2 2.o 3.o 4.o").silent();
    assert!(peak(&sandbox) <= 2);
}

#[test]
fn one_compile_takes_the_jobservers_idle_tokens() {
    let sandbox = bare();
    // Each of the seven passes waits for a writer of the pipe, and none ever comes.
    sandbox.write("a.hip", "#include \"pipe\"\n").fifo("pipe");
    let rule = format!("a.o:\n\t+echo $$$$ >pid; exec {FATCC} {BARE} {GPUS} -c a.hip\n");
    let mut make = sandbox.write("Makefile", rule).tool("make", "-s -j6").spawn();
    let pid = || std::fs::read_to_string(sandbox.path("pid")).ok()?.trim().parse::<i32>().ok();
    let children = |pid| sandbox.tool("pgrep", &format!("-c -P {pid} clang")).run().stdout;
    eventually("six passes run", || pid().is_some_and(|pid| children(pid) == "6\n"));
    kill_process(Pid::from_raw(pid().unwrap()).unwrap(), Signal::TERM).unwrap();
    make.wait().unwrap();
}

#[test]
fn without_a_jobserver_all_processes_share_the_cores() {
    let sandbox = with_makefile("");
    let cores = std::thread::available_parallelism().unwrap().get() as i32;
    sandbox.tool("make", "-s -j 1.o 2.o 3.o 4.o 5.o 6.o").silent();
    assert!(peak(&sandbox) <= cores + 1);
    assert_eq!(sandbox.code_objects("6.o").len(), 6);
}
