//! Turns a seed into a case.

use std::ops::Range;

use fastrand::Rng;

use super::case::{Build, Case, Layout, Placement, Sides};
use super::runner::is_cache_off;
use super::stock::{BALLAST, HARMLESS, HEAVY, KERNELS, Limit, Piece, RISKY, Shelf};
use crate::cache::kernels::NEWER_CLANGS;
use crate::support::CLANGS;

/// The seeds that each aim at one fault, those that give the speed-ups no cause to fall back, and
/// those with many kernels. All later seeds are left to chance.
pub const AIMED_SEEDS: Range<u64> = 0..AIMS.len() as u64;
pub const CALM_SEEDS: Range<u64> = AIMED_SEEDS.end..AIMED_SEEDS.end + CALM.len() as u64;
pub const KERNEL_SEEDS: Range<u64> = CALM_SEEDS.end..CALM_SEEDS.end + 6;

/// A placement, its `FATCC_PREAMBLE`, a risky construct and flags. They are spelled out so that a
/// change to the stock, which deals every seed anew, does not lose them.
const AIMS: &[(Placement, Scope, &str, &str)] = &[
    (Placement::Toolchain, None, "lambda-of-one-int", "-O2"),
    (Placement::Precompiled, None, "lambda-of-one-int", "-O1"),
    (Placement::Toolchain, None, "inline-device-variable", "-O0"),
    (Placement::BesideTheSource, ALL, "redefine-extname", "-O2"),
    (Placement::System { is_relative: true }, None, "pretty-function-of-a-lambda", "-O2"),
    (Placement::Project { is_relative: true }, ALL, "pretty-function-of-a-lambda", "-O2"),
    (Placement::Toolchain, None, "leading-macro-unused", "-O2 -Werror=unused-macros"),
    (Placement::System { is_relative: false }, None, "deferred-error-whose-call-vanishes", "-O2"),
];

/// A placement, its `FATCC_PREAMBLE`, and how much device code there is.
const CALM: &[(Placement, Scope, Weight)] = &[
    (Placement::Toolchain, None, Weight::Heavy),
    (Placement::Project { is_relative: false }, ALL, Weight::Light),
    (Placement::Precompiled, None, Weight::Light),
];

type Scope = Option<&'static str>;

const ALL: Scope = Some("all");
const GPUS: [&str; 3] = ["gfx906", "gfx90a", "gfx1030"];
const LEVELS: &[&str] = &["-O0", "-O1", "-O2", "-O2", "-O2", "-O3", "-O3", "-Os"];

#[rustfmt::skip]
const CODE_FLAGS: &[&str] = &[
    "-gline-tables-only", "-gline-tables-only", "-gline-tables-only", "-g", "-fPIC", "-DNDEBUG",
    "-fvisibility=hidden", "-ffunction-sections -fdata-sections", "-ffast-math",
    "-ffp-contract=off", "-fno-rtti", "-fmacro-prefix-map=$PWD=.",
];

#[rustfmt::skip]
const WARNING_FLAGS: &[&str] = &[
    "-Wall", "-Wall", "-Wall -Wextra", "-Wall -Wextra", "-Wall -Werror", "-Werror", "-Wshadow",
    "-Wall -Wextra -Wpedantic", "-Wconversion", "-Wunused", "-Wundef -Wcast-qual", "-w",
    "-Werror=unused-macros", "-Weverything", "-Wsystem-headers -Wall", "-Wmissing-prototypes",
];

#[derive(Clone, Copy, PartialEq)]
enum Weight {
    Light,
    /// Enough for a split at bitcode.
    Heavy,
    /// Enough for code generation kernel by kernel.
    ManyKernels,
}

/// What is settled before the rest of a case is drawn.
struct Outline {
    placement: Placement,
    scope: Scope,
    risks: Vec<&'static str>,
    weight: Weight,
    /// The only flags, in a case whose point other flags or another layout could hide.
    fixed_flags: Option<&'static str>,
}

pub fn case(seed: u64) -> Case {
    let rng = &mut Rng::with_seed(seed);
    let outline = outline(seed, rng);
    let pieces = pieces(&outline, rng);
    let clangs = if KERNEL_SEEDS.contains(&seed) { &NEWER_CLANGS[..] } else { &CLANGS };
    let clang = clangs[seed as usize % clangs.len()];
    let first = first_build(&outline, standard(&pieces, clang, rng), rng);
    let builds = builds(&outline, first, rng);
    let has_new_driver = clang == 22 && seed.is_multiple_of(2);
    Case {
        clang,
        has_new_driver,
        is_warm: seed >= KERNEL_SEEDS.end && seed % 7 < 2 && !is_cache_off(),
        jobs: pick(&[1, 3], rng),
        layout: layout(&outline, rng),
        pieces,
        builds,
    }
}

fn outline(seed: u64, rng: &mut Rng) -> Outline {
    if AIMED_SEEDS.contains(&seed) {
        let (placement, scope, risk, flags) = AIMS[seed as usize];
        let fixed_flags = Some(flags);
        return Outline { placement, scope, risks: vec![risk], weight: Weight::Light, fixed_flags };
    }
    if CALM_SEEDS.contains(&seed) {
        let (placement, scope, weight) = CALM[(seed - CALM_SEEDS.start) as usize];
        return Outline { placement, scope, risks: Vec::new(), weight, fixed_flags: Some("-O2") };
    }
    if KERNEL_SEEDS.contains(&seed) {
        let (placement, weight) = (Placement::BesideTheSource, Weight::ManyKernels);
        let fixed_flags = Some(pick(&["-O2", "-O3 -ffast-math", "-Os -ffunction-sections"], rng));
        return Outline { placement, scope: None, risks: Vec::new(), weight, fixed_flags };
    }
    let is_relative = rng.bool();
    let project = pick(&[Placement::Project { is_relative }, Placement::BesideTheSource], rng);
    let (placement, scope) = match rng.u32(..100) {
        0..12 => (Placement::System { is_relative }, None),
        12..20 => (project, None),
        20..45 => (project, ALL),
        45..60 => (Placement::Precompiled, None),
        _ => (Placement::Toolchain, None),
    };
    let weight = match rng.u32(..100) {
        0..15 => Weight::Heavy,
        15..40 => Weight::ManyKernels,
        _ => Weight::Light,
    };
    let mut outline = Outline { placement, scope, risks: Vec::new(), weight, fixed_flags: None };
    // They are few, since one that gets the preamble refused hides the others.
    for _ in 0..pick(&[0, 1, 1, 1, 1, 2, 2, 3], rng) {
        let names: Vec<_> =
            RISKY.keys().map(String::as_str).filter(|name| outline.allows(name)).collect();
        outline.risks.push(pick(&names, rng));
    }
    outline
}

impl Outline {
    fn allows(&self, risk: &str) -> bool {
        let is_unordered = |name: &str| RISKY[name].has_unordered_variable;
        if is_unordered(risk) && self.risks.iter().any(|other| is_unordered(other)) {
            return false;
        }
        match RISKY[risk].limit {
            None => true,
            Some(Limit::NoPrecompiledHeader) => self.placement != Placement::Precompiled,
            Some(Limit::NoToolchainHeader) => self.placement != Placement::Toolchain,
        }
    }
}

fn pieces(outline: &Outline, rng: &mut Rng) -> Vec<Piece> {
    let mut names: Vec<(&'static Shelf, &'static str)> = Vec::new();
    for &risk in &outline.risks {
        names.push((&RISKY, risk));
    }
    for _ in 0..rng.usize(2..=5) {
        names.push((&HARMLESS, rng.choice(HARMLESS.keys()).unwrap()));
    }
    let shelves: Vec<&'static Shelf> = match outline.weight {
        Weight::Light => vec![],
        Weight::Heavy => vec![&HEAVY],
        Weight::ManyKernels => vec![&BALLAST, &KERNELS, &KERNELS, &KERNELS],
    };
    for shelf in shelves {
        names.push((shelf, rng.choice(shelf.keys()).unwrap()));
    }
    rng.shuffle(&mut names);
    let mut pieces = Vec::new();
    for (number, (shelf, name)) in names.into_iter().enumerate() {
        let mut piece = Piece::new(shelf, name, number, rng);
        if outline.fixed_flags.is_some() {
            piece.flags.clear();
        }
        pieces.push(piece);
    }
    pieces
}

fn layout(outline: &Outline, rng: &mut Rng) -> Layout {
    let guards = [("", ""), ("#pragma once\n", ""), ("#ifndef LIB_H\n#define LIB_H\n", "#endif\n")];
    let is_free = outline.fixed_flags.is_none();
    let is_wrapped = is_free && outline.placement != Placement::Precompiled && chance(15, rng);
    Layout {
        placement: outline.placement,
        guard: pick(&guards, rng),
        is_wrapped,
        starts_with_stddef: is_free && chance(20, rng),
    }
}

fn standard(pieces: &[Piece], clang: u32, rng: &mut Rng) -> &'static str {
    let default = if clang >= 16 { 17 } else { 11 };
    let mut standards = vec![
        (default, ""),
        (14, "-std=c++14"),
        (17, "-std=c++17"),
        (17, "-std=gnu++17"),
        (20, "-std=c++20"),
    ];
    let oldest = pieces.iter().map(|piece| piece.std).fold(14, u32::max);
    standards.retain(|&(year, _)| year >= oldest);
    pick(&standards, rng).1
}

fn first_build(outline: &Outline, standard: &'static str, rng: &mut Rng) -> Build {
    let mut build = Build {
        // The split goes by the last object of the same source.
        is_neighbour: outline.weight == Weight::Light && rng.bool(),
        scope: outline.scope,
        gpus: vec![pick(&GPUS, rng)],
        sides: Sides::Both,
        standard,
        code_flags: String::new(),
        warning_flags: "",
        header_edit: 0,
        prelude_edit: 0,
        host_edit: 0,
        withheld: None,
    };
    if let Some(flags) = outline.fixed_flags {
        build.code_flags = flags.into();
        return build;
    }
    if chance(25, rng) {
        change_gpus(&mut build, rng);
    }
    if chance(20, rng) {
        build.sides = pick(&[Sides::Host, Sides::Device], rng);
    }
    if chance(15, rng) {
        build.withheld = outline.risks.first().copied();
    }
    build.code_flags = code_flags(rng);
    build.warning_flags = warning_flags(rng);
    build
}

/// A cold build, one that may make a preamble, and then some on a cache that other builds filled.
fn builds(outline: &Outline, first: Build, rng: &mut Rng) -> Vec<Build> {
    let mut build = Build { is_neighbour: false, host_edit: 1, ..first.clone() };
    let mut builds = vec![first, build.clone()];
    match outline.weight {
        Weight::Light => {}
        Weight::Heavy => build.host_edit += 1,
        Weight::ManyKernels => build.header_edit += 1,
    }
    if outline.weight != Weight::Light {
        builds.push(build.clone());
    }
    if build.withheld.take().is_some() {
        builds.push(build.clone());
    }
    if outline.fixed_flags.is_none() {
        for _ in 0..rng.usize(1..=2) {
            change(&mut build, rng);
            builds.push(build.clone());
        }
    }
    // The last is served from what the others stored, maybe under a setting that forbids their ways.
    build.scope = pick(&[build.scope, build.scope, None, Some("off")], rng);
    builds.push(build);
    builds
}

fn change(build: &mut Build, rng: &mut Rng) {
    match rng.u32(..9) {
        0 => build.header_edit += 1,
        1 => build.prelude_edit += 1,
        2 => build.host_edit += 1,
        3 | 4 => change_gpus(build, rng),
        5 => build.code_flags = code_flags(rng),
        6 => build.warning_flags = warning_flags(rng),
        7 if build.sides == Sides::Both => build.sides = pick(&[Sides::Host, Sides::Device], rng),
        7 => build.sides = Sides::Both,
        _ => {
            let mut scopes = vec![None, Some("off"), ALL];
            scopes.retain(|&scope| scope != build.scope);
            build.scope = pick(&scopes, rng);
            build.host_edit += 1;
        }
    }
}

/// Adds a second GPU, or takes one of two away.
fn change_gpus(build: &mut Build, rng: &mut Rng) {
    if let [only] = build.gpus[..] {
        let others: Vec<_> = GPUS.into_iter().filter(|&gpu| gpu != only).collect();
        build.gpus.push(pick(&others, rng));
    } else {
        build.gpus.remove(rng.usize(..2));
    }
}

fn code_flags(rng: &mut Rng) -> String {
    let level = pick(LEVELS, rng);
    if chance(35, rng) { format!("{level} {}", pick(CODE_FLAGS, rng)) } else { level.into() }
}

fn warning_flags(rng: &mut Rng) -> &'static str {
    if chance(55, rng) { pick(WARNING_FLAGS, rng) } else { "" }
}

fn pick<T: Copy>(list: &[T], rng: &mut Rng) -> T {
    list[rng.usize(..list.len())]
}

fn chance(percent: u32, rng: &mut Rng) -> bool {
    rng.u32(..100) < percent
}
