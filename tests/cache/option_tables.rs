//! The tables of cc1's, lld's and LLVM's options, held to the real tools.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use super::Project;
use crate::support::{BARE_KERNEL, CLANGS, Sandbox, holds};

const FRONTEND: &str = include_str!("../../toolchains/frontend.toml");
const BACKEND: &str = include_str!("../../toolchains/backend.toml");

pub fn list(table: &str, name: &str) -> Vec<String> {
    table.parse::<toml::Table>().unwrap()[name].clone().try_into().unwrap()
}

/// Whether a word is one that an entry of a table stands for.
pub fn fits(pattern: &str, word: &str) -> bool {
    match pattern.trim_end_matches(" _").split_once('*') {
        Some((start, end)) => word.starts_with(start) && word.ends_with(end),
        None => word == pattern.trim_end_matches(" _"),
    }
}

/// The classes that say what a job does with a path.
const PATH_CLASSES: &[&str] = &[
    "dir",
    "forced-include",
    "listing",
    "opaque",
    "per-file",
    "reads",
    "records",
    "resources",
    "search-after",
    "search-quoted",
    "search-system",
    "search-user",
    "sysroot",
    "writes",
];

/// Their help speaks of files, but their values are patterns, prefixes, numbers or names.
const NO_PATHS: &[&str] = &[
    "--no-system-header-prefix=",
    "--system-header-prefix=",
    "-coverage-version=",
    "-dumpdir",
    "-fbinutils-version=",
    "-fcoverage-prefix-map=",
    "-fdebug-prefix-map=",
    "-fmacro-prefix-map=",
    "-fno-modules-check-relocated",
    "-fprofile-exclude-files=",
    "-fprofile-filter-files=",
    "-fsanitize-undefined-strip-path-components=",
    "-funique-source-file-identifier=",
    "-module-file-deps=",
    "--ssaf-compilation-unit-id=",
    "-x",
];

/// Requires a class for each option of `clang -cc1` whose help says that it takes a path.
pub fn assert_path_options_are_classed(clang: &str) {
    let help = Sandbox::new().tool(clang, "-cc1 --help").ok().stdout;
    let classed: Vec<_> = PATH_CLASSES.iter().flat_map(|class| list(FRONTEND, class)).collect();
    let mut options = Vec::new();
    for typed in help.split("\n  -").skip(1) {
        let name = typed.split([' ', '<', '[', '\n']).next().unwrap();
        let takes_value = typed[name.len()..].trim_start_matches([' ', '[']).starts_with('<');
        let text = typed.to_lowercase().replace("profile", "");
        if takes_value && ["file", "path", "dir"].iter().any(|word| text.contains(word)) {
            options.push(format!("-{name}"));
        }
    }
    assert!(options.len() > 80, "{options:?}");
    options.retain(|option| {
        !NO_PATHS.contains(&option.as_str()) && !classed.iter().any(|entry| fits(entry, option))
    });
    assert_eq!(options, [""; 0], "{clang} has options that frontend.toml must class");
}

#[test]
fn each_option_that_takes_a_path_has_a_class() {
    for version in CLANGS {
        assert_path_options_are_classed(&format!("clang-{version}"));
    }
}

/// Only AMD's LLVM has these.
const AMD_ONLY: &[&str] = &[
    "-amdgpu-coerce-illegal-types",
    "-amdgpu-spill-cfi-saved-regs",
    "-gheterogeneous-dwarf",
    "-gheterogeneous-dwarf=*",
];

#[test]
fn each_listed_option_of_llvms_is_real_and_takes_no_file() {
    let help =
        |version| Sandbox::new().clang(version, "-cc1 -mllvm --help-list-hidden").ok().stdout;
    let help = CLANGS.map(help).concat();
    for option in list(BACKEND, "llvm") {
        let is_it = |line: &&str| {
            line.split([' ', '=']).any(|word| word.strip_prefix('-') == Some(&option))
        };
        let lines: Vec<_> =
            help.lines().filter(|line| line.starts_with("  --")).filter(is_it).collect();
        // The help leaves out a few, and lld has some to itself.
        let is_taken = |version| {
            let line = format!("-flavor gnu -mllvm {option}");
            !Sandbox::new().tool(format!("lld-{version}"), &line).run().stderr.contains("Unknown")
        };
        let is_real = !lines.is_empty() || CLANGS.into_iter().any(is_taken);
        assert!(is_real || AMD_ONLY.contains(&&*option), "{option}");
        assert!(
            lines.iter().all(|line| !line.contains("file") && !line.contains("path")),
            "{lines:?}"
        );
    }
}

#[test]
fn each_listed_option_of_llds_is_cached_and_leaves_no_file() {
    const WORDS: &str = "-z now --gc-sections --no-gc-sections --strip-all --strip-debug -s -S \
        --compress-debug-sections=zlib --fat-lto-objects --fatal-warnings --threads=1 \
        --build-id=none --build-id=sha1 --hash-style=both --icf=none -Bsymbolic -O0 -O1 -O2 \
        --lto-O2 --lto-partitions=1 -plugin-opt=jobs=1 -L . -L. -mllvm -mattr=+cumode";
    let project = Project::new(
        &WORDS.split(' ').map(|word| format!(" -Xoffload-linker {word}")).collect::<String>(),
    );
    project.warm();
    assert_eq!(project.list(""), ["a.hip"]);
    let line = project.command().arg("-###").ok().stderr.replace("\"--", "\"-");
    for entry in [list(BACKEND, "lld"), list(BACKEND, "lld-for-llvm")].concat() {
        assert!(line.split('"').any(|word| fits(&entry, word)), "no test has {entry}");
    }
}

/// Code that the options of the language, of floating point and of the optimiser all act on.
const HEADER: &str = "#define BOTH __attribute__((host, device))
template <class T> BOTH T sum(const T* p, int n) { T s = 0; while (n--) s += p[n] * p[n] / 3; return s; }
struct Shape { BOTH virtual float area() const { return 1; } enum Kind { round } kind; char tag; };
inline BOTH float fused(float a, float b, float c) { return a * b + c - __builtin_sqrtf(a); }
inline int& counted() { static int count = sum(&count, 1); return count; }
extern thread_local int own;
const char* where = __FILE__;";

const TAIL: &str = "__global__ void run(float* p, int n) { Shape s; *p = fused(sum(p, n), p[1], s.area()) + sizeof s; }
int host(int* p, float x) { char text[64]; text[*p] = -1; return text[p[1]] + counted()++ + own + fused(x, x, x); }";

/// Makes both objects worth a second front end.
const BALLAST: &str = "__device__ int table[32768] = {1}; int host_table[32768] = {1};";

/// Which speed-ups some flags leave on.
const ALL: &str = "placeholder preamble split";

/// The releases that take some flags, the speed-ups that they allow, and the flags.
const SETS: &[(RangeInclusive<u32>, &str, &str)] = &[
    (
        15..=22,
        ALL,
        "-O1 -std=c++17 -fPIC -pthread -fvisibility=hidden -fvisibility-inlines-hidden \
        -gdwarf-4 -gline-tables-only -ffile-prefix-map=/a=/b -ffunction-sections -fdata-sections \
        -fno-plt -fno-ident -Wa,--noexecstack -mcmodel=medium -ftls-model=initial-exec \
        -Xarch_host -fstack-protector-strong --param ssp-buffer-size=4 \
        -Xarch_host -fstack-clash-protection -Xarch_host -fcf-protection \
        -fno-omit-frame-pointer -fno-rtti -fno-threadsafe-statics -fdeclspec -faligned-new \
        -fsized-deallocation -funsigned-char -fshort-enums -fwrapv -fno-strict-overflow \
        -fno-strict-aliasing -fstrict-flex-arrays=2 -fno-delete-null-pointer-checks -nostdinc++ \
        -nostdlibinc -ftrivial-auto-var-init=pattern -fclang-abi-compat=14 -fbracket-depth=999 \
        -fconstexpr-depth=999 -fconstexpr-steps=999 -ftemplate-depth=999 -ffp-contract=off \
        -fno-unroll-loops -fno-optimize-sibling-calls -falign-functions=32 -falign-loops=32 \
        -fmacro-backtrace-limit=1 -ftemplate-backtrace-limit=1 -fconstexpr-backtrace-limit=1 \
        -fno-diagnostics-show-option -fno-caret-diagnostics -fno-show-column -fno-elide-type \
        -fdiagnostics-show-template-tree",
    ),
    (
        15..=22,
        ALL,
        "-O3 -march=x86-64-v3 -mprefer-vector-width=512 -funroll-loops -ffp-contract=on \
        -fno-trapping-math -fgpu-flush-denormals-to-zero -fdenormal-fp-math=preserve-sign \
        -Xclang -fdenormal-fp-math-f32=preserve-sign \
        -munsafe-fp-atomics -fhip-kernel-arg-name -fgpu-default-stream=legacy -mrelax-all \
        -fno-hip-fp32-correctly-rounded-divide-sqrt --gpu-max-threads-per-block=512 \
        -mcode-object-version=4 -fcuda-approx-transcendentals -mllvm -inline-threshold=99 \
        -Xclang -fnative-half-arguments-and-returns -Xclang -fno-implicit-modules",
    ),
    (15..=15, ALL, "-Oz -Xclang -fallow-half-arguments-and-returns"),
    (
        19..=22,
        ALL,
        "-Os -fno-sized-deallocation -fno-offload-uniform-block -mprintf-kind=buffered \
        -fPIC -Xarch_host -mtls-dialect=gnu2 -ffp-contract=fast-honor-pragmas \
        -Xclang -source-date-epoch -Xclang 1 -Xclang -dumpdir -Xclang a- \
        -Xclang -complex-range=full",
    ),
    (
        22..=22,
        ALL,
        "-Og -gline-tables-only -gkey-instructions -fatomic-fine-grained-memory -fatomic-remote-memory",
    ),
    (19..=19, ALL, "--target=aarch64-linux-gnu -Xarch_host -mbranch-protection=standard"),
    (19..=19, ALL, "--target=powerpc64le-linux-gnu"),
    (19..=19, ALL, "-O0"),
    (15..=22, "placeholder preamble split-as-key", "-Ofast -fno-builtin -include bits/empty.h"),
    (
        19..=19,
        "placeholder preamble split-as-key",
        "-frounding-math -Xarch_host -ffp-exception-behavior=strict",
    ),
    (
        15..=22,
        "placeholder split",
        "-g -gz -gpubnames -imacros bits/empty.h -include bits/empty.h \
        -fdiagnostics-absolute-paths -fdiagnostics-format=vi -fms-extensions -fno-inline \
        -fgpu-defer-diag",
    ),
    (22..=22, ALL, "--offload-new-driver"),
    (22..=22, "placeholder split", "--offload-new-driver -fgpu-rdc -g"),
    (15..=22, "split", "-fgpu-rdc -g"),
    (19..=19, "placeholder split", "-g -ggnu-pubnames"),
    (
        15..=22,
        "placeholder",
        "-g -fdebug-macro -fopenmp-simd -fno-builtin-memcmp -Rpass=none \
        -fgpu-allow-device-init -Xarch_host -fsanitize=address,undefined \
        -fsanitize-ignorelist=root/usr/include/bits/empty.h -fprofile-instr-generate \
        -fcoverage-mapping -fsanitize-system-ignorelist=root/usr/include/bits/empty.h",
    ),
    (
        15..=22,
        "placeholder",
        "-g -gsplit-dwarf -Xarch_host --coverage -fstack-usage -fsave-optimization-record \
        -fopenmp -ftime-trace -H -v -Xarch_host -fsanitize=memory",
    ),
];

/// Only clang 23 has the first, and the second cannot give the same bytes twice. The rest are clang
/// 24's names for a GPU's `-target-feature`.
const NOT_COMPARED: &[&str] = &[
    "-fms-anonymous-structs",
    "-cuid=random-*",
    "-mxnack",
    "-mno-xnack",
    "-msramecc",
    "-mno-sramecc",
];

/// A project for each set that this clang takes, with the speed-ups that it allows.
fn projects(version: u32) -> impl Iterator<Item = (Project, &'static str)> {
    let sets = SETS.iter().filter(move |(versions, ..)| versions.contains(&version));
    sets.map(move |(_, speed_ups, flags)| {
        let mut project = Project::new(&format!("{flags} -Qunused-arguments"));
        project.version = version;
        // One set leaves out the C library's directories.
        let dir = project.path("root/usr/include");
        project.flags += &format!(" -Xclang -internal-externc-isystem -Xclang {}", dir.display());
        project.toolchain_header("h.h", HEADER).toolchain_header("empty.h", "");
        (project, *speed_ups)
    })
}

/// Requires of each set clang's bytes, and just its speed-ups.
fn assert_exact(version: u32) {
    const SIGNS: [(&str, &str); 4] = [
        ("placeholder", "fatcc: embed"),
        ("preamble", "used a preamble"),
        ("split", "split at bitcode"),
        ("split-as-key", "only a key"),
    ];
    for (project, speed_ups) in projects(version) {
        let ballast = if speed_ups.contains("as-key") { BALLAST } else { "" };
        project.second("#include <bits/h.h>", TAIL);
        project.source("#include <bits/h.h>", &format!("{TAIL}{ballast}"));
        let ran = project.command().arg("-cuid=x").env("FATCC_EXPLAIN", "1").ok();
        for (speed_up, sign) in SIGNS {
            assert_eq!(
                ran.stderr.contains(sign),
                speed_ups.contains(speed_up),
                "{speed_up}\n{ran}"
            );
        }
        ran.omits("again");
        project.tool("mv", "a.o ours.o").silent();
        if speed_ups.contains("placeholder") {
            project.hip_clang(version, &format!("{} -cuid=x -c a.hip", project.flags)).ok();
        } else {
            // The old driver's bundler lays out a relocatable object's section names otherwise.
            project.command().arg("-cuid=x").env("FATCC_CACHE", "off").ok();
        }
        assert!(project.read("ours.o") == project.read("a.o"), "not clang's bytes\n{ran}");
        assert!(holds(&project.read("a.o"), BARE_KERNEL));
    }
}

#[test]
fn the_speed_ups_are_exact_under_their_options_on_clang_15() {
    assert_exact(15);
}

#[test]
fn the_speed_ups_are_exact_under_their_options_on_clang_19() {
    assert_exact(19);
}

#[test]
fn the_speed_ups_are_exact_under_their_options_on_clang_22() {
    assert_exact(22);
}

#[test]
fn those_tests_have_each_option_that_a_speed_up_allows() {
    let mut seen = BTreeSet::new();
    for (project, speed_ups) in CLANGS.into_iter().flat_map(projects) {
        let lowered = project.command().arg("-###").ok().stderr;
        for name in speed_ups.split(' ').chain((speed_ups == ALL).then_some("neutral")) {
            seen.extend(lowered.split('"').map(|word| (name, word.to_owned())));
        }
    }
    let mut untested = Vec::new();
    for name in ["neutral", "placeholder", "preamble", "split", "split-as-key"] {
        let is_seen =
            |entry: &str| seen.iter().any(|(list, word)| *list == name && fits(entry, word));
        untested.extend(list(FRONTEND, name).into_iter().filter(|entry| !is_seen(entry)));
    }
    untested.retain(|entry| ![NOT_COMPARED, AMD_ONLY].concat().contains(&&**entry));
    assert_eq!(untested, [""; 0]);
}
