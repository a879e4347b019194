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
fn the_new_driver_s_plan_and_front_ends_are_clangs() {
    let (clang, sandbox) = (newest(), super::bare());
    // Clang 22's packager and wrapper can plan for it, though its lld cannot read the bitcode.
    let path = format!("{}:/usr/lib/llvm-22/bin:/usr/bin", clang.parent().unwrap().display());
    let both = |flags: &str| {
        let line = format!("{SYSTEM} {BARE} --offload-new-driver -O3 -cuid=1 {flags} -c a.hip -o");
        let ours = sandbox.fatcc(&format!("{line} a.o")).env("FATCC_CLANG", &clang);
        let theirs = sandbox.tool(&clang, &format!("{line} theirs.o"));
        [ours.env("FATCC_EXPLAIN", "1"), theirs].map(|command| command.env("PATH", &path).ok())
    };
    let [ours, theirs] = both("--offload-arch=gfx90a:xnack-,gfx1030 -###");
    let front_ends = |plan: &str| {
        let lines = plan.lines().filter(|line| line.contains("\"-fcuda-is-device\""));
        Vec::from_iter(lines.map(|line| line.split(" \"-o\"").next().unwrap().to_owned()))
    };
    assert_eq!(front_ends(&ours.stderr), front_ends(&theirs.stderr));
    assert_eq!(ours.stderr.matches("-plugin-opt=mcpu=").count(), 2, "{ours}");
    ours.says("-flto=full").says("(embed)").omits("linker-wrapper");
    for flags in ["--cuda-device-only -fgpu-rdc", "--cuda-host-only", "-fgpu-rdc"] {
        both(&format!("--offload-arch=gfx90a {flags}"))[0].omits("not cached");
        sandbox.assert_same("a.o", "theirs.o", BARE_KERNEL);
    }
}

#[test]
#[ignore = "needs clang 23; run `make test-newest`"]
fn without_its_own_lld_it_keeps_the_old_driver_and_says_so() {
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
            .says("embed a.hip")
            .says("so this uses its old offload driver");
        assert_eq!(ran.stderr.contains("used a preamble"), round > 0, "{ran}");
    }
    sandbox
        .hip_clang(23, &format!("{line} --no-offload-new-driver -o theirs.o"))
        .env("PATH", &path)
        .ok();
    sandbox.assert_same("a.o", "theirs.o", BARE_KERNEL);
}
