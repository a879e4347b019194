//! Code generation kernel by kernel, on a file with many kernels. The peer is `FATCC_SPLIT=off`.

use std::fs;
use std::process::Command;
use std::time::Duration;

use serde::Deserialize;

use crate::harness::{Bench, FATCTL, row, time};
use crate::project;
use crate::times::Times;

const LINE: &str = "-O3 -std=c++17 --offload-arch=gfx90a -Iinclude -c many.hip";
const PEER: &str = "FATCC_SPLIT=off";
const ROUNDS: usize = 5;

pub fn run(bench: &Bench) {
    for (name, text) in project::sources() {
        bench.write(name, text);
    }
    bench.write("many.hip", project::many_kernels(0));
    let cold = |split| {
        bench.remove(split);
        time(&mut compile(bench, split))
    };
    let target = "CPU 0.91x; wall 1.15x, aim 1.3x";
    let scenario = "A heavy file, one GPU, empty cache";
    bench.compare(
        scenario,
        target,
        ROUNDS,
        &mut |_| cold("on"),
        &mut [(PEER, &mut |_| cold("off"))],
    );
    assert_generated(bench, "145 of 145");

    let edit = |split, number| {
        bench.write("many.hip", project::many_kernels(number));
        time(&mut compile(bench, split))
    };
    // A preamble is built at a source's second compile, if at all.
    edit("on", 1);
    edit("off", 1);
    let (ours, peer) = (&mut |round| edit("on", 2 + round), &mut |round| edit("off", 2 + round));
    let scenario = "An edit to one of its 145 kernels";
    bench.compare(scenario, "CPU 1.8x, aim 2.5x", ROUNDS, ours, &mut [(PEER, peer)]);
    assert_generated(bench, "1 of 145");

    let in_crowded = |number| {
        bench.write("many.hip", project::many_kernels(number));
        time(compile(bench, "on").env("FATCC_CACHE_DIR", "crowded"))
    };
    bench.crowd("crowded", 200_000);
    in_crowded(0);
    in_crowded(1);
    let (ours, peer) = (&mut |round| in_crowded(20 + round), &mut |round| edit("on", 20 + round));
    let scenario = "The same with 200,000 more cache entries";
    bench.compare(scenario, "1x", ROUNDS, ours, &mut [("without them", peer)]);
    let trim = |entries| {
        bench.remove("trimmed");
        bench.crowd("trimmed", entries);
        let line = format!("cache trim --size {}K", entries * 4 / 10 * 9);
        time(bench.command(FATCTL, &line).env("FATCC_CACHE_DIR", "trimmed"))
    };
    row("Trimming a tenth of 200,000 entries", "of 20,000", trim(20_000), trim(200_000), "0.1x");
    print_serial_share(bench, cold("off"), cold("on"));
}

/// Each setting has a cache and a trace of its own name.
fn compile(bench: &Bench, split: &str) -> Command {
    let trace = format!("{split}.json");
    bench.remove(&trace);
    let mut command = bench.fatcc(LINE);
    command.env("FATCC_CLANG", "clang-19");
    command.env("FATCC_SPLIT", split).env("FATCC_CACHE_DIR", split).env("FATCC_TRACE", trace);
    command
}

/// A job in a trace. Its times are in microseconds.
#[derive(Deserialize)]
struct Event {
    name: String,
    ts: u64,
    dur: u64,
    args: Details,
}

#[derive(Deserialize)]
struct Details {
    why: String,
    cpu_us: u64,
}

/// The GPU's jobs that generated code in the last compile, and the one that cut and merged for them.
fn parts_and_merge(bench: &Bench) -> (Vec<Event>, Event) {
    let events: Vec<Event> =
        serde_json::from_slice(&fs::read(bench.path("on.json")).unwrap()).unwrap();
    let generating = events.into_iter().filter(|it| it.name == "generate many.hip for gfx90a");
    let (parts, mut merges): (Vec<_>, Vec<_>) = generating.partition(|it| it.args.why == "ran");
    (parts, merges.pop().expect("the file was split"))
}

fn assert_generated(bench: &Bench, share: &str) {
    let why = parts_and_merge(bench).1.args.why;
    assert!(why.contains(&format!("generated {share}")), "{why}");
}

/// All but the parts is serial, which bounds the gain on any number of cores.
fn print_serial_share(bench: &Bench, off: Times, on: Times) {
    let (parts, merge) = parts_and_merge(bench);
    let start = parts.iter().map(|part| part.ts).min().unwrap();
    let end = parts.iter().map(|part| part.ts + part.dur).max().unwrap();
    let serial = on.wall - Duration::from_micros(end - start);
    let parallel = Duration::from_micros(parts.iter().map(|part| part.args.cpu_us).sum());
    let bound = |cores| off.wall.div_duration_f64(serial + parallel / cores);
    println!(
        "\nOf the cold compile, {serial:.2?} or {:.0}% is serial, and {:.0?} of that is the cut and \
         the merge. That bounds the gain in wall time at {:.2}x on 16 cores, and {:.2}x on 64.",
        100.0 * serial.div_duration_f64(serial + parallel),
        Duration::from_micros(merge.dur),
        bound(16),
        bound(64),
    );
}
