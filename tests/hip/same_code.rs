//! With a fixed `-cuid`, fatcc's object is clang's, byte for byte.

use super::{SAXPY, SAXPY_KERNEL, bare};
use crate::fatbin::comgr_lookup;
use crate::support::{BARE, BARE_KERNEL, BARE_SOURCE, CLANGS, Sandbox};

/// Uses the device libraries, device variables, a template and a lambda.
pub const VARIED: &str = r#"
#include <hip/hip_runtime.h>
#include <vector>
static __constant__ float weights[4];
__device__ int calls;
template <class F> __global__ void apply(float* p, F f) { p[threadIdx.x] = f(p[threadIdx.x]); }
__global__ void scale(float* p, float by) {
  __shared__ float tile[64];
  tile[threadIdx.x] = sinf(p[threadIdx.x]) * by + weights[threadIdx.x & 3];
  __syncthreads();
  atomicAdd(&calls, 1);
  p[threadIdx.x] = __shfl_down(tile[63 - threadIdx.x], 1) / expf(by);
}
hipError_t run(float* p, const std::vector<float>& w) {
  apply<<<1, 64>>>(p, [] __device__(float x) { return x * x; });
  return hipMemcpyToSymbol(HIP_SYMBOL(weights), w.data(), 16);
}
"#;

#[track_caller]
fn compare(sandbox: &Sandbox, version: u32, flags: &str) {
    let line = format!("{flags} -cuid=fixed -c a.hip -o a.o");
    sandbox.hip_clang(version, &line).ok();
    std::fs::rename(sandbox.path("a.o"), sandbox.path("theirs.o")).unwrap();
    sandbox.fatcc(&line).on(version).ok();
    println!("clang {version}: {flags}");
    sandbox.assert_same("a.o", "theirs.o", BARE_KERNEL);
}

fn over_a_spread_of_flags(version: u32) {
    let sandbox = bare();
    sandbox.write(
        "a.hip",
        format!("{BARE_SOURCE}\n__device__ int seen;\nint twice(int x) {{ return 2 * x; }}\n"),
    );
    for flags in [
        "-O0",
        "-O3 --offload-arch=gfx1030,gfx90a:xnack+,gfx90a:xnack-",
        "-O2 -g",
        "-Os -fPIC -ffunction-sections -fdata-sections -fvisibility=hidden",
        "-O2 -ffast-math -std=c++17 -DNAME=1 -UNAME",
        "-O1 -g -gsplit-dwarf -fno-exceptions",
        "-O2 -Xarch_host -fsanitize=address -Xarch_device -fno-unroll-loops -Xarch_gfx906 -DONE",
        "-O2 -mllvm -amdgpu-early-inline-all=true -Xclang -fno-builtin -Wp,-DA,-DB",
        "-O2 -fgpu-flush-denormals-to-zero -munsafe-fp-atomics --gpu-max-threads-per-block=256",
        "-O2 -fhip-kernel-arg-name -Xarch_host -mcmodel=large -Xarch_host -fprofile-instr-generate",
        "-O2 --target=aarch64-linux-gnu",
        "-O2 --target=riscv64-linux-gnu",
        "-O2 --cuda-device-only",
    ] {
        compare(&sandbox, version, &format!("{BARE} --offload-arch=gfx906 {flags}"));
    }
}

fn with_the_real_headers(version: u32) {
    let sandbox = Sandbox::new();
    sandbox.write("a.hip", VARIED);
    compare(&sandbox, version, "-O3 --offload-arch=gfx90a,gfx1030");
    for (id, code) in sandbox.code_objects("a.o") {
        assert!(crate::support::holds(&code, BARE_KERNEL), "{id}");
    }
}

macro_rules! on_each_clang {
    ($($name:ident: $version:literal),*) => {$(
        mod $name {
            #[test]
            fn over_a_spread_of_flags() {
                super::over_a_spread_of_flags($version);
            }

            #[test]
            fn with_the_real_headers() {
                super::with_the_real_headers($version);
            }
        }
    )*};
}

on_each_clang!(clang_15: 15, clang_19: 19, clang_22: 22);

#[test]
fn a_host_that_is_not_elf_waits_for_the_bundle() {
    for version in CLANGS {
        let sandbox = bare();
        for flags in ["-S", "-Xarch_host -flto", "-fembed-bitcode=all"] {
            compare(&sandbox, version, &format!("{BARE} --offload-arch=gfx906 -O2 {flags} -w"));
        }
    }
}

#[test]
fn the_example_builds_with_no_set_up_and_comgr_finds_each_gpu() {
    let sandbox = Sandbox::new();
    let gpus = ["gfx906", "gfx908", "gfx90a", "gfx1030"];
    sandbox.write("saxpy.hip", SAXPY);
    sandbox
        .fatcc(&format!("-O3 --offload-arch={} saxpy.hip -o saxpy", gpus.join(",")))
        .env_clear()
        .silent();
    sandbox.tool(sandbox.path("saxpy"), "").ok().prints("saxpy: ");
    sandbox.tool("objcopy", "-O binary --only-section=.hip_fatbin saxpy bundle").silent();
    for gpu in gpus {
        let found = comgr_lookup(&sandbox, "bundle", gpu).expect(gpu);
        assert_eq!(found.isa, format!("amdgcn-amd-amdhsa--{gpu}"));
        assert!(found.kernels.iter().any(|symbol| symbol.starts_with(SAXPY_KERNEL)), "{found:?}");
    }
    assert_eq!(comgr_lookup(&sandbox, "bundle", "gfx900"), None);
}

#[test]
fn a_compressed_bundle_is_clangs_and_version_2_where_clang_has_none() {
    let sandbox = bare();
    let line = format!("{BARE} -O2 --offload-arch=gfx906 --cuda-device-only -cuid=1 -c a.hip");
    for (clang, variable) in [(19, "2"), (22, "2"), (22, "3")] {
        let line = format!("{line} --offload-compress --offload-compression-level=7 -o");
        for command in [
            sandbox.hip_clang(clang, &format!("{line} theirs")),
            sandbox.fatcc(&format!("{line} packed")).on(clang),
        ] {
            command.env("COMPRESSED_BUNDLE_FORMAT_VERSION", variable).silent();
        }
        sandbox.assert_same("packed", "theirs", "CCOB");
    }
    sandbox.hip_clang(15, &format!("{line} -o plain")).silent();
    let (id, expected) = sandbox.code_objects("plain").pop_first().unwrap();
    for (variable, version) in [("", 2), ("3", 3)] {
        let packing = sandbox.fatcc(&format!("{line} --offload-compress -o packed")).on(15);
        packing.env("COMPRESSED_BUNDLE_FORMAT_VERSION", variable).silent();
        assert_eq!(sandbox.read("packed")[..6], [b'C', b'C', b'O', b'B', version, 0]);
        sandbox
            .tool(
                "clang-offload-bundler-22",
                &format!("--unbundle --type=o --targets={id} --input=packed --output=code"),
            )
            .silent();
        assert!(sandbox.read("code") == expected && crate::support::holds(&expected, BARE_KERNEL));
    }
}

#[test]
fn the_unit_id_is_unique_to_an_output_and_stable_across_edits_and_gpus() {
    let sandbox = bare();
    let id = |flags: &str| {
        let plan = sandbox.fatcc(&format!("{BARE} -### -c a.hip {flags}")).ok().stderr;
        plan.split('"').find(|word| word.starts_with("-cuid=")).unwrap().to_owned()
    };
    let first = id("--offload-arch=gfx906");
    sandbox.write("a.hip", "// edited");
    assert_eq!(id("--offload-arch=gfx906,gfx908 -O2"), first);
    assert_ne!(id("--offload-arch=gfx906 -o b.o"), first);
    assert_ne!(id("--offload-arch=gfx906 -DX"), first);
}
