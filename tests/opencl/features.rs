//! What fatcc says about `-cl-ext`, and `fatctl features`.

use serde_json::json;

use super::{json, with_source};
use crate::support::Sandbox;

const CHECK: &str = "--target=spir64 -fsyntax-only k.cl";

#[test]
fn an_item_without_effect_gets_one_warning() {
    let sandbox = with_source("");
    for (flags, message) in [
        ("-cl-ext=+cl_khr_pf16", "'cl_khr_pf16' in -cl-ext; did you mean 'cl_khr_fp16'?"),
        ("-cl-std=CL2.0 -cl-ext=-__opencl_c_pipes", "cannot change the feature '__opencl_c_pipes'"),
        ("-cl-std=CL3.0 -cl-ext=+__opencl_c_fp64,-cl_khr_fp64", "the feature wins, so both are on"),
        (
            "-cl-ext=+cl_khr_initialize_memory",
            "clang does not implement 'cl_khr_initialize_memory'",
        ),
        ("-cl-ext=+cl_khr_subgroups", "does not exist in OpenCL C 1.2; use -cl-std=CL2.0"),
    ] {
        let line = format!("--offload-arch=gfx906,gfx1030 -nogpulib -fsyntax-only k.cl {flags}");
        let ran = sandbox.fatcc(&line).ok();
        ran.says(message).says("[-Wcl-ext]");
        assert_eq!(ran.stderr.lines().count(), 1, "{ran}");
    }
}

#[test]
fn the_warning_obeys_the_warning_options() {
    let sandbox = with_source("");
    let typo = format!("{CHECK} -cl-ext=+fp16");
    sandbox.fatcc(&typo).line("-Werror").fails().says("[-Werror,-Wcl-ext]");
    sandbox.fatcc(&typo).line("-Werror -Wno-cl-ext").silent();
    sandbox.write("a.c", "").fatcc(&typo).line("a.c -Wno-cl-ext").silent();
}

#[test]
fn a_broken_dependency_is_one_error_with_its_remedy() {
    let sandbox = with_source("");
    let line = format!("{CHECK} -cl-std=CL3.0 -cl-ext=-all,+__opencl_c_pipes");
    insta::assert_snapshot!(sandbox.fatcc(&line).fails().stderr, @"fatcc: error: '__opencl_c_pipes' needs '__opencl_c_generic_address_space', which is off; add -cl-ext=+__opencl_c_generic_address_space or -cl-ext=-__opencl_c_pipes");
    sandbox.fatcc(&line).line("-cl-ext=+__opencl_c_generic_address_space").silent();
}

#[test]
fn what_no_clang_or_only_a_newer_one_has_is_refused() {
    let sandbox = with_source("");
    sandbox.fatcc(CHECK).line("-cl-std=CL2.5").fails().says("use one of CL1.0, CL1.1");
    let clock = format!("{CHECK} -cl-std=CL3.0 -cl-ext=+cl_khr_kernel_clock");
    sandbox.fatcc(&clock).on(15).fails().says("needs clang 19 or later");
    sandbox.fatcc(&clock).on(19).silent();
}

#[test]
fn the_table_gives_each_state_and_why() {
    let line = "features -cl-std=CL3.0 --offload-arch=gfx906 -cl-ext=-cl_khr_fp64,+typo";
    let ran = Sandbox::new().fatctl(line).ok();
    ran.says("unknown OpenCL extension").prints("OpenCL C 3.0 for amdgcn-amd-amdhsa (gfx906)\n");
    let rows: Vec<_> =
        ran.stdout.lines().map(|row| Vec::from_iter(row.split_whitespace()).join(" ")).collect();
    for row in [
        "NAME STATE WHY",
        "__opencl_c_fp64 off follows cl_khr_fp64",
        "cl_khr_fp64 off -cl-ext=-cl_khr_fp64",
        "__opencl_c_int64 on core in OpenCL C 3.0",
        "__opencl_c_pipes on the target's default",
        "cl_khr_kernel_clock off only by name, with clang 19 or later",
    ] {
        assert!(rows.iter().any(|other| other == row), "no {row:?} in\n{ran}");
    }
}

#[test]
fn the_json_has_a_target_for_each_gpu() {
    let line =
        "features --offload-arch=gfx906,gfx1030 -Xarch_gfx906 -cl-ext=-all -c k.clcpp --json";
    let document = json(Sandbox::new().fatctl(line));
    let half = |index: usize| {
        let target = &document["targets"][index];
        assert_eq!(target["standard"], "C++ for OpenCL 1.0");
        let mut rows = target["features"].as_array().unwrap().iter();
        let row = rows.find(|row| row["name"] == "cl_khr_fp16").unwrap();
        json!([target["processor"], row["kind"], row["on"], row["reason"]])
    };
    assert_eq!(half(0), json!(["gfx1030", "extension", true, "target"]));
    assert_eq!(half(1), json!(["gfx906", "extension", false, "all"]));
}

#[test]
fn a_slip_does_not_pass_for_an_answer() {
    let sandbox = Sandbox::new();
    sandbox.fatctl("features --cl-std=CL3.0").fails().says("unknown option '--cl-std=CL3.0'");
    sandbox.fatctl("features CL3.0").fails().says("'CL3.0' is no OpenCL source");
    let broken = "features -cl-std=CL3.0 -cl-ext=-__opencl_c_images";
    sandbox.fatctl(broken).fails().says("need '__opencl_c_images'");
}

#[test]
fn a_command_that_goes_to_clang_whole_keeps_the_model() {
    let sandbox =
        with_source("#if defined cl_khr_fp16 || defined __opencl_c_fp64\n#error on\n#endif");
    let line = "-MJ k.json -cl-std=CL3.0 -cl-ext=-cl_khr_fp16,-cl_khr_fp64 -Wno-cl-ext -c k.cl";
    sandbox.fatcc(line).line("--target=spir64 -emit-llvm").silent();
    assert!(sandbox.text("k.json").contains("k.cl"));
    sandbox.fatcc(line).line("--target=amdgcn-amd-amdhsa -mcpu=gfx906").silent();
    sandbox
        .fatcc(line)
        .line("--offload-arch=gfx906")
        .fails()
        .says("would build 'k.cl' for the host");
    sandbox.write("a.c", "").fatcc(line).line("a.c").fails().says("compile 'k.cl' on its own");
}
