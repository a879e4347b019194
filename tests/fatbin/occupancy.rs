//! Each kernel's occupancy, held to clang's own remark.

use std::collections::BTreeMap;

use super::samples::{bundles, items};
use crate::support::Sandbox;

/// Kernels on both sides of each limit, for several sizes of workgroup.
fn source(has_agprs: bool) -> String {
    let mut kernels = Vec::new();
    let clobber = |register: String| format!("__asm volatile(\"\" ::: \"{register}\");");
    let small = "reqd_work_group_size(64, 1, 1)";
    for number in [23, 24, 40, 64, 72, 96, 100, 120, 128, 144, 168, 200, 255] {
        kernels.push((small.to_owned(), clobber(format!("v{number}"))));
    }
    for number in [30, 38, 50, 62, 70, 78, 86, 96].into_iter().filter(|&it| it < 90 || has_agprs) {
        kernels.push((small.into(), clobber(format!("s{number}"))));
    }
    kernels
        .extend(has_agprs.then(|| (small.into(), clobber("v40".into()) + &clobber("a99".into()))));
    kernels.push(("amdgpu_waves_per_eu(1, 5)".into(), String::new()));
    for size in [64, 128, 192, 256, 896, 1024] {
        for lds in [4, 1000, 4096, 10000, 30000] {
            let body = format!("volatile local char tile[{lds}]; tile[*p] = 1;");
            kernels.push((format!("reqd_work_group_size({size}, 1, 1)"), body.clone()));
            kernels.push((format!("amdgpu_flat_work_group_size(1, {size})"), body));
        }
    }
    let kernel = |(index, (attribute, body))| {
        format!("__attribute__(({attribute})) kernel void k{index}(global int* p) {{ {body} }}\n")
    };
    kernels.into_iter().enumerate().map(kernel).collect()
}

/// Each of `gpus` may have flags after it.
pub fn assert_as_clang_reports(clang: &str, gpus: &[&str]) {
    let sandbox = Sandbox::new();
    for gpu in gpus {
        sandbox.write("k.cl", source(["gfx908", "gfx90a", "gfx942", "gfx950"].contains(gpu)));
        let flags = "--target=amdgcn-amd-amdhsa -nogpulib -cl-no-stdinc -O1 -c k.cl -w";
        let remarks = "-Rpass-analysis=kernel-resource-usage";
        let said = sandbox.tool(clang, &format!("{flags} {remarks} -mcpu={gpu}")).ok().stderr;
        let values = |label| said.split(label).skip(1).map(|it| it.split(' ').next().unwrap());
        let waves = values("Occupancy [waves/SIMD]: ").map(|waves| waves.parse().unwrap());
        let theirs: BTreeMap<&str, u64> = values("Function Name: ").zip(waves).collect();
        let bundles = bundles(&sandbox, "k.o");
        let kernels = items(&bundles[0]["entries"][0]["kernels"]);
        assert!(kernels.len() > 80);
        for kernel in kernels {
            let expected = theirs[kernel["symbol"].as_str().unwrap()];
            assert_eq!(kernel["occupancy"], expected, "{clang} {gpu}\n{kernel}");
        }
    }
}

#[test]
fn it_is_what_clang_15_reports() {
    assert_as_clang_reports("clang-15", &["gfx803", "gfx906", "gfx90a", "gfx1010", "gfx1030"]);
}

#[test]
fn it_is_what_clang_19_reports() {
    let gpus = ["gfx700", "gfx906", "gfx942", "gfx1010", "gfx1030 -mcumode", "gfx1100"];
    assert_as_clang_reports("clang-19", &gpus);
}

pub const FAMILIES: &[&str] = &[
    "gfx600",
    "gfx700",
    "gfx803",
    "gfx908",
    "gfx90a",
    "gfx950",
    "gfx1010",
    "gfx1030",
    "gfx1102 -mwavefrontsize64",
    "gfx1201",
    "gfx1201 -mwavefrontsize64 -mcumode",
    "gfx1250",
];

#[test]
fn it_is_what_clang_22_reports_for_each_family() {
    assert_as_clang_reports("clang-22", FAMILIES);
}

#[test]
#[ignore = "needs clang 23: make test-newest"]
fn it_is_what_the_newest_clang_reports_for_each_gpu() {
    let table = include_str!("../../toolchains/gpus.toml");
    let gpus = table.lines().filter_map(|line| line.split_once(" = {")).map(|(name, _)| name);
    let gpus = gpus.filter(|name| !["gfx940", "gfx941"].contains(name));
    let gpus = Vec::from_iter(gpus.chain(FAMILIES.iter().copied()));
    assert_as_clang_reports(&std::env::var("NEWEST_CLANG").unwrap(), &gpus);
}
