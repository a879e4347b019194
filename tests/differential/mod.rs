//! Seeded headers and sources, built on cold, warm and mixed caches, and held to the real clang.
//!
//! `make test-differential` runs many seeds. `DIFFERENTIAL_PROGRAMS` names a directory with another
//! build of fatcc and fatctl to test. `FATCC_CACHE=off` makes a control run, which no fault of a
//! speed-up can fail.

mod case;
mod compare;
mod generate;
mod report;
mod runner;
mod stock;

use std::ops::Range;
use std::sync::Mutex;
use std::{env, thread};

use case::Case;
use generate::{AIMED_SEEDS, CALM_SEEDS, KERNEL_SEEDS};

#[test]
fn what_a_precompiled_header_forgets_is_not_lost() {
    run(AIMED_SEEDS, 1).require(Shares { compiled: 75, hit: 50, ..Shares::default() });
}

#[test]
fn nor_is_it_by_a_warm_compiler() {
    let tally = Mutex::default();
    for seed in AIMED_SEEDS {
        run_case(seed, Case { is_warm: !runner::is_cache_off(), ..generate::case(seed) }, &tally);
    }
    tally.into_inner().unwrap().require(Shares { compiled: 75, warm: 100, ..Shares::default() });
}

#[test]
fn harmless_headers_get_every_speed_up() {
    run(CALM_SEEDS, 1).require(Shares {
        compiled: 100,
        hit: 50,
        preamble: 100,
        split: 30,
        ..Shares::default()
    });
}

#[test]
fn kernels_in_all_their_relations_give_clangs_code() {
    run(KERNEL_SEEDS, 1).require(Shares { compiled: 100, kernels: 30, ..Shares::default() });
}

#[test]
fn a_few_seeds_left_to_chance() {
    let seeds = KERNEL_SEEDS.end..KERNEL_SEEDS.end + 6;
    run(seeds, 1).require(Shares { compiled: 50, hit: 50, ..Shares::default() });
}

#[test]
#[ignore = "takes long; run by `make test-differential`"]
fn many_seeds() {
    let number = |name, default| env::var(name).map_or(default, |text| text.parse().expect(name));
    let (first, count) = (number("DIFFERENTIAL_FIRST", 0), number("DIFFERENTIAL_SEEDS", 2000));
    let tally = run(first..first + count, thread::available_parallelism().unwrap().get());
    // A few seeds may well have no use for a speed-up.
    if count < 100 {
        tally.require(Shares::default());
    } else {
        tally.require(Shares {
            compiled: 70,
            hit: 50,
            preamble: 12,
            split: 5,
            kernels: 2,
            warm: 15,
        });
    }
}

/// How many cases compiled, had a job from the cache, used a preamble, skipped LLVM, had the code
/// of some kernels at hand, and forked a warm compiler.
#[derive(Debug, Default)]
struct Shares {
    compiled: usize,
    hit: usize,
    preamble: usize,
    split: usize,
    kernels: usize,
    warm: usize,
}

#[derive(Default)]
struct Tally {
    cases: usize,
    shares: Shares,
    /// A headline for each seed that failed.
    failures: Vec<(u64, String)>,
}

fn run(seeds: Range<u64>, threads: usize) -> Tally {
    let (seeds, tally) = (Mutex::new(seeds), Mutex::new(Tally::default()));
    let next_seed = || seeds.lock().unwrap().next();
    thread::scope(|scope| {
        for _ in 0..threads {
            scope.spawn(|| {
                while let Some(seed) = next_seed() {
                    run_case(seed, generate::case(seed), &tally);
                }
            });
        }
    });
    tally.into_inner().unwrap()
}

fn run_case(seed: u64, case: Case, tally: &Mutex<Tally>) {
    let verdict = runner::run(&case);
    let report = verdict.failure.map(|failure| report::report(seed, case, failure));
    let has = |counter: &str| usize::from(verdict.counters[counter].as_u64() > Some(0));

    let mut tally = tally.lock().unwrap();
    tally.cases += 1;
    tally.shares.compiled += usize::from(verdict.compiles);
    tally.shares.hit += has("hits");
    tally.shares.preamble += has("preamble_uses");
    tally.shares.split += has("back_end_hits");
    tally.shares.kernels += has("kernel_hits");
    tally.shares.warm += has("warm_uses");
    if let Some(report) = report {
        println!("{}", report.text);
        tally.failures.push((seed, report.headline));
    }
    if tally.cases.is_multiple_of(100) {
        println!("{} seeds run, {} failed", tally.cases, tally.failures.len());
    }
}

impl Tally {
    /// Requires no failure, and these percentages, without which that would prove little.
    #[track_caller]
    fn require(mut self, least: Shares) {
        let Self { cases, shares, failures } = &mut self;
        println!("of {cases} cases: {shares:?}");
        failures.sort();
        let headlines: Vec<_> = failures.iter().map(|(_, headline)| headline.as_str()).collect();
        assert!(failures.is_empty(), "{} seeds failed:\n{}", failures.len(), headlines.join("\n"));

        let reaches = |count: usize, percent: usize| count * 100 >= *cases * percent;
        assert!(reaches(shares.compiled, least.compiled), "too few cases compile");
        if !runner::is_cache_off() {
            assert!(reaches(shares.hit, least.hit), "too few cases hit the cache");
            assert!(reaches(shares.preamble, least.preamble), "too few cases use a preamble");
            assert!(reaches(shares.split, least.split), "too few cases skip LLVM");
            assert!(reaches(shares.kernels, least.kernels), "too few cases reuse a kernel");
            assert!(reaches(shares.warm, least.warm), "too few cases fork a warm compiler");
        }
    }
}
