//! Options that only the host can take, and options for one pass.

use super::bare;
use crate::support::{BARE, BARE_KERNEL, BARE_SOURCE, CLANGS, Sandbox, holds};

/// Each clang, with the flag for its offload driver.
const DRIVERS: [(u32, &str); 4] = [(15, ""), (19, ""), (22, ""), (22, "--offload-new-driver")];

fn line(flags: &str) -> String {
    format!("{BARE} --offload-arch=gfx90a -cuid=1 -O2 {flags} -c a.hip")
}

/// Requires that fatcc with `ours` makes the object that clang makes with `theirs`.
#[track_caller]
fn assert_same(sandbox: &Sandbox, version: u32, ours: &str, theirs: &str) {
    sandbox.clang(version, &line(theirs)).ok();
    sandbox.write("theirs.o", sandbox.read("a.o"));
    sandbox.fatcc(&line(ours)).on(version).ok();
    sandbox.assert_same("a.o", "theirs.o", BARE_KERNEL);
}

#[cfg(target_arch = "x86_64")]
#[test]
fn what_a_gpu_refuses_reaches_only_the_host() {
    let flags = "-fcf-protection -mfpmath=sse -mlong-double-64 -fveclib=libmvec --coverage \
                 -fsplit-machine-functions -fbasic-block-sections=all -fmemory-profile";
    let for_host: String = flags.split(' ').map(|flag| format!(" -Xarch_host {flag}")).collect();
    let sandbox = bare();
    for (version, driver) in DRIVERS {
        let (ours, theirs) = (format!("{driver} -Werror {flags}"), format!("{driver}{for_host}"));
        assert_same(&sandbox, version, &ours, &theirs);
        assert!(holds(&sandbox.read("a.o"), "llvm_gcda_start_file"));
    }
}

#[cfg(target_arch = "x86_64")]
#[test]
fn host_options_that_clang_builds_with_keep_its_bytes() {
    let sandbox = bare();
    for version in CLANGS {
        // Relocatable code records options that leave no trace in machine code.
        let flags = "-fgpu-rdc --cuda-device-only -o a.o -pg -mfentry -mshstk \
                     -mspeculative-load-hardening -mharden-sls=all \
                     -mstack-protector-guard-symbol=guard -fstack-clash-protection \
                     -fcf-protection=none -mretpoline-external-thunk";
        let newer = "-mindirect-branch-cs-prefix -fstack-protector-strong";
        let flags = format!("{flags} {}", if version > 15 { newer } else { "" });
        assert_same(&sandbox, version, &flags, &flags);
    }
}

#[test]
fn a_sanitizer_that_a_gpu_lacks_does_not_fail_werror() {
    let sandbox = bare();
    for (version, driver) in DRIVERS {
        let flags = format!("{driver} -fsanitize=address,undefined");
        assert_same(&sandbox, version, &format!("{flags} -Werror"), &flags);
    }
    let named = line("-fsanitize=address -Werror=option-ignored");
    sandbox.fatcc(&named).fails().says("xnack+").omits("needs a newer");
}

#[test]
fn a_gpu_with_xnack_keeps_its_address_sanitizer() {
    let sandbox = bare();
    let flags = "--offload-arch=gfx908:xnack+ -fsanitize=address -fgpu-rdc --cuda-device-only";
    for version in CLANGS {
        let flags = format!("{flags} --gpu-bundle-output -o a.o");
        assert_same(&sandbox, version, &format!("{flags} -Werror"), &flags);
        let plan = sandbox.fatcc(&line(&format!("{flags} -Werror -###"))).on(version).ok();
        assert_eq!(passes_with(&plan.stderr, "-fsanitize=address"), ["gfx908"]);
    }
}

#[test]
fn a_gpu_does_without_the_library_assertions_only_if_it_fails_on_them() {
    let flags = "--offload-arch=gfx906 -std=c++17 -Wp,-D_GLIBCXX_ASSERTIONS";
    let pick = "int pick(int n) { std::array<int, 4> a{}; return a[n]; }\n";
    let sandbox = Sandbox::new();
    let source = format!("#include <array>\n{BARE_SOURCE}{pick}__device__ ");
    sandbox.write("a.hip", format!("{source}{pick}"));
    sandbox.clang(19, &line(flags)).fails().says("__glibcxx_assert_fail");
    let remedy = format!("{flags} -Xarch_device -Wp,-U_GLIBCXX_ASSERTIONS");
    assert_same(&sandbox, 19, flags, &remedy);
    assert!(holds(&sandbox.read("a.o"), "__glibcxx_assert_fail"), "the host lost its checks");
    let again = sandbox.fatcc(&line(flags)).on(19).env("FATCC_EXPLAIN", "1").ok();
    again.says("ran again without; hit").omits("error");
    sandbox.assert_same("a.o", "theirs.o", BARE_KERNEL);

    // Clang 22 compiles the assertions, and only the link shows that they lack `abort`.
    sandbox.write("a.hip", format!("{source}__attribute__((used)) {pick}"));
    let advice = "-Xarch_device -Wp,-U_GLIBCXX_ASSERTIONS";
    sandbox.fatcc(&line(flags)).on(22).fails().says(advice);
    sandbox.fatcc(&line(&remedy)).on(22).silent();

    let checked = "#ifdef _GLIBCXX_ASSERTIONS\n__device__ int checked = 1;\n#endif\n";
    sandbox.write("a.hip", [BARE_SOURCE, checked].concat());
    assert_same(&sandbox, 19, flags, flags);
}

/// The front ends in the output of `-###` that have `word`.
fn passes_with(plan: &str, word: &str) -> Vec<&'static str> {
    let has = |line: &str, word: &str| line.contains(&format!("\"{word}\""));
    let pass = |line: &str| {
        let is_gpu = |gpu: &&str| line.contains(&format!("\"-target-cpu\" \"{gpu}\""));
        ["gfx908", "gfx90a"].into_iter().find(is_gpu).unwrap_or("host")
    };
    plan.lines().filter(|line| has(line, "-cc1") && has(line, word)).map(pass).collect()
}

#[test]
fn an_option_with_a_separate_value_reaches_one_pass() {
    let flags = "--offload-arch=gfx908 -Werror -### -Xarch_device -mllvm -Xarch_device -one \
                 -Xarch_host -mllvm=-two -Xarch_gfx908 -mllvm -Xarch_gfx908 -three \
                 -Xarch_gfx90a -D -Xarch_gfx90a FOUR -Xarch_host -Xclang -Xarch_host -five \
                 -Xarch_device --include-directory -Xarch_device six";
    let (sandbox, gpus) = (bare(), &["gfx908", "gfx90a"][..]);
    for (version, driver) in DRIVERS {
        let plan = sandbox.fatcc(&line(&format!("{driver} {flags}"))).on(version).ok().stderr;
        for (word, passes) in [
            ("-one", gpus),
            ("-two", &["host"]),
            ("-three", &["gfx908"]),
            ("FOUR", &["gfx90a"]),
            ("-five", &["host"]),
            ("six", gpus),
        ] {
            assert_eq!(passes_with(&plan, word), passes, "{word} on clang {version} {driver}");
        }
    }
}

#[test]
fn an_llvm_option_for_the_gpus_changes_their_code_as_it_does_for_all_passes() {
    let (sandbox, option) = (bare(), "-amdgpu-waitcnt-forcezero");
    for version in [15, 19] {
        sandbox.clang(version, &line("-o plain.o")).ok();
        let ours = format!("-Xarch_device -mllvm -Xarch_device {option}");
        assert_same(&sandbox, version, &ours, &format!("-mllvm {option}"));
        assert!(sandbox.code_objects("a.o") != sandbox.code_objects("plain.o"));
        let link = format!("{BARE} --offload-arch=gfx90a -fgpu-rdc {ours} a.hip -###");
        sandbox.fatcc(&link).on(version).ok().says(&format!("-plugin-opt={option}"));
    }
}

#[test]
fn what_clang_cannot_give_to_one_pass_is_refused() {
    let sandbox = bare();
    for (flags, cause) in [
        ("-Xarch_device -mllvm=-a=b,c", "at its comma"),
        ("-Xarch_device -mllvm=-a -save-temps", "leave one of them out"),
        ("-Xarch_gfx90a -mllvm=-a -fgpu-rdc", "use -Xarch_device"),
        ("-Xarch_device -mllvm -Xarch_host -a", "options requiring arguments"),
    ] {
        sandbox.fatcc(&line(flags)).on(15).fails().says(cause);
    }
}
