//! The sources that the HIP scenarios compile, and the commands that compile them.

use std::process::Command;

use crate::harness::{Bench, FATCC};

pub const FOUR: &str = "--offload-arch=gfx906,gfx908,gfx90a,gfx1030";

pub const INCLUDES: &str = "#include <hip/hip_runtime.h>\n#include <cstdio>\n#include <vector>\n";

impl Bench {
    /// fatcc and the flags that it is given.
    pub fn our_compiler(&self) -> String {
        format!("{FATCC} {}", if self.has_new_driver { "--offload-new-driver" } else { "" })
    }

    /// Clang, with the flags that it needs and fatcc finds for itself.
    pub fn their_compiler(&self) -> String {
        let libraries = format!("/usr/lib/{}-linux-gnu/amdgcn/bitcode", std::env::consts::ARCH);
        let rocm =
            format!("--rocm-path=/usr --hip-version=5.2.21153 --rocm-device-lib-path={libraries}");
        if !self.has_new_driver {
            return format!("clang-15 {rocm}");
        }
        let mut line = format!("clang-22 --offload-new-driver {rocm} -mcode-object-version=4 -w");
        for pass in ["host", "gfx900", "gfx906", "gfx908", "gfx90a", "gfx1030"] {
            let lanes = if pass == "gfx1030" { 32 } else { 64 };
            line += &format!(" -Xarch_{pass} -D__AMDGCN_WAVEFRONT_SIZE={lanes}");
        }
        for library in ["hip", "oclc_daz_opt_off"] {
            line += &format!(" -Xarch_device -Wp,-mlink-builtin-bitcode,{libraries}/{library}.bc");
        }
        line
    }

    pub fn fatcc(&self, line: &str) -> Command {
        self.compile(&self.our_compiler(), line)
    }

    pub fn clang(&self, line: &str) -> Command {
        self.compile(&self.their_compiler(), line)
    }

    fn compile(&self, compiler: &str, line: &str) -> Command {
        let (program, flags) = compiler.split_once(' ').unwrap();
        self.command(program, &format!("{flags} {line}"))
    }

    pub fn empty_the_cache(&self) {
        self.remove(".cache");
    }

    /// Adds entries of one block each to a cache.
    pub fn crowd(&self, cache: &str, entries: u32) {
        for number in 0..entries {
            let name = blake3::hash(&number.to_le_bytes()).to_hex();
            self.write(format!("{cache}/store/{}/{name}", &name[..1]), "-");
        }
        // Writing them back would slow whatever is timed next.
        rustix::fs::sync();
    }
}

/// A kernel and its host code. Each `number` gives other device code, so that no job can hit.
pub fn small(head: &str, number: usize) -> String {
    format!(
        "{head}
__global__ void step{number}(int n, float a, const float* x, float* y) {{
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = a * x[i] + sqrtf(y[i]) + {number};
}}

hipError_t run{number}(const std::vector<float>& x, float* on_gpu, float* y) {{
  const hipError_t status = hipMemcpy(on_gpu, x.data(), x.size() * 4, hipMemcpyHostToDevice);
  if (status != hipSuccess) std::printf(\"%s\\n\", hipGetErrorString(status));
  step{number}<<<x.size() / 256 + 1, 256>>>(x.size(), 2.0f, on_gpu, y);
  return hipGetLastError();
}}
"
    )
}

/// Sorts from rocPRIM, after host code that differs with `edit`.
pub fn heavy(edit: usize) -> String {
    let sort = |key| {
        format!(
            "hipError_t sort(void* scratch, size_t& size, {key}* keys, int* values, size_t n) {{\n  \
             return rocprim::radix_sort_pairs(scratch, size, keys, keys + n, values, values + n, n);\n}}\n"
        )
    };
    format!(
        "#include <hip/hip_runtime.h>\n#include <rocprim/rocprim.hpp>\n\n{}\nint edit() {{ return {edit}; }}\n",
        ["int", "float", "double"].map(sort).concat()
    )
}
