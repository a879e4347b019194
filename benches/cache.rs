//! The speed-ups at work, and the cases in which one does not apply.

use std::process::Command;

use crate::harness::{Bench, let_files_age, time};
use crate::sources::{FOUR, INCLUDES, heavy, small};

const HEAVY: &str = "-O3 -std=c++17 --offload-arch=gfx906,gfx90a -c heavy.hip";

pub fn run(bench: &Bench) {
    new_file(bench, "A new small file whose includes others have used", "4x, aim 8x", "-O3");
    bench.write(
        "project.h",
        format!("#pragma once\n{INCLUDES}\ninline int blocks(int n) {{ return n / 256 + 1; }}\n"),
    );
    many_files(bench, "24 small files, empty cache, make -j2", "1.7x, aim 3x", INCLUDES);
    many_files(
        bench,
        "The same, through one project header",
        "1.5x, aim 3x",
        "#include \"project.h\"\n",
    );
    host_edit(bench, "A host-only edit to heavy rocPRIM kernels, two GPUs", "5x, aim 15x", HEAVY);
    fifth_gpu(bench);
    nothing_changed(bench);
    nth_file(bench, "The very first file, empty cache", "1.4x, aim 1.9x", 0);
}

/// The main rows again, for the new offload driver. ccache is no peer here, since it does not cache
/// under the flags that clang 22 needs for HIP 5.2.
pub fn new_driver(bench: &Bench) {
    nth_file(bench, "The very first file, empty cache", "1.4x", 0);
    new_file(bench, "A new small file whose includes others have used", "4x", "-O3");
    // HIP 5.2's hip_fp16.h names two functions that clang 22 lacks. The sorts call neither.
    let line = format!("{HEAVY} -D__llvm_amdgcn_rcp_f16= -D__llvm_amdgcn_rcp_2f16=");
    host_edit(bench, "A host-only edit to heavy rocPRIM kernels, two GPUs", "5x", &line);
}

pub fn aside(bench: &Bench) {
    new_file(bench, "A new small file with -g", "1x", "-O3 -g");
    new_file(bench, "A new small file with -O0", "1x", "-O0");
    new_file(bench, "A new small file with -ffast-math", "1x", "-O3 -ffast-math");
    nth_file(bench, "The second file, which builds the preambles", "1x", 1);
    host_edit(bench, "The host-only edit with -ffast-math", "1x", &format!("{HEAVY} -ffast-math"));
    let cold = &mut |_| {
        bench.empty_the_cache();
        time(&mut bench.fatcc(HEAVY))
    };
    bench.compare(
        "The heavy file, empty cache",
        "1x",
        1,
        cold,
        &mut [("clang", &mut |_| time(&mut bench.clang(HEAVY)))],
    );
}

/// Writes a small source, and returns the line that compiles it.
fn small_file(bench: &Bench, flags: &str, number: usize) -> String {
    bench.write(format!("{number}.hip"), small(INCLUDES, number));
    format!("{flags} {FOUR} -c {number}.hip")
}

fn new_file(bench: &Bench, scenario: &str, target: &str, flags: &str) {
    bench.empty_the_cache();
    for number in 100..105 {
        time(&mut bench.fatcc(&small_file(bench, flags, number)));
    }
    let ours = &mut |round| time(&mut bench.fatcc(&small_file(bench, flags, round)));
    let clang = &mut |round| time(&mut bench.clang(&small_file(bench, flags, round)));
    bench.compare(scenario, target, 5, ours, &mut [("clang", clang)]);
}

/// The file that comes after `earlier` others in a directory of six, from an empty cache.
fn nth_file(bench: &Bench, scenario: &str, target: &str, earlier: usize) {
    (0..6).for_each(|number| bench.write(format!("{number}.hip"), small(INCLUDES, number)));
    let ours = &mut |_| {
        bench.empty_the_cache();
        let times: Vec<_> = (0..=earlier)
            .map(|number| time(&mut bench.fatcc(&small_file(bench, "-O3", number))))
            .collect();
        times[earlier]
    };
    let clang = &mut |_| time(&mut bench.clang(&small_file(bench, "-O3", earlier)));
    bench.compare(scenario, target, 5, ours, &mut [("clang", clang)]);
}

fn many_files(bench: &Bench, scenario: &str, target: &str, head: &str) {
    (0..24).for_each(|number| bench.write(format!("{number}.hip"), small(head, number)));
    let objects: String = (0..24).map(|number| format!(" {number}.o")).collect();
    bench.write(
        "Makefile",
        format!("all:{objects}\n%.o: %.hip\n\t$(HIPCC) -O3 {FOUR} -c $< -o $@\n"),
    );
    let make = |compiler: &str| {
        bench.empty_the_cache();
        time(bench.command("make", "-B -j2").arg(format!("HIPCC={compiler}")))
    };
    bench.compare(
        scenario,
        target,
        3,
        &mut |_| make(&bench.our_compiler()),
        &mut [("clang", &mut |_| make(&bench.their_compiler()))],
    );
}

fn host_edit(bench: &Bench, scenario: &str, target: &str, line: &str) {
    bench.empty_the_cache();
    bench.write("heavy.hip", heavy(100));
    time(&mut bench.fatcc(line));
    let ours = &mut |round| {
        bench.write("heavy.hip", heavy(round));
        time(&mut bench.fatcc(line))
    };
    let rounds = if target == "1x" { 1 } else { 3 };
    bench.compare(
        scenario,
        target,
        rounds,
        ours,
        &mut [("clang", &mut |_| time(&mut bench.clang(line)))],
    );
}

fn ccache(bench: &Bench, line: &str) -> Command {
    // It does not know the extension.
    let mut command = bench.command("ccache", &format!("{} -x hip {line}", bench.their_compiler()));
    command.env("CCACHE_DIR", bench.path("ccache"));
    command
}

fn fifth_gpu(bench: &Bench) {
    let four = small_file(bench, "-O3", 0);
    let five = format!("{four} --offload-arch=gfx900");
    let_files_age();
    let ours = &mut |_| {
        bench.empty_the_cache();
        time(&mut bench.fatcc(&four));
        time(&mut bench.fatcc(&five))
    };
    let theirs = &mut |_| {
        bench.remove("ccache");
        time(&mut ccache(bench, &four));
        time(&mut ccache(bench, &five))
    };
    bench.compare(
        "A fifth GPU added to a built file",
        "4x, aim 6x",
        3,
        ours,
        &mut [("ccache", theirs)],
    );
}

fn nothing_changed(bench: &Bench) {
    let line = format!("{} -o out.o", small_file(bench, "-O3", 0));
    hits(bench, "Nothing changed, output deleted", "1x, aim 2x", &line);
}

/// Compares a hit of `line`, which writes `out.o`, with one of ccache's.
fn hits(bench: &Bench, scenario: &str, target: &str, line: &str) {
    let_files_age();
    let again = |command: &mut Command| {
        bench.remove("out.o");
        time(command)
    };
    again(&mut bench.fatcc(line));
    again(&mut ccache(bench, line));
    time(&mut bench.command("ccache", "-d ccache --zero-stats"));
    bench.compare(
        scenario,
        target,
        101,
        &mut |_| again(&mut bench.fatcc(line)),
        &mut [("a ccache hit", &mut |_| again(&mut ccache(bench, line)))],
    );
    let stats = bench.command("ccache", "-d ccache --print-stats").output().unwrap().stdout;
    assert!(
        String::from_utf8_lossy(&stats).contains("direct_cache_hit\t101"),
        "ccache did not hit"
    );
}
