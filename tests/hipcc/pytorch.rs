//! The command lines of PyTorch's extension builder, and of the libraries that build on it.

use super::kit::{GPU, Kit};
use crate::support::{BARE, holds};

const FLAGS: &str = "-DWITH_HIP -DTORCH_EXTENSION_NAME=demo -DTORCH_API_INCLUDE_EXTENSION_H \
    '-DPYBIND11_COMPILER_TYPE=\"_gcc\"' -isystem torch/include -D_GLIBCXX_USE_CXX11_ABI=0 -fPIC \
    -D__HIP_PLATFORM_AMD__=1 -DUSE_ROCM=1 -DHIPBLAS_V2 -DCUDA_HAS_FP16=1 \
    -D__HIP_NO_HALF_OPERATORS__=1 -D__HIP_NO_HALF_CONVERSIONS__=1 \
    -DHIP_ENABLE_WARP_SYNC_BUILTINS=1 -std=c++17";

const EXTENSION: &str = r#"
#include <hip/hip_runtime.h>
#ifndef __OPTIMIZE__
#error PyTorch relies on the default of hipcc
#endif
__global__ void relu(float* x) { x[threadIdx.x] = fmaxf(x[threadIdx.x], 0); }
void launch(float* x) { relu<<<1, 64>>>(x); }
int answer() { return sizeof PYBIND11_COMPILER_TYPE == sizeof "_gcc" ? 42 : 0; }
"#;

#[test]
fn its_objects_link_with_the_plain_compiler() {
    let kit = Kit::awkward();
    kit.write("relu.cu", EXTENSION);
    // Its Ninja rule puts the variable into a shell's command as it stands.
    let rule = format!(
        "$PYTORCH_NVCC {FLAGS} -c relu.cu -o relu.cuda.o --amdgpu-target={GPU} -fno-gpu-rdc"
    );
    kit.in_shell("sh -c").arg(rule).silent();
    assert_eq!(kit.gpus("relu.cuda.o"), [GPU]);
    kit.tool("g++", "relu.cuda.o -shared -Wl,--no-undefined -lamdhip64 -o relu.so").silent();
    kit.tool("g++", "main.cpp ./relu.so -o demo").silent();
    assert!(holds(&kit.read("relu.so"), "_Z4reluPf.kd"));
    kit.assert_runs("demo");
    kit.in_shell("sh -c 'test -f \"$ROCM_HOME/include/hip/hip_version.h\"'").ok();
}

#[test]
fn flag_probes_on_dev_null_tell_good_from_bad() {
    let kit = Kit::new();
    for stop in ["-E -P", "-c"] {
        let probe =
            |flag| kit.hipcc(&format!("{BARE} {flag} -x hip {stop} /dev/null -o /dev/null"));
        probe("-mllvm -amdgpu-early-inline-all=true").ok();
        probe("-mllvm -no-such-option").fails();
        probe("-fno-such-option").fails();
    }
    kit.tool("test", "-c /dev/null").ok();
}
