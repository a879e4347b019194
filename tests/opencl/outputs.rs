//! Code objects, bundles, SPIR, SPIR-V and PTX.

use super::{KERNEL, entries, with_source};
use crate::support::{BARE, BARE_SOURCE, CLANGS, Sandbox, holds};

const TWO_GPUS: &str = "--offload-arch=gfx906,gfx1030";

/// What a person must give clang to build a code object with Debian's ROCm.
fn peer_flags(clang: u32, flushes: bool) -> String {
    let libraries = format!("/usr/lib/{}-linux-gnu/amdgcn/bitcode", std::env::consts::ARCH);
    let mut flags = format!(
        "--target=amdgcn-amd-amdhsa --rocm-device-lib-path={libraries} -mcode-object-version=4"
    );
    if clang >= 22 {
        let state = if flushes { "on" } else { "off" };
        flags += " -mllvm -amdgpu-internalize-symbols -Xclang -mlink-builtin-bitcode";
        flags += &format!(" -Xclang {libraries}/oclc_daz_opt_{state}.bc");
    }
    flags
}

fn targets(sandbox: &Sandbox, file: &str) -> Vec<String> {
    entries(sandbox, file).iter().map(|entry| entry["target"].as_str().unwrap().into()).collect()
}

#[test]
fn a_bundle_holds_clangs_code_object_for_each_gpu() {
    let sandbox = with_source(KERNEL);
    for clang in CLANGS {
        // gfx803 flushes denormals unasked.
        let line = "--offload-arch=gfx803,gfx90a:xnack+ -Wall -Werror -c k.cl";
        sandbox.fatcc(line).on(clang).silent();
        let ours = sandbox.code_objects("k.o");
        assert_eq!(ours.len(), 2);
        for gpu in ["gfx803", "gfx90a:xnack+"] {
            let flags = peer_flags(clang, gpu == "gfx803");
            sandbox.clang(clang, &format!("{flags} -mcpu={gpu} k.cl -o peer.co")).ok();
            let code = &ours[&format!("hipv4-amdgcn-amd-amdhsa--{gpu}")];
            assert!(holds(code, "scale.kd") && *code == sandbox.read("peer.co"), "{clang} {gpu}");
        }
        sandbox.fatctl("inspect k.o --runs-on gfx90a:xnack+").silent();
    }
}

#[test]
fn clangs_own_spelling_needs_no_paths() {
    let sandbox = with_source(KERNEL);
    for clang in CLANGS {
        let line = "-mcpu=gfx1030 -cl-denorms-are-zero k.cl -o";
        sandbox.fatcc(&format!("--target=amdgcn-amd-amdhsa {line} ours.co")).on(clang).silent();
        sandbox.clang(clang, &format!("{} {line} peer.co", peer_flags(clang, true))).ok();
        sandbox.assert_same("ours.co", "peer.co", "scale.kd");
    }
}

#[test]
fn the_gpus_do_not_wait_for_each_other() {
    let plan = with_source(KERNEL).fatcc(&format!("{TWO_GPUS} -c k.cl -###")).on(19).ok().stderr;
    let jobs = plan.lines().filter(|line| line.starts_with(" \""));
    let jobs: Vec<_> = jobs.map(|job| job.split('"').nth(3).unwrap()).collect();
    assert_eq!(jobs, ["-cc1", "-cc1", "-flavor", "-flavor", "(bundle)"]);
}

#[test]
fn without_c_the_sources_are_linked_for_each_gpu() {
    let sandbox = with_source("int twice(int);\nkernel void a(global int* p) { *p = twice(*p); }");
    sandbox
        .write("b.cl", "int twice(int x) { return 2 * x; }\nkernel void b() {}")
        .write("main.c", "");
    sandbox.fatcc(&format!("{TWO_GPUS} k.cl b.cl -o ab.co --offload-compress")).silent();
    sandbox.fatctl("inspect ab.co").silent().prints("compressed");
    let entries = entries(&sandbox, "ab.co");
    assert_eq!(entries.len(), 2);
    assert!(entries.iter().all(|entry| entry["kernels"].as_array().unwrap().len() == 2));

    sandbox.fatcc(&format!("{TWO_GPUS} -c k.cl")).on(15).fails().says("twice");
    assert!(!sandbox.path("k.o").exists());
    sandbox
        .fatcc(&format!("{TWO_GPUS} k.cl main.c"))
        .fails()
        .says("cannot be linked with 'main.c'");
    sandbox.fatcc(&format!("{TWO_GPUS} --target=spir64 -c k.cl")).fails().says("keep one of them");
}

#[test]
fn earlier_stops_give_one_file_for_all_gpus() {
    let sandbox = with_source("kernel void f() {}");
    for (stop, file) in [("-S", "k.s"), ("-E -o k.i", "k.i"), ("-c -emit-llvm", "k.bc")] {
        sandbox.fatcc(&format!("{TWO_GPUS} -nogpulib {stop} k.cl")).silent();
        assert_eq!(targets(&sandbox, file), ["gfx1030", "gfx906"], "{stop}");
    }
    let one = sandbox.fatcc("--offload-arch=gfx906 -nogpulib -S k.cl -o -").silent();
    one.prints(".amdgcn_target").omits("__CLANG_OFFLOAD_BUNDLE__");
}

#[test]
fn the_depfile_and_the_saved_files_cover_every_gpu() {
    let sandbox = with_source("#ifdef __gfx906__\n#include \"old.h\"\n#endif\nkernel void f() {}");
    sandbox.write("old.h", "");
    sandbox.fatcc(&format!("{TWO_GPUS} -nogpulib -MMD -save-temps -c k.cl")).on(19).silent();
    assert_eq!(sandbox.text("k.d"), "k.o: k.cl \\\n  old.h\n");
    assert!(sandbox.text("k-gfx906.s").contains("gfx906"));
    assert!(sandbox.text("k-gfx1030.s").contains("gfx1030"));
    sandbox.fatctl("inspect k.o --runs-on gfx906").silent();
}

#[test]
fn each_gpu_has_its_own_split_debug_information() {
    let sandbox = with_source("kernel void f() {}");
    sandbox.fatcc(&format!("{TWO_GPUS} -nogpulib -g -gsplit-dwarf -c k.cl")).on(19).silent();
    assert_eq!(sandbox.list(""), ["k-gfx1030.dwo", "k-gfx906.dwo", "k.cl", "k.o"]);
    assert!(holds(&sandbox.read("k.o"), "k-gfx906.dwo"));
}

#[test]
fn the_cache_serves_each_gpu_and_tells_features_apart() {
    let sandbox = with_source("#ifdef cl_khr_fp16\nkernel void with_half() {}\n#endif");
    let explained = |flags: &str| {
        let ran = sandbox.fatcc(&format!("{flags} -c k.cl")).env("FATCC_EXPLAIN", "1").ok();
        ran.stderr.lines().filter(|line| line.ends_with(": hit")).count()
    };
    assert_eq!(explained("--offload-arch=gfx906"), 0);
    assert_eq!(explained(TWO_GPUS), 2);
    let first = sandbox.read("k.o");
    assert_eq!(explained(TWO_GPUS), 4);
    assert!(holds(&first, "with_half") && first == sandbox.read("k.o"));
    assert_eq!(explained(&format!("{TWO_GPUS} -cl-ext=-cl_khr_fp16")), 0);
    assert!(!holds(&sandbox.read("k.o"), "with_half"));
    let translate =
        || sandbox.fatcc("--target=spirv64 -c k.cl").on(15).env("FATCC_EXPLAIN", "1").ok();
    translate().omits(": hit");
    assert_eq!(translate().stderr.matches(": hit").count(), 2);
}

#[test]
fn on_a_mixed_line_each_input_gets_its_own_options() {
    let sandbox = with_source("");
    sandbox.write("a.hip", format!("static_assert(__cplusplus == 201703L);\n{BARE_SOURCE}"));
    sandbox.write(
        "b.cl",
        "int ok[__OPENCL_C_VERSION__ == 200 ? 1 : -1];\nkernel void b(int count) {}",
    );
    for clang in CLANGS {
        let flags = "-cl-std=CL2.0 -std=c++17 -fkernel-arg-info -fstack-protector-strong";
        sandbox
            .fatcc(&format!("{flags} {BARE} --offload-arch=gfx906 -c a.hip b.cl"))
            .on(clang)
            .silent();
        assert_eq!(entries(&sandbox, "a.o")[0]["kernels"][0]["args"][0]["name"], "data");
        assert_eq!(entries(&sandbox, "b.o")[0]["kernels"][0]["args"][0]["name"], "count");
    }
}

#[test]
fn every_standard_option_is_taken_without_a_word() {
    let options = "-cl-single-precision-constant -cl-denorms-are-zero -cl-opt-disable -cl-mad-enable \
                   -cl-fp32-correctly-rounded-divide-sqrt -cl-no-signed-zeros -cl-finite-math-only \
                   -cl-unsafe-math-optimizations -cl-fast-relaxed-math -cl-uniform-work-group-size \
                   -cl-kernel-arg-info -cl-no-subgroup-ifp -cl-std=CL2.0 -Werror";
    let sandbox = with_source("int ok[__FAST_RELAXED_MATH__];");
    for clang in CLANGS {
        sandbox.fatcc(&format!("{options} --target=spir64 -c k.cl")).on(clang).silent();
    }
}

#[test]
fn spir_is_clangs_bitcode() {
    let sandbox = with_source(KERNEL);
    for clang in CLANGS {
        sandbox.fatcc("--target=spir64 -c k.cl").on(clang).silent();
        sandbox.clang(clang, "--target=spir64 -c -emit-llvm k.cl").silent();
        sandbox.assert_same("k.o", "k.bc", "scale");
    }
    sandbox.fatcc("--target=spir64 -x cl - -o in.bc").stdin(KERNEL).silent();
    assert_eq!(targets(&sandbox, "in.bc"), ["spir64"]);
    sandbox.fatcc("--target=spir64 k.cl k.cl").fails().says("no linker for spir64");
}

#[test]
fn spirv_passes_the_validator() {
    let sandbox = with_source(KERNEL);
    for (clang, flags) in [
        (15, "--target=spirv64 -c"),
        (15, "--target=spirv32 -cl-std=CL3.0 -cl-kernel-arg-info"),
        (22, "--target=spirv64 -c -cl-kernel-arg-info"),
        (22, "--target=spirv32 -cl-std=CL3.0 -O0"),
    ] {
        sandbox.fatcc(&format!("{flags} k.cl -o k.spv")).on(clang).silent();
        sandbox.tool("spirv-val", "k.spv").silent();
        assert_eq!(entries(&sandbox, "k.spv")[0]["kernels"][0]["args"][0]["type_name"], "float*");
    }
}

#[test]
fn the_translator_is_looked_for_and_asked_for() {
    let sandbox = with_source(KERNEL);
    let line = "--target=spirv64 -c k.cl";
    // A clang outside /usr/bin has no translator beside it.
    let clang = std::fs::canonicalize(which::which("clang-15").unwrap()).unwrap();
    let alone = || sandbox.fatcc(line).env("FATCC_CLANG", &clang).env("PATH", "");
    alone().fails().says("clang 15 needs llvm-spirv-15");
    std::os::unix::fs::symlink(which::which("llvm-spirv-15").unwrap(), sandbox.path("llvm-spirv"))
        .unwrap();
    alone().line("-B .").silent();
    assert_eq!(targets(&sandbox, "k.o"), ["spirv64"]);
}

#[test]
fn ptx_has_its_builtins_and_a_version_that_suits_the_gpu() {
    let sandbox = with_source(KERNEL);
    for clang in CLANGS {
        sandbox.fatcc("--target=nvptx64-nvidia-nvcl -march=sm_86 -c k.cl").on(clang).silent();
        let ptx = sandbox.text("k.o");
        assert!(
            ptx.contains(".version 7.1\n.target sm_86") && ptx.contains(".entry scale("),
            "{ptx}"
        );
        assert!(ptx.contains("%tid.x") && !ptx.contains("get_global_id"), "{ptx}");
    }
    let bare = sandbox.fatcc("--target=nvptx64-nvidia-nvcl -nogpulib -S k.cl -o -").silent();
    bare.prints("get_global_id");
}

#[test]
fn without_a_target_it_is_host_code() {
    let sandbox = with_source("int answer(void) { return 42; }");
    sandbox.write("main.c", "int answer(void);\nint main(void) { return answer() != 42; }");
    sandbox.fatcc("k.cl main.c -o program").silent();
    sandbox.tool(sandbox.path("program"), "").silent();
}
