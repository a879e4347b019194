//! The flags that common builds pass by default all hit, on each clang.

use super::Project;
use crate::support::CLANGS;

/// Each build, whether its passes take preambles, and its flags.
const BUILDS: &[(&str, bool, &str)] = &[
    ("CMake's Debug", false, "-O0 -g -std=gnu++17 -fPIE -fcolor-diagnostics"),
    ("CMake's Release", true, "-O3 -DNDEBUG -std=gnu++17 -fPIC -fvisibility=hidden -Winvalid-pch"),
    ("CMake's RelWithDebInfo", false, "-O2 -g -DNDEBUG -pthread -flto=thin"),
    ("CMake's MinSizeRel", true, "-Os -DNDEBUG -fvisibility-inlines-hidden"),
    (
        "Debian",
        false,
        "-g -O2 -ffile-prefix-map=/build=. -fstack-protector-strong -fstack-clash-protection \
         -Wformat -Werror=format-security -fcf-protection -Wdate-time -D_FORTIFY_SOURCE=2",
    ),
    (
        "Fedora",
        false,
        "-O2 -flto=thin -fexceptions -g -pipe -Wall -Werror=format-security \
         -Wp,-U_FORTIFY_SOURCE,-D_FORTIFY_SOURCE=3 -Wp,-D_GLIBCXX_ASSERTIONS \
         -fstack-protector-strong -m64 -march=x86-64 -mtune=generic -fasynchronous-unwind-tables \
         -fstack-clash-protection -fcf-protection -fno-omit-frame-pointer \
         -mno-omit-leaf-frame-pointer",
    ),
    (
        "PyTorch",
        true,
        "-O3 -fPIC -std=c++17 -DUSE_ROCM=1 -fno-gpu-rdc -fclang-abi-compat=14 -faligned-new \
         -fno-math-errno -fno-trapping-math -fvisibility=hidden -fdiagnostics-color=always -Wall \
         -Wextra -Wdeprecated -Werror=return-type -Werror=non-virtual-dtor -Wnarrowing \
         -Wno-unused-parameter -Wno-shift-count-negative -Wno-pass-failed \
         -mllvm -amdgpu-early-inline-all=true -mllvm -amdgpu-function-calls=false",
    ),
    (
        "ggml",
        true,
        "-O3 -DNDEBUG -std=gnu++17 -fPIC --gpu-max-threads-per-block=1024 -Wmissing-declarations \
         -Wmissing-noreturn -Wall -Wextra -Wpedantic -Wcast-qual -Wno-unused-function \
         -Wunreachable-code-break -Wunreachable-code-return -Wmissing-prototypes -Wextra-semi \
         -march=native -ffast-math -fno-finite-math-only",
    ),
    (
        "Kokkos",
        true,
        "-O3 -std=gnu++17 -fno-gpu-rdc -Wall -Wextra -Wunused-parameter -Wshadow -pedantic \
         -Wsign-compare -Wtype-limits -Wuninitialized -Wsuggest-override -Wimplicit-fallthrough",
    ),
    ("Kokkos with OpenMP and rdc", false, "-O2 -g -fopenmp=libomp -fgpu-rdc"),
    ("any warning or remark", false, "-Weverything -Wno-error=anything -Rpass=inline -w"),
];

#[test]
fn each_build_hits_and_keeps_its_preambles() {
    for version in CLANGS {
        for (name, has_preambles, flags) in BUILDS {
            let mut project = Project::new(flags);
            project.version = version;
            project.toolchain_header("h.h", "").second("#include <bits/h.h>", "");
            let explained = || project.command().env("FATCC_EXPLAIN", "1").ok();
            let uses = explained().omits("not cached").stderr.matches("used a preamble").count();
            assert_eq!(uses == 2, *has_preambles, "{name} on clang {version}");
            explained().says("ms: hit").omits("missed");
        }
    }
}
