//! ccache in front of fatcc, with the settings from `fatctl setup`.

use super::kit::{GPU, Kit, bare_flags};
use crate::support::{BARE, Cmd, holds};

/// ccache otherwise distrusts files that were written a moment ago, and never uses its direct mode.
pub const FRESH_FILES: &str = "include_file_mtime,include_file_ctime";

fn cached(kit: &Kit, line: &str) -> Cmd {
    kit.in_shell(&format!("ccache {line} -c kernel.cpp")).env("CCACHE_SLOPPINESS", FRESH_FILES)
}

#[track_caller]
fn assert_direct_hits(kit: &Kit, count: usize) {
    kit.tool("ccache", "--print-stats").ok().prints(&format!("direct_cache_hit\t{count}\n"));
}

#[test]
fn a_change_of_variable_gives_the_new_gpus_code() {
    let kit = Kit::new();
    let line = format!("hipcc {BARE}");
    for gpu in ["gfx900", GPU, "gfx900"] {
        cached(&kit, &line).env("HCC_AMDGPU_TARGET", gpu).silent();
        assert_eq!(kit.gpus("kernel.o"), [gpu]);
    }
    assert_direct_hits(&kit, 1);
    cached(&kit, &line)
        .env("HCC_AMDGPU_TARGET", "gfx900")
        .env("HIPCC_COMPILE_FLAGS_APPEND", "--offload-arch=gfx908")
        .silent();
    assert_eq!(kit.gpus("kernel.o"), ["gfx900", "gfx908"]);
}

#[test]
fn a_change_of_clang_is_a_miss() {
    let kit = Kit::new();
    for version in [15, 19] {
        cached(&kit, &format!("hipcc {}", bare_flags())).on(version).silent();
        assert!(holds(&kit.read("kernel.o"), &format!("clang version {version}")));
    }
}

#[test]
fn an_edit_that_only_the_gpu_sees_is_a_miss_in_every_mode() {
    for mode in ["CCACHE_DIRECT", "CCACHE_NODIRECT", "CCACHE_DEPEND"] {
        let kit = Kit::new();
        let line = format!("fatcc -x hip -MD {}", bare_flags());
        for mark in ["first_mark", "second_mark", "first_mark"] {
            kit.mark_device_code(mark);
            cached(&kit, &line).env(mode, "1").on(19).silent();
            assert!(holds(&kit.read("kernel.o"), mark), "{mode}");
        }
        assert_direct_hits(&kit, usize::from(mode != "CCACHE_NODIRECT"));
    }
}

#[test]
fn as_hipccs_launcher_it_needs_no_settings() {
    let kit = Kit::new();
    for gpu in ["gfx900", GPU, "gfx900"] {
        kit.hipcc(&format!("{BARE} -c kernel.cpp"))
            .env("HIP_CLANG_LAUNCHER", "ccache")
            .env("CCACHE_SLOPPINESS", FRESH_FILES)
            .env("HCC_AMDGPU_TARGET", gpu)
            .silent();
        assert_eq!(kit.gpus("kernel.o"), [gpu]);
    }
    assert_direct_hits(&kit, 1);
    let missing = kit.bare("-c kernel.cpp").env("HIP_CLANG_LAUNCHER", "no-such-cache");
    missing.fails().says("HIP_CLANG_LAUNCHER").says("no-such-cache");
}
