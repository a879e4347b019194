//! Finding clang and ROCm in each layout, and `fatctl doctor`.

use std::os::unix::fs::symlink;

use super::bare;
use crate::support::{BARE, BARE_KERNEL, CLANGS, FATCC, Sandbox, holds};

/// Lays Debian's files out under `root` as another packager would, with clang 19 as its own.
fn install(sandbox: &Sandbox, root: &str, llvm: &str, libraries: &str, marker: &str) {
    let lib = format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH);
    for (place, real) in [
        ("include/hip", "/usr/include/hip"),
        ("lib/libamdhip64.so", &format!("{lib}/libamdhip64.so")),
        (libraries, &format!("{lib}/amdgcn/bitcode")),
        (&format!("{llvm}bin/clang"), "/usr/bin/clang-19"),
    ] {
        let place = sandbox.path(root).join(place);
        std::fs::create_dir_all(place.parent().unwrap()).unwrap();
        symlink(real, place).unwrap();
    }
    sandbox.write(format!("{root}/{marker}"), "");
}

#[test]
fn amds_and_condas_layouts_build_with_their_own_clang() {
    let sandbox = Sandbox::new();
    install(&sandbox, "rocm", "lib/llvm/", "amdgcn/bitcode", ".info/version");
    install(&sandbox, "conda", "", "lib/amdgcn/bitcode", "conda-meta/history");
    for (variable, root, layout) in
        [("ROCM_PATH", "rocm", "AMD"), ("CONDA_PREFIX", "conda", "conda")]
    {
        let ran = sandbox.fatctl("doctor").env_clear().env(variable, sandbox.path(root)).silent();
        ran.prints(&format!("({layout}'s layout; {variable} names it)"))
            .prints("version 19; it belongs to this ROCm");
        ran.prints("compiled and linked a kernel");
    }
}

#[test]
fn doctor_passes_on_each_clang_with_no_flags() {
    for version in CLANGS {
        let ran = Sandbox::new().fatctl("doctor").on(version).silent();
        ran.prints(&format!("version {version}; FATCC_CLANG names it"))
            .prints("compiled and linked a kernel");
        assert_eq!(ran.stdout.contains("-mcode-object-version=4, since"), version > 15);
    }
}

#[test]
fn what_is_missing_is_named_with_its_package() {
    let sandbox = bare();
    install(&sandbox, "rocm", "llvm/", "elsewhere", ".info/version");
    let doctor = sandbox.fatctl("doctor").env("ROCM_PATH", sandbox.path("rocm")).fails();
    doctor.prints("PROBLEM: the ROCm in").prints("`apt-get install rocm-device-libs`");
    sandbox.fatcc("--rocm-path=rocm -c a.hip").fails().says("looked in amdgcn/bitcode");
    sandbox
        .fatcc("--rocm-path=nowhere -c a.hip")
        .fails()
        .says("found no ROCm")
        .says("correct --rocm-path");
    sandbox.fatcc("-c a.hip").env("FATCC_CLANG", "clang-0").fails().says("not a program here");
    sandbox.fatcc("-c a.hip").env("FATCC_CLANG", "true").fails().says("not a clang");
}

#[test]
fn fatcc_never_takes_itself_for_clang() {
    let sandbox = bare();
    sandbox
        .write("bin/wrapper", format!("#!/bin/sh\nexec {FATCC} \"$@\"\n"))
        .tool("chmod", "+x bin/wrapper")
        .silent();
    symlink(FATCC, sandbox.path("bin/clang-19")).unwrap();
    let path = format!("{}:/usr/bin", sandbox.path("bin").display());
    let line = format!("{BARE} --offload-arch=gfx906 -c a.hip");
    sandbox.tool(sandbox.path("bin/clang-19"), &line).on(19).env("PATH", &path).silent();
    assert!(holds(&sandbox.read("a.o"), BARE_KERNEL));
    sandbox.fatcc(&line).env("FATCC_CLANG", FATCC).fails().says("fatcc itself");
    sandbox
        .fatcc(&line)
        .env("FATCC_CLANG", "wrapper")
        .env("PATH", &path)
        .fails()
        .says("not a clang");
}
