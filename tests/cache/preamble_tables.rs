//! Each entry of `toolchains/preamble.toml`, held to the plain compile with the preamble in use.

use std::collections::BTreeSet;

use super::Project;
use super::option_tables::{fits, list};
use super::preambles::{after_project_header, after_toolchain_header};
use crate::hip::SAXPY;
use crate::support::{CLANGS, Sandbox, holds};

const TABLE: &str = include_str!("../../toolchains/preamble.toml");

/// Leaves in force each pragma that may stay so.
const PRAGMAS: &str = r#"#pragma once
#pragma GCC system_header
#pragma clang system_header
#pragma GCC poison banned
#pragma pack(push, 1)
struct Tight { char narrow; long wide; };
#pragma pack(pop)
#pragma GCC visibility push(hidden)
inline int hidden() { return 1; }
#pragma GCC visibility pop
#pragma clang attribute push(__attribute__((noinline)), apply_to = function)
inline int apart() { return 2; }
#pragma clang attribute pop
#pragma GCC diagnostic push
#pragma clang diagnostic push
#pragma clang diagnostic pop
#pragma GCC diagnostic pop
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
#pragma clang diagnostic ignored "-Wdivision-by-zero"
#pragma clang force_cuda_host_device begin
inline void loops(int* p) {
#pragma unroll
  for (int i = 0; i < 9; i++) p[p[i]]++;
#pragma nounroll
  for (int i = 0; i < 2; i++) p[p[i]]++;
#pragma GCC unroll 2
  for (int i = 0; i < 8; i++) p[p[i]]++;
#pragma clang loop vectorize(disable)
  for (int i = 0; i < *p; i++) p[i + 1]++;
}
#pragma clang force_cuda_host_device end
#pragma STDC FP_CONTRACT OFF
#pragma clang fp reassociate(on)
#pragma clang optimize off"#;

const USES_PRAGMAS: &str = r#"#include <bits/h.h>
[[deprecated]] int old();
int all() { return sizeof(Tight) + hidden() + apart() + old() / 0; }
__global__ void fused(float* p, int* q) { *p = p[1] * p[2] + p[3] + p[4]; loops(q); }"#;

#[test]
fn each_listed_pragma_survives() {
    for pragma in [list(TABLE, "pragmas"), list(TABLE, "paired-pragmas")].concat() {
        assert!(PRAGMAS.contains(&format!("#pragma {pragma}")), "no test has {pragma}");
    }
    for version in CLANGS {
        let mut project = after_toolchain_header("", PRAGMAS, "");
        project.version = version;
        project.second("#include <bits/h.h>", USES_PRAGMAS).build().counts("preamble_uses", 2);
        project.source("#include <bits/h.h>", "int banned;").build_fails().says("poisoned");
    }
}

#[test]
fn a_printed_pragma_counts_only_where_it_is_reached() {
    let pragmas = list(TABLE, "printed-pragmas");
    let lines: Vec<_> = pragmas.iter().map(|pragma| format!("#pragma {pragma} \"x\"\n")).collect();
    let project = after_toolchain_header("", &format!("#if 0\n{}#endif", lines.concat()), "");
    project.build().counts("preamble_uses", 2);
    for (pragma, line) in pragmas.iter().zip(lines) {
        project.write("pragma.hip", line);
        let ran = project.clang(19, "-nogpuinc --cuda-host-only -E pragma.hip").run();
        assert!(ran.stdout.contains(pragma) || ran.stderr.contains("pragma.hip:1"), "{ran}");
    }
}

/// Declares what the warnings of the source's code refer to.
const DECLARES: &str = "struct Base { virtual int f(int); virtual ~Base(); };\n\
    int print(const char*, ...) __attribute__((format(printf, 1, 2)));\n\
    [[nodiscard]] int status();\nenum Side { left, right };\nextern int count;\n\
    static inline int idle() { return 0; }";

const EARNS_WARNINGS: &str = "struct Derived : Base { int f(long count) { return count; } ~Derived(); };\n\
    static int never() { return 0; }\n\
    int careless(Side side, float x, const int* p, unsigned n, int spare) {\n\
      int unset, unused; status(); print(\"%s\", x); int vla[n];;\n\
      switch (side) { case left: *(int*)p = *vla; }\n\
      if (x == 1.0 || *p < n || n >= 0); return unset; return 1; }";

#[test]
fn each_listed_warning_is_the_same() {
    let mut names = list(TABLE, "warnings");
    assert!(list(TABLE, "private-field-warnings").iter().all(|name| names.contains(name)));
    names.retain(|name| name != "error");
    let flags: String = names.iter().map(|name| format!(" -W{name}")).collect();
    for version in CLANGS {
        let mut project = after_toolchain_header(&flags, DECLARES, "");
        project.version = version;
        let built = project.second("#include <bits/h.h>", EARNS_WARNINGS).build();
        built.ran.says("-Wsign-compare").says("-Wunused-function").omits("unknown warning");
        built.counts("preamble_uses", 2);
    }
    let quiet = "-Wall -Wextra -Werror -Wno-unused-function";
    after_project_header(quiet, DECLARES, "").build().counts("preamble_uses", 2);
}

#[test]
fn each_listed_library_macro_is_in_the_preamble_that_targets_share() {
    let names = list(TABLE, "library-macros").into_iter().map(|name| name.replace('*', "ANY"));
    let (flags, header): (String, String) =
        names.map(|name| (format!(" -D{name}=1"), format!("int has_{name} = {name};\n"))).unzip();
    let mut project = after_toolchain_header(&flags, &header, "");
    project.build().counts("preambles_built", 2);
    project.flags += " -Iother";
    project.build().counts("preambles_built", 0).counts("preamble_uses", 2);
}

#[test]
fn each_listed_map_may_differ_between_targets() {
    let maps = [list(TABLE, "maps-for-code"), list(TABLE, "maps-for-macros")].concat();
    let flags = |to: &str| maps.iter().map(|map| format!(" {map}a.=/{to}.")).collect::<String>();
    let mut project = Project::new("-gline-tables-only");
    let base = project.flags.clone();
    project.flags += &flags("one");
    project.toolchain_header("h.h", "const char* where() { return __FILE__; }");
    project.second("#include <bits/h.h>", "const char* here = __FILE__;").command().ok();
    project.stats();
    project.flags = base + &flags("two");
    let built = project.build().counts("preambles_built", 0).counts("preamble_uses", 2);
    assert!(holds(&built.object, "/two.hip"));
}

/// Names that only other releases of the libraries have.
const NOT_HERE: &[&str] =
    &["format", "print", "text_encoding", "linux/sched/types.h", "sanitizer/tsan_interface.h"];

/// Builds a second source with `flags` under `FATCC_VERIFY`, and returns the headers that it read.
fn verified_headers(version: u32, flags: &str, source: &str) -> BTreeSet<String> {
    let sandbox = Sandbox::new();
    sandbox.write("a.hip", source);
    let command = |stop: &str| {
        sandbox.fatcc(&format!("-O2 --offload-arch=gfx90a {flags} -MD -c a.hip {stop}")).on(version)
    };
    command(&super::another("first")).ok();
    let ran = command("").env("FATCC_VERIFY", "1").env("FATCC_EXPLAIN", "1").ok();
    let is_verified = |line: &&str| line.contains("used a preamble") && line.ends_with("verified");
    assert_eq!(
        ran.omits("no preamble of more includes").stderr.lines().filter(is_verified).count(),
        2,
        "{ran}"
    );
    sandbox.text("a.d").split_whitespace().map(String::from).collect()
}

#[test]
fn each_listed_header_is_precompiled() {
    let lists = ["cxx-library-headers", "c-library-headers", "clang-headers"];
    let mut names = lists.map(|name| list(TABLE, name)).concat();
    names.retain(|name| !NOT_HERE.contains(&name.as_str()));
    let exact = names.iter().filter(|name| !name.contains('*'));
    let forced: String = exact.map(|name| format!(" -include {name}")).collect();
    let read = verified_headers(22, &format!("-std=c++20 -msse3 {forced}"), SAXPY);
    let has = |pattern: &str| {
        let tails =
            |path: &String| path.match_indices('/').any(|(at, _)| fits(pattern, &path[at + 1..]));
        read.iter().any(tails)
    };
    names.retain(|name| !has(name));
    assert_eq!(names, [""; 0]);
}

#[test]
fn the_other_cxx_library_is_precompiled() {
    // Debian's `hip_runtime.h` is too old for it.
    let source = "#include <hip/hip_runtime_api.h>\n#include <vector>\n__global__ void run() {}";
    let read = verified_headers(19, "-stdlib=libc++ -std=c++17", source);
    assert!(read.iter().any(|path| path.ends_with("v1/__config")));
}

#[test]
fn each_listed_rocm_library_is_precompiled() {
    assert_eq!(list(TABLE, "rocm-headers"), ["hip/*", "rocprim/*"]);
    let head = "#include <hip/hip_runtime.h>\n#include <hip/hip_complex.h>\n\
                #include <hip/hip_cooperative_groups.h>\n#include <rocprim/rocprim.hpp>\n";
    verified_headers(15, "-std=c++17", &format!("{head}{SAXPY}"));
}
