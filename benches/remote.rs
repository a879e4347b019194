//! What a team's server costs and saves, with buildbox-casd on loopback.

#[path = "../tests/remote/server.rs"]
mod server;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::harness::{Bench, FATCC, median, row, time};
use crate::times::Times;
use server::{Server, installed};

const PEER: &str = "no server";
const SMALL_ROUNDS: usize = 15;
const HEAVY_GPUS: &str = "gfx906,gfx908,gfx90a";

const HEAVY: &str = r#"
#include <rocprim/rocprim.hpp>
template <class Key, class Value>
hipError_t sort(void* room, size_t& size, Key* keys, Value* values, unsigned* offsets, size_t n) {
    hipError_t error = rocprim::radix_sort_pairs(room, size, keys, keys + n, values, values + n, n);
    if (error != hipSuccess) return error;
    return rocprim::segmented_radix_sort_pairs(
        room, size, keys, keys + n, values, values + n, n, 8, offsets, offsets + 1);
}
template hipError_t sort(void*, size_t&, int*, float*, unsigned*, size_t);
template hipError_t sort(void*, size_t&, double*, int*, unsigned*, size_t);
"#;

/// casd links a job's inputs only for a runner that cannot change them. Else it copies them.
const RUNNER: &str = r#"#!/bin/sh
for word; do
    case $word in --action=*) word=${word#--action=}; chown -R nobody "${word%/*}";; esac
done
PATH=/usr/bin:/bin exec setpriv --reuid=nobody --regid=nogroup --clear-groups "$0-real" "$@"
"#;

pub fn run(bench: &Bench) {
    let server = Server::casd(&[], ":");
    overhead(bench, &server.url(), "copies");
    let probe = "--reuid=nobody --regid=nogroup --clear-groups bwrap --unshare-all --bind / / true";
    if bench.command("setpriv", probe).output().is_ok_and(|output| output.status.success()) {
        overhead(bench, &linking_server().url(), "links");
    } else {
        println!(
            "| A worker that links the compiler needs root and user namespaces | | | | | | | | |"
        );
    }
    heavy(bench, &server.url());
}

fn linking_server() -> Server {
    Server::start(|dir, port| {
        let runner = dir.join("runner");
        fs::write(&runner, RUNNER).unwrap();
        fs::copy(installed("buildbox-run"), dir.join("runner-real")).unwrap();
        for path in [dir, &runner] {
            fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
        }
        let mut command = Command::new(installed("buildbox-casd"));
        command.arg(format!("--bind=127.0.0.1:{port}"));
        command.arg(format!("--buildbox-run={}", runner.display()));
        command.arg("--runner-arg=--staging-mode=copy-or-link").arg(dir.join("store"));
        command
    })
}

/// `machine` names the local cache.
fn fatcc(bench: &Bench, machine: &str, url: &str, line: &str) -> Command {
    let mut command = bench.command(FATCC, line);
    command.env("FATCC_CACHE_DIR", bench.path(machine)).env("FATCC_EXPLAIN", "1");
    command.env("FATCC_REMOTE", url).env("FATCC_REMOTE_MODE", "exec");
    command
}

/// Runs a build whose jobs must include one with `note`. The server's CPU time is left out.
fn measure(command: &mut Command, note: &str) -> Times {
    let (output, times) = Times::of(|| command.output().unwrap());
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.success() && said.contains(note) && !said.contains(": cannot "),
        "{said}"
    );
    times
}

/// With so little for LLVM to do, the difference is the split, all calls and the worker's set-up.
fn overhead(bench: &Bench, url: &str, staging: &str) {
    let line = "-O2 -nogpuinc -nogpulib --offload-arch=gfx90a --cuda-device-only -c small.hip";
    let (mut local, mut remote) = (Vec::new(), Vec::new());
    for round in 0..=SMALL_ROUNDS {
        let source = format!("__attribute__((global)) void {staging}(int* p) {{ *p = {round}; }}");
        bench.write("small.hip", source);
        local.push(time(&mut fatcc(bench, "alone", "off", line)));
        remote.push(measure(&mut fatcc(bench, "first", url, line), "ran on a worker"));
    }
    let first = remote.remove(0);
    let (local, remote) = (median(local.split_off(1)), median(remote));
    let target = format!("100 ms more at most: {:.0?}", remote.wall.saturating_sub(local.wall));
    row(
        &format!("A tiny kernel, on a worker that {staging} the compiler"),
        PEER,
        local,
        remote,
        &target,
    );
    row("The first such job, with the compiler's upload", PEER, local, first, "");
}

fn heavy(bench: &Bench, url: &str) {
    let build = |checkout: &str, machine, url, note| {
        bench.write(format!("{checkout}/sort.hip"), HEAVY);
        let root = bench.path(checkout);
        let root = root.display();
        let line = format!(
            "-O3 -std=c++17 -w --offload-arch={HEAVY_GPUS} '-ffile-prefix-map={root}=/src' \
             -c '{root}/sort.hip' -o sort.o"
        );
        let times =
            measure(fatcc(bench, machine, url, &line).current_dir(bench.path(checkout)), note);
        (times, fs::read(bench.path(checkout).join("sort.o")).unwrap())
    };
    let (local, expected) = build("a", "alone", "off", "missed");
    let (first, remote) = build("b", "first", url, "ran on a worker");
    let (again, second) = build("c", "second", url, "remote hit");
    assert!(expected == remote && expected == second, "the objects differ");
    let saved = 100.0 * (1.0 - first.cpu.div_duration_f64(local.cpu));
    row(
        "rocPRIM sorts, `exec`",
        PEER,
        local,
        first,
        &format!("70% less local CPU time: {saved:.0}%"),
    );
    row("A second checkout of them, empty local cache", PEER, local, again, "");
}
