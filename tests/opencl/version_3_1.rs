//! OpenCL C 3.1, which only clang 23 and later compile.

use super::macros::{macros_of, model};
use super::with_source;
use crate::support::CLANGS;

const SOURCE: &str = "
_Static_assert(__OPENCL_C_VERSION__ == 310 && __OPENCL_VERSION__ == 310, \"\");
kernel void mix_up(global uint* p) {
  uint own = bit_reverse(p[get_sub_group_local_id()]) + dot_4x8packed_uu_uint(p[0], p[1]);
  *p = sub_group_rotate(own, 1) + sub_group_shuffle(own, 0) + sub_group_shuffle_up(own, 1);
}";

#[test]
fn its_new_core_cannot_be_turned_off() {
    let sandbox = with_source("");
    let least = |standard| model(&sandbox, &format!("-cl-std={standard} -cl-ext=-all"));
    let added = [
        "__opencl_c_integer_dot_product_input_4x8bit",
        "__opencl_c_integer_dot_product_input_4x8bit_packed",
        "__opencl_c_subgroups",
        "cl_khr_extended_bit_ops",
        "cl_khr_integer_dot_product",
        "cl_khr_subgroup_extended_types",
        "cl_khr_subgroup_rotate",
        "cl_khr_subgroup_shuffle",
        "cl_khr_subgroup_shuffle_relative",
    ];
    assert_eq!(Vec::from_iter(&least("CL3.1") - &least("CL3.0")), added);
    let ran = sandbox.fatctl("features -std=cl3.1 -cl-ext=-cl_khr_subgroup_rotate").ok();
    ran.says("'cl_khr_subgroup_rotate' is core in OpenCL C 3.1");
}

#[test]
fn an_older_clang_is_named_with_the_one_that_it_takes() {
    let sandbox = with_source(SOURCE);
    for clang in CLANGS {
        for flags in ["--target=spir64", "--offload-arch=gfx906 -nogpulib", "-MJ k.json"] {
            let ran = sandbox.fatcc(&format!("{flags} -cl-std=CL3.1 -c k.cl")).on(clang).fails();
            ran.says(&format!("OpenCL C 3.1 needs clang 23 or later, and this is clang {clang}"));
        }
    }
}

#[test]
#[ignore = "needs clang 23; run `make test-newest`"]
fn the_newest_clang_compiles_it_with_the_model_s_macros() {
    let clang = std::env::var_os("NEWEST_CLANG").expect("NEWEST_CLANG names clang 23");
    let sandbox = with_source(SOURCE);
    let fatcc =
        |flags: &str| sandbox.fatcc(flags).arg("--no-default-config").env("FATCC_CLANG", &clang);
    for target in ["spir64", "amdgcn-amd-amdhsa -mcpu=gfx906 -nogpulib", "nvptx64-nvidia-nvcl"] {
        for list in ["", "-cl-ext=-all", "-cl-ext=+all"] {
            let flags = format!("--target={target} -cl-std=CL3.1 {list}");
            assert_eq!(macros_of(fatcc(&flags)), model(&sandbox, &flags), "{flags}");
        }
    }
    fatcc("--target=spir64 -cl-std=CL3.1 -cl-ext=-all -c k.cl").silent();
    sandbox.fatctl("inspect --kernels k.o").silent().prints("mix_up");
}
