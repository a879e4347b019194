//! `FATCC_VERIFY` over real sources, with every speed-up at work.

use crate::hip::same_code::VARIED;
use crate::hip::{SAXPY, SAXPY_KERNEL};
use crate::support::{BARE_KERNEL, Sandbox, holds};

/// Builds an edit of `source` under `FATCC_VERIFY`, and returns what the jobs did.
#[track_caller]
fn verify(sandbox: &Sandbox, version: u32, source: &str, kernel: &str, verifies: bool) -> String {
    sandbox.write("a.hip", format!("{source}\nint edit_{verifies};\n"));
    let command = sandbox
        .fatcc("-O3 -std=c++17 --offload-arch=gfx90a -c a.hip")
        .on(version)
        .env("FATCC_EXPLAIN", "1");
    let said = command.env("FATCC_VERIFY", u8::from(verifies).to_string()).ok().stderr;
    assert!(holds(&sandbox.read("a.o"), kernel));
    said
}

fn with_preambles(version: u32) {
    let sandbox = Sandbox::new();
    sandbox.write(
        "project.h",
        "#pragma once\n#include <hip/hip_runtime.h>\n#include <cassert>\n#include <cstdio>\n",
    );
    let asserts = "#include \"project.h\"\n__global__ void scale(float* p, float by) { assert(p); printf(\"%f\", by); }";
    verify(&sandbox, version, asserts, BARE_KERNEL, false);
    let said = verify(&sandbox, version, asserts, BARE_KERNEL, true);
    assert!(said.contains("used a preamble of 3 includes") && said.contains("verified"), "{said}");
    for (source, kernel) in [(SAXPY, SAXPY_KERNEL), (VARIED, BARE_KERNEL)] {
        let said = verify(&sandbox, version, source, kernel, true);
        assert!(said.contains("used a preamble") && said.contains("verified"), "{said}");
    }
}

#[test]
fn preambles_hold_on_clang_15() {
    with_preambles(15);
}

#[test]
fn preambles_hold_on_clang_19() {
    with_preambles(19);
}

#[test]
fn preambles_hold_on_clang_22() {
    with_preambles(22);
}

#[test]
fn rocprims_kernels_are_the_same_in_parts() {
    let source = "#include <hip/hip_runtime.h>\n#include <rocprim/rocprim.hpp>\n#include <cassert>\n\
        hipError_t sort(void* t, size_t& s, int* p) { return rocprim::radix_sort_keys(t, s, p, p, 99999); }\n\
        __global__ void prints(float* p) { assert(p); printf(\"%f\", sinf(*p) + __shfl_xor(*p, 1)); }";
    let sandbox = Sandbox::new();
    sandbox.write("a.hip", source);
    for gpu in ["gfx906", "gfx1030"] {
        let line =
            format!("-O3 -std=c++17 --offload-arch={gpu} --cuda-device-only -cuid=x -c a.hip");
        let ran = sandbox.fatcc(&line).line("-o ours").on(19).env("FATCC_EXPLAIN", "1").ok();
        ran.says("kernel by kernel: generated");
        sandbox.hip_clang(19, &line).line("-o theirs").ok();
        assert!(sandbox.read("ours") == sandbox.read("theirs"), "{ran}");
    }
}

#[test]
fn the_cut_holds_on_rocprim() {
    let source = "#include <hip/hip_runtime.h>\n#include <rocprim/rocprim.hpp>\n\
        hipError_t scan(void* t, size_t& s, float* p) { return rocprim::inclusive_scan(t, s, p, p, 99999); }";
    let sandbox = Sandbox::new();
    assert!(verify(&sandbox, 15, source, "scan_kernel", false).contains("split at bitcode"));
    let said = verify(&sandbox, 15, source, "scan_kernel", true);
    assert!(said.contains("skipped LLVM, since the bitcode is the same; verified"), "{said}");
}
