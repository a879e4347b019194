//! Warm compilers, on light files behind one heavy header of the project's. The peer is plain clang.

use std::process::Command;

use crate::harness::{Bench, FATCTL, let_files_age, time};
use crate::sources::small;
use crate::times::Times;
use crate::warm_server::WarmServer;

const FILES: usize = 12;
const FLAGS: &str = "-std=c++17 --offload-arch=gfx90a";

/// About as slow to read as ggml's `common.cuh`. Its device variable rules out a precompiled header.
const COMMON: &str = "#pragma once
#include <hip/hip_runtime.h>
#include <hip/hip_fp16.h>
#include <algorithm>
#include <cstdio>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <sstream>
#include <string>
#include <unordered_map>
#include <vector>

static __constant__ float weights[4];
inline hipError_t upload(const float* p) { return hipMemcpyToSymbol(HIP_SYMBOL(weights), p, 16); }
";

pub fn run(bench: &Bench) {
    bench.write("common.h", COMMON);
    for number in 0..FILES {
        bench
            .write(format!("{number}.h"), format!("#include \"common.h\"\nint count{number}();\n"));
        bench.write(format!("{number}.hip"), source(number, number));
    }
    let objects: String = (0..FILES).map(|number| format!(" {number}.o")).collect();
    bench.write(
        "Makefile",
        format!("all:{objects}\n%.o: %.hip\n\t$(HIPCC) -O3 {FLAGS} -c $< -o $@\n"),
    );
    let_files_age();
    let make = |mut make: Command, compiler: String| time(make.arg(format!("HIPCC={compiler}")));
    let ours = &mut |_| {
        bench.empty_the_cache();
        let times = make(bench.command(FATCTL, "warm -- make -B -j2"), bench.our_compiler());
        assert!(forks(bench) >= FILES as u64, "few compilers were forked");
        times
    };
    let clang = &mut |_| make(bench.command("make", "-B -j2"), bench.their_compiler());
    let scenario = "Twelve light files behind one heavy header, empty cache, make -j2";
    bench.compare(scenario, "CPU 2x, aim 4x", 3, ours, &mut [("clang", clang)]);
    edit(bench);
}

/// A fork's CPU time can be had only once the server has ended. So the figure is the difference
/// between a run with some edits and a run with none.
fn edit(bench: &Bench) {
    const EDITS: u32 = 5;
    let line = format!("-O2 -g {FLAGS} -c 0.hip");
    let compile = |mut command: Command, edit: u32| {
        bench.write("0.hip", source(0, 100 + edit as usize));
        time(&mut command)
    };
    let served = |edits: u32| {
        bench.empty_the_cache();
        let (wall, Times { cpu, .. }) = Times::of(|| {
            let _server = WarmServer::start(bench.command(FATCTL, "warm")).unwrap();
            compile(bench.fatcc(&line), 0);
            (1..=edits).map(|edit| compile(bench.fatcc(&line), edit).wall).sum()
        });
        assert_eq!(forks(bench), 2 * u64::from(edits));
        Times { cpu, wall }
    };
    let ours = &mut |_| {
        let (with, without) = (served(EDITS), served(0));
        Times { cpu: (with.cpu - without.cpu) / EDITS, wall: with.wall / EDITS }
    };
    let clang = &mut |round| compile(bench.clang(&line), round as u32);
    let scenario = "An edit to one of them, -O2 -g";
    bench.compare(scenario, "CPU 3x, aim 6x", 3, ours, &mut [("clang", clang)]);
}

/// Each `edit` changes the host's code and the GPU's.
fn source(number: usize, edit: usize) -> String {
    small(&format!("#include \"{number}.h\"\n"), edit)
}

fn forks(bench: &Bench) -> u64 {
    let stats = bench.command(FATCTL, "cache stats --json").output().unwrap().stdout;
    serde_json::from_slice::<serde_json::Value>(&stats).unwrap()["warm_uses"].as_u64().unwrap()
}
