//! Clang 23, which plans HIP differently by default. `make test-newest` installs it and runs these.

use std::path::PathBuf;

use super::same_code::VARIED;
use crate::support::{BARE, BARE_KERNEL, Sandbox};

/// conda's clang is set up for conda's own sysroot.
const SYSTEM: &str =
    "--no-default-config --target=x86_64-linux-gnu --sysroot=/ --gcc-toolchain=/usr";

fn newest() -> PathBuf {
    std::env::var_os("NEWEST_CLANG").expect("NEWEST_CLANG names clang 23").into()
}

#[test]
#[ignore = "needs clang 23; run `make test-newest`"]
fn each_option_that_takes_a_path_has_a_class() {
    crate::cache::option_tables::assert_path_options_are_classed(newest().to_str().unwrap());
}

#[test]
#[ignore = "needs clang 23; run `make test-newest`"]
fn a_gpu_that_the_table_lacks_still_builds() {
    const GPU: &str = "gfx1310";
    assert!(
        !include_str!("../../toolchains/gpus.toml").contains(GPU),
        "choose a newer GPU for this test"
    );
    let sandbox = super::bare();
    sandbox
        .fatcc(&format!("{SYSTEM} {BARE} --offload-arch={GPU} -c a.hip"))
        .env("FATCC_CLANG", newest())
        .silent();
    sandbox.fatctl("inspect --kernels a.o").silent().prints(GPU).prints("scale(float*, float)");
}

#[test]
#[ignore = "needs clang 23; run `make test-newest`"]
fn fatcc_runs_its_own_graph_and_makes_the_same_code() {
    let clang = newest();
    let path = format!("{}:/usr/lib/llvm-22/bin:/usr/bin", clang.parent().unwrap().display());
    let sandbox = Sandbox::new();
    let line = format!("{SYSTEM} -O3 --offload-arch=gfx90a,gfx1030 -cuid=1 -c a.hip");
    for round in 0..3 {
        sandbox.write("a.hip", format!("{VARIED}int round{round};\n"));
        let fatcc = sandbox.fatcc(&line).env("FATCC_CLANG", &clang).env("FATCC_EXPLAIN", "1");
        let ran = fatcc.env("FATCC_VERIFY", "1").env("PATH", &path).ok();
        ran.says("compile a.hip for gfx90a")
            .says("device link a.hip for gfx1030")
            .says("embed a.hip");
        assert_eq!(ran.stderr.contains("used a preamble"), round > 0, "{ran}");
    }
    sandbox.hip_clang(23, &format!("{line} -o theirs.o")).env("PATH", &path).ok();
    sandbox.assert_same("a.o", "theirs.o", BARE_KERNEL);
}
