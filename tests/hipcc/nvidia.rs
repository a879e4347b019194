//! `HIP_PLATFORM=nvidia` with the real nvcc, which `CUDA_PATH` names. `make test-nvidia` runs these.

use std::path::PathBuf;

use super::kit::Kit;
use crate::support::{Cmd, holds};

fn cuda() -> PathBuf {
    let root = std::env::var_os("CUDA_PATH").expect("CUDA_PATH names a CUDA with nvcc");
    std::path::absolute(root).unwrap()
}

fn nvidia(command: Cmd) -> Cmd {
    command.env("HIP_PLATFORM", "nvidia").env("CUDA_PATH", cuda())
}

#[track_caller]
fn assert_has_kernel(kit: &Kit, file: &str, kernel: &str) {
    let dump = kit.tool(cuda().join("bin/cuobjdump"), &format!("--dump-resource-usage {file}"));
    dump.ok().prints("arch = sm_90").prints(kernel);
}

#[test]
#[ignore = "needs nvcc"]
fn the_example_builds_and_starts() {
    let kit = Kit::new();
    kit.write("saxpy.hip", include_str!("../../examples/saxpy.hip"));
    nvidia(kit.hipcc("--offload-arch=sm_90 -fPIC -Wall -Wl,-z,now saxpy.hip -o saxpy")).silent();
    assert_has_kernel(&kit, "saxpy", "_Z5saxpyifPKfPf");
    kit.tool(kit.path("saxpy"), "").ok().prints("saxpy: ");
}

#[test]
#[ignore = "needs nvcc"]
fn sources_objects_and_device_calls_across_files_mix() {
    let kit = Kit::new();
    kit.write("callee.hip", "#include \"gpu.h\"\n__device__ int callee() { return first_mark; }");
    kit.write("gpu.h", "__device__ int first_mark;\n").write("c.c", "int class;\n");
    let caller = "__device__ int callee();\n__global__ void caller(int* x) { *x = callee(); }\n\
                  int answer() { return 42; }\n";
    kit.write("caller.cpp", [caller, &kit.text("main.cpp")].concat());
    kit.write("flags", "--offload-arch=sm_90 -fgpu-rdc -Werror");
    nvidia(kit.hipcc("@flags -MD -MT x.cpp -MF deps -c callee.hip -o callee.o")).silent();
    assert!(kit.text("deps").starts_with("x.cpp") && kit.text("deps").contains("gpu.h"));
    nvidia(kit.hipcc("@flags caller.cpp callee.o c.c -o demo")).silent();
    assert_has_kernel(&kit, "demo", "_Z6callerPi");
    kit.assert_runs("demo");

    nvidia(kit.hipcc("@flags --genco callee.hip -o callee.ptx")).silent();
    assert!(holds(&kit.read("callee.ptx"), ".target sm_90"));
}

#[test]
#[ignore = "needs nvcc"]
fn queries_and_failures_are_passed_on() {
    let kit = Kit::new();
    nvidia(kit.hipcc("--version")).silent().prints("HIP version: 5.2").prints("Cuda compiler");
    nvidia(kit.hipcc("--offload-arch=gfx906 -c kernel.cu")).fails().says("not an NVIDIA GPU");
    kit.write("bad.hip", "#error on purpose\n");
    let ran = nvidia(kit.hipcc("--genco bad.hip")).env("HIPCC_VERBOSE", "1").run();
    assert!(!ran.says("on purpose").prints("hipcc-cmd: ").status.success());

    kit.write("host.cpp", "#include <hip/hip_runtime_api.h>\nhipError_t status;\n");
    let flags = nvidia(kit.named("hipconfig", "-C")).silent().stdout;
    kit.tool("g++", &format!("-c host.cpp {flags}")).ok();
}
