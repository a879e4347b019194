//! The sources of a small project in the manner of real ones: shared headers, and files that each
//! launch many instances of a templated kernel.

/// The names of the sources, without `.hip`.
pub const FILES: [&str; 4] = ["norm", "softmax", "rope", "scale"];

/// One change to the project: in this file, this text becomes that one.
pub struct Edit {
    pub file: &'static str,
    pub old: &'static str,
    pub new: &'static str,
}

const SOURCE: &str = "src/norm.hip";
const COMMON: &str = "include/common.h";

pub const FIRST_HOST_EDIT: Edit = Edit { file: SOURCE, old: "rows < 1", new: "rows < 2" };
pub const HOST_EDIT: Edit = Edit { file: SOURCE, old: "columns > 8192", new: "columns > 4096" };
pub const KERNEL_EDIT: Edit = Edit { file: SOURCE, old: "1e-6f", new: "1e-5f" };
pub const SOURCE_COMMENT: Edit = Edit { file: SOURCE, old: "One block", new: "A whole block" };
pub const HEADER_COMMENT: Edit = Edit { file: COMMON, old: "The sum of", new: "Adds up" };

/// A new declaration, which no file uses. It moves the lines below it.
pub const DECLARATION: Edit = Edit {
    file: "include/tensor.h",
    old: "struct Context",
    new: "size_t bytes_of(const Tensor& tensor);\n\nstruct Context",
};

/// Device variables that clang emits in another order from a precompiled header, as in Kokkos.
pub const CONSTANTS: Edit = Edit {
    file: COMMON,
    old: "// The sum of",
    new: "__device__ __constant__ int lock_count = 64;
__device__ __constant__ float unit_scale = 1.0f;
inline __device__ float scaled(float x) { return x * unit_scale + lock_count; }

// The sum of",
};

const TENSOR_H: &str = r#"#pragma once

#include <hip/hip_runtime.h>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <vector>

enum class Type { f32, f64, i16 };

struct Tensor {
  std::string name;
  Type type;
  int rows, columns;
  void* data;
};

struct Context {
  hipStream_t stream;
  std::map<std::string, std::vector<int>> launches;
};
"#;

const COMMON_H: &str = r#"#pragma once

#include "tensor.h"

[[noreturn]] void fail(const char* what, const char* function, int line);
#define CHECK(condition) do { if (!(condition)) fail(#condition, __func__, __LINE__); } while (0)

// The sum of `value` over a block.
template <int block> __device__ float block_sum(float value) {
  __shared__ float parts[block / 32];
#pragma unroll
  for (int step = 16; step > 0; step /= 2) value += __shfl_xor(value, step, 32);
  if (threadIdx.x % 32 == 0) parts[threadIdx.x / 32] = value;
  __syncthreads();
  value = 0;
#pragma unroll
  for (int part = 0; part < block / 32; part++) value += parts[part];
  return value;
}
"#;

/// `NAME` and `TERM` differ from file to file.
const TEMPLATE: &str = r#"#include "common.h"

// One block works on each row.
template <class T, int block, int each>
__global__ void NAME_rows(const T* in, T* out, int columns) {
  const size_t row = size_t(blockIdx.x) * columns;
  float values[each], sum = 0;
#pragma unroll
  for (int i = 0; i < each; i++) {
    const int column = i * block + threadIdx.x;
    const float x = column < columns ? float(in[row + column]) : 0.0f;
    values[i] = TERM;
    sum += values[i];
  }
  sum = block_sum<block>(sum) + 1e-6f;
#pragma unroll
  for (int i = 0; i < each; i++) {
    const int column = i * block + threadIdx.x;
    if (column < columns) out[row + column] = T(values[i] / sum);
  }
}

template <class T, int block, int each>
static bool launch(Context& context, const Tensor& in, Tensor& out) {
  if (in.columns > block * each) return false;
  context.launches[in.name + ":NAME"].push_back(block * each);
  NAME_rows<T, block, each><<<in.rows, block, 0, context.stream>>>(
      static_cast<const T*>(in.data), static_cast<T*>(out.data), in.columns);
  return true;
}

template <class T, int... blocks>
static bool launch_least(Context& context, const Tensor& in, Tensor& out) {
  return (... || (launch<T, blocks, 2>(context, in, out) || launch<T, blocks, 8>(context, in, out)));
}

bool NAME(Context& context, const Tensor& in, Tensor& out) {
  CHECK(in.type == out.type);
  if (in.rows < 1 || in.columns > 8192) return false;
  switch (in.type) {
    case Type::f32: return launch_least<float, 64, 256, 1024>(context, in, out);
    case Type::f64: return launch_least<double, 64, 256, 1024>(context, in, out);
    default: return launch_least<short, 64, 256, 1024>(context, in, out);
  }
}
"#;

/// Each file's path in the project, with its text.
pub fn sources() -> Vec<(String, String)> {
    let mut sources = vec![
        ("include/tensor.h".to_owned(), TENSOR_H.to_owned()),
        (COMMON.to_owned(), COMMON_H.to_owned()),
    ];
    let terms = ["x * x", "expf(x)", "x * __cosf(x * column)", "x * rsqrtf(1 + x * x)"];
    for (name, term) in FILES.into_iter().zip(terms) {
        let text = TEMPLATE.replace("NAME", &format!("{name}_op")).replace("TERM", term);
        sources.push((format!("src/{name}.hip"), text));
    }
    sources
}

/// A source with 144 instances of the kernel, and one more kernel that differs with `edit`.
pub fn many_kernels(edit: usize) -> String {
    let blocks = "64, 128, 192, 256, 320, 384, 448, 512, 576, 640, 704, 768";
    let more = "launch<T, blocks, 8>(context, in, out) ||
                  launch<T, blocks, 12>(context, in, out) || launch<T, blocks, 16>(context, in, out)";
    let text = TEMPLATE.replace("NAME", "many").replace("TERM", "expf(x)");
    let text = text.replace("64, 256, 1024", blocks);
    text.replace("launch<T, blocks, 8>(context, in, out)", more)
        + &format!("__global__ void shift(float* p) {{ p[threadIdx.x] += {edit}.5f; }}\n")
}
