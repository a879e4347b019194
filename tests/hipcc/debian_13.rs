//! Debian 13's ROCm 5.7 and clang 17, with nothing else installed. `make test-debian13` runs these.

use super::cmake::{DEBIAN_NINJA, FIND_HIP, HIP_DEVICE};
use super::kit::{GPU, Kit};
use crate::support::holds;

const SAXPY: &str = include_str!("../../examples/saxpy.hip");

const WITH_LIBRARIES: &str = "
#include <hip/hip_runtime.h>
#include <hip/hip_fp16.h>
#include <rocprim/warp/warp_reduce.hpp>
__global__ void sum(float* p, __half* h, unsigned* count) {
    using Reduce = rocprim::warp_reduce<float, 16>;
    __shared__ Reduce::storage_type storage;
    Reduce().reduce(sinf(p[threadIdx.x]) + __half2float(hrcp(*h)), *p, storage);
    atomicInc(count, 9);
    printf(\"%f\", *p);
}
";

#[test]
#[ignore = "needs Debian 13"]
fn doctor_finds_all_in_an_empty_environment() {
    let ran = Kit::new().fatctl("doctor").env_clear().silent();
    ran.prints("version 17; it belongs to this ROCm").prints("version 5.7.");
    ran.prints("/usr/lib/llvm-17/lib/clang/17/amdgcn/bitcode").prints("linked a kernel");
    ran.omits("added flags").omits("mixed");
}

#[test]
#[ignore = "needs Debian 13"]
fn each_speed_up_makes_clangs_bytes() {
    let kit = Kit::new();
    let line = "--offload-arch=gfx90a:xnack-,gfx1030 -O3 -cuid=1 -c a.hip";
    let explained = || kit.fatcc(&format!("{line} -o ours.o")).env("FATCC_EXPLAIN", "1").ok();
    kit.write("a.hip", WITH_LIBRARIES);
    explained().says("split at bitcode").omits("warning");
    // The includes are now known, and only the host's code changes.
    kit.write("a.hip", [WITH_LIBRARIES, "int host() { return 1; }"].concat());
    explained().says("precompile").omits("fell back");
    explained().says("hit").omits("miss");
    kit.clang(17, &format!("{line} -o theirs.o")).silent();
    kit.assert_same("ours.o", "theirs.o", "_Z3sumPfP6__halfPj");
}

#[test]
#[ignore = "needs Debian 13"]
fn hipcc_and_hipconfig_agree_with_debians() {
    let kit = Kit::new();
    for option in ["--path", "-R", "--compiler", "-P", "--runtime", "--version"] {
        let theirs = kit.tool("/usr/bin/hipconfig", option).ok().stdout;
        assert_eq!(kit.named("hipconfig", option).silent().stdout, theirs, "{option}");
    }
    kit.write("saxpy.cpp", SAXPY);
    let line = format!("--offload-arch={GPU} -cuid=1 saxpy.cpp");
    kit.hipcc(&format!("{line} -o ours")).silent();
    kit.tool("/usr/bin/hipcc", &format!("{line} -o theirs")).ok();
    assert!(kit.code_objects("ours") == kit.code_objects("theirs"));
    kit.tool(kit.path("ours"), "").ok().prints("saxpy: ");
}

#[test]
#[ignore = "needs Debian 13"]
fn device_calls_reach_into_an_archive() {
    let kit = Kit::new();
    let header = "#include <hip/hip_runtime.h>\n__device__ float callee(float);\n";
    kit.write(
        "callee.hip",
        [header, "__device__ __noinline__ float callee(float x) { return sinf(x); }"].concat(),
    );
    let caller = "__global__ void caller(float* x) { *x = callee(*x); }\nint main() {}";
    kit.write("caller.hip", [header, caller].concat());
    kit.hipcc(&format!("--offload-arch={GPU} -fgpu-rdc -c callee.hip caller.hip")).silent();
    let link = format!("--offload-arch={GPU} -O3 -fgpu-rdc --hip-link caller.o callee.o -o");
    kit.fatcc(&link).arg("ours").silent();
    kit.tool("clang++-17", &link).arg("theirs").silent();
    assert!(kit.code_objects("ours") == kit.code_objects("theirs"));

    kit.tool("ar", "rcs libcallee.a callee.o").silent();
    kit.hipcc("caller.o -L. -lcallee -o app").silent();
    assert_eq!(kit.gpus("app"), [GPU]);
    assert!(kit.code_objects("app").values().all(|code| holds(code, "_Z6callerPf.kd")));
    kit.tool(kit.path("app"), "").silent();
}

#[test]
#[ignore = "needs Debian 13"]
fn opencl_links_the_device_libraries() {
    let kit = Kit::new();
    kit.write("a.cl", "kernel void wave(global float* p) { p[get_global_id(0)] = sin(*p); }");
    kit.fatcc(&format!("--offload-arch={GPU} -cl-std=CL2.0 -c a.cl -o a.co")).silent();
    kit.fatctl("inspect --kernels a.co").silent().prints("wave").prints(GPU);
}

#[test]
#[ignore = "needs Debian 13"]
fn cmake_builds_in_each_of_its_ways() {
    let language = "project(demo CXX HIP)\nadd_executable(demo main.cpp kernel.hip)";
    let gpus = format!(
        "-DCMAKE_HIP_ARCHITECTURES={GPU} -DGPU_TARGETS={GPU} -DOPTIONS=--offload-arch={GPU}"
    );
    for project in [language, HIP_DEVICE, FIND_HIP] {
        let kit = Kit::new();
        let kernel =
            "#include <hip/hip_runtime.h>\n__global__ void k() {}\nint answer() { return 42; }";
        for extension in ["hip", "cpp", "cu"] {
            kit.write(format!("kernel.{extension}"), kernel);
        }
        kit.write("common.h", "");
        DEBIAN_NINJA.configure(&kit, project).line(&gpus).ok().omits("without fatcc");
        DEBIAN_NINJA.build(&kit).ok().omits("warning");
        kit.assert_fatcc_did(&format!(" for {GPU}"));
        assert_eq!(kit.gpus("build/demo"), [GPU]);
        kit.assert_runs("build/demo");
    }
}

#[test]
#[ignore = "needs Debian 13"]
fn cmake_needs_only_the_compiler_from_hipconfig() {
    let kit = Kit::new();
    kit.write("saxpy.hip", SAXPY);
    let compiler = kit.named("hipconfig", "-l").silent().stdout + "/clang";
    let configure = DEBIAN_NINJA.plain(&kit, "project(demo HIP)\nadd_executable(saxpy saxpy.hip)");
    configure.env("HIPCXX", compiler).arg(format!("-DCMAKE_HIP_ARCHITECTURES={GPU}")).ok();
    DEBIAN_NINJA.build(&kit).silent();
    kit.assert_fatcc_did(&format!("saxpy.hip for {GPU}"));
    kit.tool(kit.path("build/saxpy"), "").ok().prints("saxpy: ");
}
