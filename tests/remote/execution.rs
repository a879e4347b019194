//! LLVM on a worker that has nothing installed.

use std::fs;

use super::server::{Server, wait_until};
use super::team::{Team, WARNING, casd, jobs};
use crate::cache::kernels::{BALLAST, KERNELS};
use crate::support::{BARE_SOURCE, CLANGS};

/// Counts each job in the file `started`, and holds it while the file `closed` exists.
pub const GATE: &str = "echo >>started; while [ -e closed ]; do sleep 0.05; done";

pub fn started(server: &Server) -> usize {
    fs::read(server.path("started")).map_or(0, |lines| lines.len())
}

#[test]
fn a_bare_worker_makes_the_local_bytes_with_each_clang() {
    let server = casd();
    let mut team = Team::new(server.url(), "exec");
    team.line += " -g --offload-arch=gfx1030";
    for clang in CLANGS {
        team.clang = clang;
        let ran = team.builds("ann");
        assert_eq!(jobs(&ran, "ran on a worker"), 2, "{ran}");
        assert_eq!(jobs(&ran, "uploaded the compiler"), 1, "{ran}");
    }
    assert_eq!(team.count("ann", "remote_jobs"), 6);

    team.edit(2);
    let ran = team.finishes(team.build("bob").env("FATCC_VERIFY", "1"));
    assert_eq!(jobs(ran.omits("uploaded the compiler").says("verified"), "ran on a worker"), 2);

    // An edit to host code leaves the bitcode as it was, and a teammate has LLVM's work on it.
    team.line = team.line.replace(" -g", "");
    team.builds("bob");
    team.write("one/a.hip", team.text("one/a.hip") + "int host() { return 1; }\n");
    team.builds("ann").says("remote hit").omits("ran on a worker");

    team.line += " -ffast-math";
    team.builds("ann").says("no split").omits("ran on a worker");
}

#[test]
fn the_new_driver_s_back_ends_and_links_run_on_workers() {
    let server = casd();
    let mut team = Team::new(server.url(), "exec");
    team.clang = 22;
    team.line += " --offload-new-driver";
    let ran = team.builds("ann");
    assert_eq!(jobs(&ran, "ran on a worker"), 2, "{ran}");
}

#[test]
fn a_heavy_module_s_parts_run_on_workers() {
    let server = casd();
    let mut team = Team::new(server.url(), "exec");
    (team.clang, team.line) = (19, "-O2 --offload-arch=gfx1030 -c a.hip".into());
    team.write("one/a.hip", format!("{BARE_SOURCE}{BALLAST}{KERNELS}"));
    let ran = team.builds("ann");
    ran.says("kernel by kernel: generated 6 of 6");
    // The optimiser, the frame and one batch.
    assert!(jobs(&ran, "ran on a worker") >= 3, "{ran}");
}

#[test]
fn real_headers_and_a_preamble_change_nothing() {
    let server = casd();
    let team = Team::new(server.url(), "exec");
    let build = |name: &str| {
        team.fatcc(&format!(
            "-O2 --offload-arch=gfx90a --cuda-device-only -c b.hip -cuid=1 -o {name}"
        ))
        .on(15)
    };
    let mut explained = String::new();
    for factor in 2..5 {
        let kernel = format!("__global__ void wave(float* p) {{ *p = sinf(*p * {factor}); }}");
        team.write("b.hip", format!("#include <hip/hip_runtime.h>\n{kernel}\n"));
        let remote = build("remote").env("FATCC_REMOTE", &team.url).env("FATCC_EXPLAIN", "1");
        let ran = remote.env("FATCC_REMOTE_MODE", "exec").ok();
        explained += &ran.says("ran on a worker").stderr;
    }
    assert!(explained.contains("used a preamble"), "{explained}");
    build("local").env("FATCC_CACHE", "off").ok();
    team.assert_same("remote", "local", "_Z4wavePf");

    let other = build("shared").env("FATCC_CACHE_DIR", "other").env("FATCC_REMOTE", &team.url);
    assert_eq!(jobs(&other.env("FATCC_EXPLAIN", "1").ok(), "remote hit"), 2);
    team.assert_same("shared", "local", "_Z4wavePf");
}

#[test]
fn the_link_of_relocatable_code_runs_on_a_worker() {
    let server = casd();
    let mut team = Team::new(server.url(), "exec");
    team.line = "-O2 --offload-arch=gfx90a -fgpu-rdc -r -nostdlib -no-hip-rt a.hip".into();
    let ran = team.builds("ann");
    let link = ran.stderr.lines().find(|line| line.contains("device link"));
    assert!(link.is_some_and(|line| line.contains("ran on a worker")), "{ran}");
}

#[test]
fn remote_jobs_hold_no_core_and_no_token() {
    let server = Server::casd(&["--jobs=3"], GATE);
    let mut team = Team::new(server.url(), "exec");
    team.line += " --offload-arch=gfx906,gfx1030";
    // A jobserver without a token to spare.
    team.tool("mkfifo", "tokens").ok();
    let _open = fs::File::options().read(true).write(true).open(team.path("tokens")).unwrap();
    let jobserver = format!("-j2 --jobserver-auth=fifo:{}", team.path("tokens").display());
    for (round, (name, value)) in (1..).zip([("FATCC_JOBS", "1"), ("MAKEFLAGS", &jobserver)]) {
        team.edit(round + 1);
        fs::write(server.path("closed"), "").unwrap();
        let mut build = team.build("ann").env("FATCC_JOBS", "").env(name, value).spawn();
        wait_until("three jobs run at once", || started(&server) == 3 * round as usize);
        fs::remove_file(server.path("closed")).unwrap();
        assert!(build.wait().unwrap().success());
        team.assert_as_local();
    }
}

#[test]
fn a_failed_pass_ends_the_wait_for_a_later_one_s_worker() {
    let server = Server::casd(&[], GATE);
    let mut team = Team::new(server.url(), "exec");
    team.line += " --offload-arch=gfx906";
    // The first pass waits until the test writes its header, and the second for its worker.
    team.write("one/a.hip", format!("{BARE_SOURCE}#ifdef __gfx906__\n#include \"pipe\"\n#endif\n"));
    team.fifo("one/pipe");
    fs::write(server.path("closed"), "").unwrap();
    let build = team.build("ann").env("FATCC_JOBS", "3").spawn();
    wait_until("a worker has the second pass", || started(&server) == 1);
    team.write("one/pipe", "#error first\n");
    let said = String::from_utf8(build.wait_with_output().unwrap().stderr).unwrap();
    assert!(said.contains("error: first") && said.contains("cancelled"), "{said}");
    assert!(!said.contains(WARNING), "{said}");
}

#[test]
fn what_a_worker_says_is_confirmed_locally() {
    let hook = "echo >>started; [ ! -e broken ] || { echo 'bwrap: no room' >&2; exit 1; }";
    let server = Server::casd(&[], hook);
    let team = Team::new(server.url(), "exec");
    let kernel = "__global__ void bad() { asm volatile(\"no_such_op\"); }\n";
    team.write("one/a.hip", format!("{BARE_SOURCE}{kernel}"));
    let ran = team.build("ann").fails();
    ran.says("a.hip:7:").says("invalid instruction").omits("input0").omits(WARNING);
    assert_eq!(started(&server), 1);

    team.edit(2);
    fs::write(server.path("broken"), "").unwrap();
    team.survives(team.build("ann")).says("bwrap: no room");
    team.edit(3);
    team.builds("ann").says("uploaded");
    assert_eq!(started(&server), 2, "the workers are left alone for a while");

    // The server has stored that failure, which must not outlive its cause.
    fs::remove_file(server.path("broken")).unwrap();
    team.edit(2);
    fs::remove_dir_all(team.path("cache-ann")).unwrap();
    let proxy = super::protocol::without_entries(&server, |call| call.forward());
    team.finishes(team.build("ann").env("FATCC_REMOTE", &proxy.url)).says("ran on a worker");
}
