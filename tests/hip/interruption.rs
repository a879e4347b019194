//! After a signal, no child and no temporary file is left.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Child;

use rustix::process::{Pid, Signal, kill_process};

use super::bare;
use crate::support::{BARE, FATCC, Sandbox, eventually};

/// The living processes whose working directory is the sandbox's.
fn processes(sandbox: &Sandbox) -> usize {
    let here = sandbox.path("").canonicalize().unwrap();
    let is_here =
        |entry: &fs::DirEntry| fs::read_link(entry.path().join("cwd")).is_ok_and(|cwd| cwd == here);
    fs::read_dir("/proc").unwrap().flatten().filter(is_here).count()
}

/// A sandbox whose source includes a pipe, on which each pass waits.
fn blocking() -> Sandbox {
    let sandbox = bare();
    sandbox.write("a.hip", "#include \"pipe\"\n").fifo("pipe");
    sandbox
}

fn start(sandbox: &Sandbox, program: &str, line: &str, wanted: usize) -> Child {
    let child = sandbox.tool(program, line).env("FATCC_JOBS", "3").spawn();
    eventually("the tools start", || processes(sandbox) == wanted);
    child
}

fn compile() -> String {
    format!("{BARE} --offload-arch=gfx906,gfx908 -c a.hip")
}

#[test]
fn a_signal_ends_the_passes_and_then_fatcc() {
    for signal in [Signal::INT, Signal::TERM, Signal::HUP] {
        let sandbox = blocking();
        // The tests themselves may run with some signals ignored.
        let child = start(&sandbox, "env", &format!("--default-signal {FATCC} {}", compile()), 4);
        kill_process(Pid::from_child(&child), signal).unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!((output.status.signal(), &output.stderr[..]), (Some(signal.as_raw()), &b""[..]));
        assert_eq!((processes(&sandbox), sandbox.list("../tmp").len()), (0, 0));
        assert_eq!(sandbox.list(""), ["a.hip", "pipe"]);
    }
}

#[test]
fn a_signal_ends_the_linker_below_clang_and_removes_its_output() {
    let sandbox = blocking();
    sandbox.write("slow-ld", "#!/bin/sh\necho half >program\nexec cat pipe\n").write("main.c", "");
    sandbox.tool("chmod", "+x slow-ld").silent();
    let child = start(&sandbox, FATCC, "main.c --ld-path=./slow-ld -o program", 3);
    eventually("the linker writes", || sandbox.path("program").exists());
    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    child.wait_with_output().unwrap();
    assert_eq!((processes(&sandbox), sandbox.path("program").exists()), (0, false));
}

#[test]
fn after_sigkill_the_passes_die_and_the_next_run_sweeps_up() {
    let sandbox = blocking();
    let mut child = start(&sandbox, FATCC, &compile(), 4);
    child.kill().unwrap();
    child.wait().unwrap();
    eventually("the passes die", || processes(&sandbox) == 0);
    assert_eq!(sandbox.list("../tmp").len(), 1);
    sandbox.write("b.c", "").fatcc("-c b.c").silent();
    assert_eq!(sandbox.list("../tmp").len(), 0);
}

#[test]
fn another_machines_directory_is_swept_only_when_it_is_old() {
    let sandbox = Sandbox::new();
    for name in ["live", "old"] {
        sandbox.write(format!("../tmp/fatcc-run-elsewhere-{name}/file"), "");
    }
    sandbox.tool("touch", "-d '8 days ago' ../tmp/fatcc-run-elsewhere-old").silent();
    sandbox.write("b.c", "").fatcc("-c b.c").silent();
    assert_eq!(sandbox.list("../tmp"), ["fatcc-run-elsewhere-live"]);
}

#[test]
fn an_ignored_signal_stays_ignored() {
    let sandbox = blocking();
    let line = format!("{FATCC} {BARE} --offload-arch=gfx906 --cuda-host-only -fsyntax-only a.hip");
    let child =
        sandbox.tool("nohup", &line).env("FATCC_JOBS", "1").env("FATCC_CACHE", "off").spawn();
    // This waits until the pass has opened the other end.
    let pipe = fs::File::create(sandbox.path(Path::new("pipe"))).unwrap();
    kill_process(Pid::from_child(&child), Signal::HUP).unwrap();
    drop(pipe);
    assert!(child.wait_with_output().unwrap().status.success());
}
