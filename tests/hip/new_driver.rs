//! Clang's new offload driver, on clang 22, against that clang with the same flags.

use super::bare;
use super::same_code::VARIED;
use crate::support::{BARE, BARE_KERNEL, BARE_SOURCE, Ran, Sandbox};

const NEW: &str = "--offload-new-driver -cuid=1";

/// Makes the bitcode large enough for a split to be worth it.
fn ballast() -> String {
    format!("__device__ char text[] = \"{}\";", "ballast ".repeat(4000))
}

/// Builds `a.o` with fatcc, and requires clang's bytes.
#[track_caller]
fn compare(sandbox: &Sandbox, flags: &str, kernel: &str) -> Ran {
    let line = format!("{NEW} {flags} -c a.hip");
    sandbox.hip_clang(22, &format!("{line} -o theirs.o")).ok();
    let ran = sandbox.fatcc(&line).on(22).env("FATCC_EXPLAIN", "1").ok();
    println!("{flags}");
    sandbox.assert_same("a.o", "theirs.o", kernel);
    ran.omits("passed through");
    ran
}

#[test]
fn each_gpu_has_its_own_cached_compile_and_link_and_the_object_is_clangs() {
    let sandbox = bare();
    for flags in [
        "-O3 --offload-arch=gfx1030,gfx90a:xnack+,gfx90a:xnack-",
        "-O0 -Werror",
        "-O2 -g -ffast-math",
        "-O2 -foffload-lto",
        "-O2 -mllvm -amdgpu-function-calls=false -Xoffload-linker --gc-sections",
    ] {
        let flags = format!("{BARE} --offload-arch=gfx906 {flags}");
        compare(&sandbox, &flags, BARE_KERNEL).says("device link a.hip for gfx906").says("embed");
        let again = sandbox.fatcc(&format!("{NEW} {flags} -c a.hip")).env("FATCC_EXPLAIN", "1");
        again.on(22).ok().omits("missed").omits("not cached");
    }
    compare(&sandbox, &format!("{BARE} --offload-arch=gfx906 --offload-compress"), "CCOB");
    compare(&sandbox, &format!("{BARE} --offload-arch=gfx906 -save-temps"), BARE_KERNEL)
        .says("it is clang's linker wrapper");
    // The host must wait for the package, also where that is no temporary file.
    let saving =
        sandbox.fatcc(&format!("{BARE} {NEW} -w -fgpu-rdc -save-temps -c a.hip -o saved.o"));
    saving.on(22).env("FATCC_JOBS", "8").silent();
    sandbox.fatctl("inspect saved.o").silent().prints("gfx906");
}

#[test]
fn a_host_edit_has_a_preamble_and_skips_llvm_with_the_real_headers() {
    // The second is how clang 23 compiles by default. HIP's weak functions then reach the code
    // object, and a preamble would reorder them, whether or not the link keeps their symbols.
    for (lto, preambles) in [("", 2), ("-foffload-lto -Xoffload-linker -s", 1)] {
        let (sandbox, flags) = (Sandbox::new(), format!("-O3 --offload-arch=gfx90a {lto}"));
        let line = format!("{NEW} {flags} -c a.hip");
        let edit = |round| sandbox.write("a.hip", format!("{VARIED}{} int v{round};", ballast()));
        edit(0).fatcc(&format!("{line} {}", crate::cache::another("first"))).on(22).silent();
        edit(1).fatcc(&line).on(22).silent();
        let verified = edit(2).fatcc(&line).on(22).env("FATCC_VERIFY", "1");
        verified.env("FATCC_EXPLAIN", "1").ok().says("used a preamble").says("verified");
        let ran = compare(edit(3), &flags, BARE_KERNEL);
        assert_eq!(ran.stderr.matches("used a preamble").count(), preambles, "{ran}");
        // Under LTO the bitcode is only a key, which a pass as light as this may go without.
        assert!(ran.stderr.contains("skipped LLVM") || !lto.is_empty(), "{ran}");
        ran.omits("its input is new");
        let renamed = sandbox.fatcc(&format!("{line} -cuid=other")).on(22).env("FATCC_VERIFY", "1");
        renamed.silent();
        let other = sandbox.write("b.hip", VARIED).fatcc(&format!("{NEW} {flags} -c b.hip"));
        other.on(22).env("FATCC_EXPLAIN", "1").ok().omits("ran again");
    }
}

#[test]
fn bitcode_that_the_user_gets_is_clangs() {
    let sandbox = bare();
    let flags = format!("{BARE} -O2 --offload-arch=gfx906");
    for round in 0..2 {
        sandbox.write("a.hip", format!("{BARE_SOURCE}{} int v{round};", ballast()));
        let ran = compare(&sandbox, &flags, BARE_KERNEL);
        ran.says(["split at bitcode", "skipped LLVM"][round]);
    }
    let alone = format!("{flags} --cuda-device-only -emit-llvm -o a.o");
    compare(&sandbox, &alone, BARE_KERNEL).omits("split at");
    compare(&sandbox, &format!("{flags} -fgpu-rdc -g"), BARE_KERNEL).says("split at");
}

#[test]
fn spir_v_beside_a_gpu_leaves_the_gpu_its_speed_ups() {
    let sandbox = bare();
    let only_there = "#ifdef __SPIRV__\n#include \"portable.h\"\n#endif\n";
    sandbox.write("a.hip", [BARE_SOURCE, only_there].concat()).write("portable.h", "");
    for driver in ["", "--no-offload-new-driver"] {
        let flags =
            format!("{BARE} -O2 --offload-arch=amdgcnspirv,gfx906 -use-spirv-backend {driver}");
        compare(&sandbox, &flags, BARE_KERNEL).says("generate a.hip for amdgcnspirv");
        let ran = sandbox.fatcc(&format!("{NEW} {flags} -MD -c a.hip")).env("FATCC_EXPLAIN", "1");
        let ran = ran.on(22).ok();
        let for_gpu = ran.stderr.lines().filter(|line| line.contains("for gfx906"));
        assert_eq!(for_gpu.filter(|line| line.ends_with(": hit")).count(), 2, "{ran}");
        assert!(sandbox.text("a.d").contains("portable.h"));
    }
    // The pass for SPIR-V puts its command line into its output.
    let flags = "--offload-arch=amdgcnspirv -use-spirv-backend -fstack-usage";
    let line = format!("{BARE} {NEW} {flags} -c a.hip");
    sandbox.hip_clang(22, &line).silent();
    std::fs::rename(sandbox.path("a.o"), sandbox.path("theirs.o")).unwrap();
    sandbox.fatcc(&line).on(22).silent();
    sandbox.assert_same("a.o", "theirs.o", BARE_KERNEL);
}

#[test]
fn a_command_that_goes_to_clang_keeps_its_limit_of_jobs() {
    let sandbox = bare();
    let line = format!("{BARE} {NEW} --offload-arch=gfx906 -time -parallel-jobs=3 -### -c a.hip");
    sandbox.fatcc(&line).on(22).ok().says("--offload-jobs=3");
    sandbox.fatcc(&line).on(19).ok().omits("-jobs=");
}

/// Clang 22 behind clang 24's version, default, triples and names of options.
const CLANG_24: &str = r#"#!/bin/bash
[ "$1" = --version ] && exec echo clang version 24.0.0
args=()
for arg; do case $arg in
  --no-offload-new-driver) echo "clang: error: it is deprecated" >&2; exit 1;;
  amdgpu*-amd-amdhsa) args+=(amdgcn-amd-amdhsa); [ $arg = amdgpu9.0a-amd-amdhsa ] && cpu=gfx90a;;
  -foffload-include-binary) args+=(-fcuda-include-gpubinary);;
  -mno-xnack) args+=(-target-feature -xnack);;
  --offload-arch=amdgpu9.0a*) args+=("${arg/amdgpu9.0a/gfx90a}");;
  *) args+=("$arg");;
esac; done
[ "$1" = -cc1 ] && exec clang-22 "${args[@]}" ${cpu:+-target-cpu $cpu}
set -o pipefail
clang-22 --offload-new-driver "${args[@]}" 2>&1 | sed -E >&2 '/"-cc1"/ {
  s,^ "[^"]*", "'"$0"'",
  s/"-triple" "amdgcn-/"-triple" "amdgpu9.0a-/; s/"-aux-triple" "amdgcn-/"-aux-triple" "amdgpu-/
  s/"-target-cpu" "gfx90a" //; s/"-target-feature" "-xnack"/"-mno-xnack"/
  s/-fcuda-include-gpubinary/-foffload-include-binary/
}'
"#;

#[test]
fn clang_24_s_triples_and_options_are_planned_and_it_is_not_asked_for_the_old_driver() {
    let sandbox = bare();
    sandbox.write("clang-24", CLANG_24).tool("chmod", "+x clang-24").silent();
    let line = |gpu| format!("{BARE} -Werror -O2 -cuid=1 --offload-arch={gpu}:xnack- -c a.hip");
    sandbox.hip_clang(22, &format!("--offload-new-driver {} -o theirs.o", line("gfx90a"))).silent();
    for gpu in ["gfx90a", "amdgpu9.0a"] {
        let fatcc = sandbox.fatcc(&line(gpu)).env("FATCC_CLANG", sandbox.path("clang-24"));
        let ran = fatcc.env("FATCC_EXPLAIN", "1").ok();
        ran.says("compile a.hip for gfx90a:xnack-").says("device link a.hip for gfx90a:xnack-");
        ran.says("compile a.hip for host").says("embed a.hip").omits("does not know");
        sandbox.assert_same("a.o", "theirs.o", BARE_KERNEL);
    }
}
