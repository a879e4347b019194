//! `fatctl warm` as a program.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::process::Child;

use rustix::process::{Pid, Signal, kill_process};

use super::Warmed;
use crate::cache::Project;
use crate::support::{FATCC, FATCTL, Sandbox, WarmServer, eventually};

const HEAD: &str = "#include <lib.h>";

/// The compilers that live, and work in the sandbox.
fn compilers(sandbox: &Sandbox) -> Vec<Pid> {
    let dir = sandbox.path("").canonicalize().unwrap();
    let is_compiler = |path: &std::path::Path| {
        fs::read_link(path.join("cwd")).is_ok_and(|cwd| cwd == dir)
            && fs::read(path.join("cmdline")).is_ok_and(|line| crate::support::holds(&line, "-cc1"))
    };
    let processes = fs::read_dir("/proc").unwrap().flatten().filter(|it| is_compiler(&it.path()));
    processes.filter_map(|it| Pid::from_raw(it.file_name().to_str()?.parse().ok()?)).collect()
}

fn signal(child: &Child, signal: Signal) {
    kill_process(Pid::from_child(child), signal).unwrap();
}

fn warmed() -> Warmed {
    let project = Warmed::new(19, "");
    project.write("sys/lib.h", "");
    project.after(HEAD, "");
    project
}

#[test]
fn a_command_has_its_streams_and_its_status() {
    let sandbox = Sandbox::new();
    let ran = sandbox.fatctl("warm -- sh -c 'cat; echo said >&2; exit 7'").stdin("read").run();
    assert_eq!((ran.status.code(), &*ran.stdout, &*ran.stderr), (Some(7), "read", "said\n"));
    let ran = sandbox.fatctl("warm -- sh -c 'kill -USR1 $$'").run();
    assert_eq!(ran.status.signal(), Some(libc::SIGUSR1));
    let ran = sandbox.fatctl("warm -- no-such-program").run();
    assert_eq!(ran.says("cannot run 'no-such-program'").status.code(), Some(127));
}

#[test]
fn a_signal_reaches_the_command() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "waits",
        "trap 'echo $0 >ended; exit 3' TERM; touch started; while :; do sleep 0.05; done",
    );
    for (sent, code) in [(Signal::TERM, Some(3)), (Signal::KILL, None)] {
        sandbox.tool("rm", "-f started ended").silent();
        let mut server = sandbox.fatctl("warm -- sh waits").spawn();
        eventually("the command starts", || sandbox.path("started").exists());
        signal(&server, sent);
        assert_eq!(server.wait().unwrap().code(), code);
        eventually("the command ends", || sandbox.path("ended").exists());
    }
}

#[test]
fn a_command_s_compiles_are_served_and_nothing_is_left() {
    let project = Project::new("");
    project.source(HEAD, "").write("sys/lib.h", "").write("b.hip", format!("{HEAD}\n"));
    let line =
        format!("warm -- sh -c 'for f in a b; do $0 {} -c $f.hip; done' {FATCC}", project.flags);
    let ran = project.fatctl(&line).on(19).env("FATCC_EXPLAIN", "1").ok();
    assert_eq!(ran.stderr.matches("forked a warm compiler").count(), 2, "{ran}");
    assert_eq!((compilers(&project), &*ran.stdout), (vec![], ""));
    project.source(HEAD, "").build().ran.omits("warm");
}

#[test]
fn nothing_outlives_a_server_that_is_killed() {
    let project = warmed();
    assert_eq!(compilers(&project).len(), 4);
    signal(&project.server.child, Signal::KILL);
    eventually("the compilers end", || compilers(&project).is_empty());
    project.build().counts("warm_uses", 0);
    let gone = project.source(HEAD, "").command().env("FATCC_WARM_SOCKET", "fatcc-test-gone");
    gone.env("FATCC_EXPLAIN", "1").ok().says("no warm compiler: its `fatctl warm` is gone");
}

#[test]
fn a_stopped_server_or_a_dead_compiler_only_costs_time() {
    let project = warmed();
    compilers(&project).into_iter().for_each(|pid| kill_process(pid, Signal::KILL).unwrap());
    project.build().says("the warm compiler is gone");
    project.server.prints("it no longer works");
    signal(&project.server.child, Signal::STOP);
    project.source(HEAD, "").build().counts("warm_uses", 0);
}

#[test]
fn in_the_foreground_it_shows_what_it_holds_and_has_saved() {
    let mut project = warmed();
    project.server.prints("kept lib.h for host: ");
    project.server.prints("4 held in ");
    project.fatctl("warm").fails().says("another `fatctl warm` serves this cache");
    signal(&project.server.child, Signal::TERM);
    assert!(project.server.child.wait().unwrap().success());
    project.server.prints("\n2 forks have saved ");
    project.fatctl("warm").env("FATCC_CACHE", "off").fails().says("FATCC_CACHE is off");
}

#[test]
fn it_keeps_within_its_share_of_the_memory() {
    let project = Project::new("");
    let server = WarmServer::start(project.fatctl("").env("FATCC_MEMORY", "2M"));
    project.source(HEAD, "").write("sys/lib.h", "");
    project.build();
    server.prints("memory ran short");
    eventually("the compilers end", || compilers(&project).is_empty());
}

#[test]
fn a_clang_that_cannot_load_the_shim_compiles_as_usual() {
    let project = Project::new("");
    let _server = WarmServer::start(project.tool(FATCTL, ""));
    // It stands for clang and runs that, as a script would, but without what was preloaded.
    let main = "extern \"C\" int unsetenv(const char*), execv(const char*, char**);
        int main(int, char** argv) {
            unsetenv(\"LD_PRELOAD\"), unsetenv(\"LD_TRACE_LOADED_OBJECTS\");
            return execv(\"/usr/bin/clang-19\", argv); }";
    project.source(HEAD, "").write("front.cpp", main).write("sys/lib.h", "");
    for (flag, why) in [("-static", "linked statically"), ("", "fails the canary")] {
        project.clang(19, &format!("front.cpp {flag} -o front{flag}")).silent();
        let line = format!(
            "-ccc-install-dir /usr/lib/llvm-19/bin -no-canonical-prefixes {} -c a.hip",
            project.flags
        );
        let command = project.fatcc(&line).env("FATCC_CLANG", project.path(format!("front{flag}")));
        command.env("FATCC_EXPLAIN", "1").ok().says(why);
    }
}
