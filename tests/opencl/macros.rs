//! The model against the macros that each real clang defines.

use std::collections::BTreeSet;

use super::{json, with_source};
use crate::support::{CLANGS, Cmd, Sandbox};

const STANDARDS: [&str; 7] = ["CL1.0", "CL1.1", "CL1.2", "CL2.0", "CL3.0", "CLC++1.0", "CLC++2021"];
const PREFIXES: [&str; 4] = ["__opencl_c_", "cl_", "cles_", "__cl_clang_"];

/// Clang's header keeps a note to itself under a name like a feature's.
const INTERNAL: &str = "__opencl_c_named_address_space_builtins";

const SPIR: &str = "--target=spir64";
const AMD: &str = "--offload-arch=gfx906 -nogpulib";

fn macros(sandbox: &Sandbox, clang: u32, flags: &str) -> BTreeSet<String> {
    macros_of(sandbox.fatcc(flags).on(clang))
}

/// The features and extensions that `k.cl` sees under `command`.
pub fn macros_of(command: Cmd) -> BTreeSet<String> {
    let ran = command.line("-w -E -dM k.cl").silent();
    let names = ran.stdout.lines().filter_map(|line| line.split(' ').nth(1));
    let is_ours =
        |name: &&str| PREFIXES.iter().any(|prefix| name.starts_with(prefix)) && *name != INTERNAL;
    names.filter(is_ours).map(String::from).collect()
}

pub fn model(sandbox: &Sandbox, flags: &str) -> BTreeSet<String> {
    let document = json(sandbox.fatctl(&format!("features --json {flags}")));
    let rows = document["targets"][0]["features"].as_array().unwrap().iter();
    rows.filter(|row| row["on"] == true).map(|row| row["name"].as_str().unwrap().into()).collect()
}

#[track_caller]
fn assert_agree(lines: impl IntoIterator<Item = String>) {
    let sandbox = with_source("");
    let mut differences = Vec::new();
    for flags in lines {
        let expected = model(&sandbox, &flags);
        assert!(expected.contains("__opencl_c_int64"), "{flags}");
        for clang in CLANGS {
            let found = macros(&sandbox, clang, &flags);
            if found != expected {
                let (extra, missing) = (&found - &expected, &expected - &found);
                differences
                    .push(format!("clang {clang} {flags}: has {extra:?}, lacks {missing:?}"));
            }
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

fn every_standard(target: &str) -> [String; 7] {
    STANDARDS.map(|standard| format!("{target} -cl-std={standard}"))
}

#[test]
fn defaults_on_spir() {
    assert_agree(every_standard(SPIR));
}

#[test]
fn defaults_on_spirv() {
    assert_agree(every_standard("--target=spirv64"));
}

#[test]
fn defaults_on_amd() {
    assert_agree(every_standard(AMD));
    assert_agree(["--offload-arch=gfx600 -nogpulib -cl-std=CL3.0".into()]);
}

#[test]
fn defaults_on_nvptx() {
    assert_agree(every_standard("--target=nvptx64-nvidia-nvcl"));
}

#[test]
fn defaults_on_the_host() {
    assert_agree(every_standard(""));
}

#[test]
fn all_turns_everything_optional_on_or_off() {
    let lines =
        [(SPIR, "-all"), (AMD, "-all"), (AMD, "+all")].into_iter().flat_map(|(target, all)| {
            ["CL1.2", "CL2.0", "CL3.0"]
                .map(|standard| format!("{target} -cl-std={standard} -cl-ext={all}"))
        });
    assert_agree(lines);
}

#[test]
fn lists_that_clangs_driver_would_cut_short() {
    assert_agree(
        [
            "-cl-ext=-cl_khr_fp16,-cl_khr_fp64 -cl-std=CL3.0 -cl-ext=-__opencl_c_subgroups",
            "-std=cl3.0 -cl-ext=-all,+__opencl_c_images,+cl_khr_3d_image_writes,+cl_ext_float_atomics",
            "-cl-std=CL3.0 -Xclang -cl-ext=-__opencl_c_work_group_collective_functions",
            "-cl-std=CL2.0 -cl-ext=-__opencl_c_pipes,-cl_khr_fp64",
        ]
        .map(|flags| format!("{SPIR} {flags}")),
    );
}

#[test]
fn the_runtimes_macros_are_defined_and_the_targets_stay() {
    let sandbox = with_source("__OPENCL_VERSION__ __IMAGE_SUPPORT__ __SPIR__");
    for clang in CLANGS {
        let expand = |flags: &str| sandbox.fatcc(&format!("-E -P k.cl {flags}")).on(clang).silent();
        expand("--target=spir64 -cl-std=CL3.0 -cl-ext=-all").prints("300 __IMAGE_SUPPORT__ 1");
        expand(&format!("{AMD} -D__OPENCL_VERSION__=210")).prints("210 1 __SPIR__");
    }
}
