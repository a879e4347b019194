//! A link of device code alone, whose result is the fat binary.

use super::project::{Project, RDC};
use crate::support::{BARE, CLANGS, holds};

const ALONE: &str = "-fgpu-rdc --cuda-device-only --offload-arch=gfx906 -O1";

/// Links with fatcc and with clang, and requires equal files.
#[track_caller]
fn assert_as_clang(project: &Project, line: &str, kernel: &str) {
    project.ours(&format!("{BARE} {ALONE} -Qunused-arguments {line} -o ours")).silent();
    project.theirs(&format!("{ALONE} --hip-link {line} -o theirs")).ok();
    project.assert_same("ours", "theirs", kernel);
}

#[test]
fn sources_objects_and_bitcode_give_clangs_bytes() {
    for version in CLANGS {
        let project = Project::new(version);
        project.compile(RDC, "main twice");
        project.compile(&format!("{RDC} -emit-llvm"), "main twice");
        assert_as_clang(&project, "-cuid=1 --offload-arch=gfx1030 spare.hip", "spare.kd");
        for line in [
            "-cuid=1 main.hip twice.o",
            "twice.o main.o",
            "main.bc twice.bc",
            "main.o twice.o --no-gpu-bundle-output",
            "main.o twice.o -save-temps",
        ] {
            assert_as_clang(&project, line, "first.kd");
        }
    }
}

#[test]
fn several_sources_give_one_file_under_clangs_name() {
    let name = "main.hip-hip-amdgcn-amd-amdhsa.hipfb";
    let project = Project::new(15);
    project.theirs(&format!("{ALONE} main.hip twice.hip")).ok();
    std::fs::rename(project.path(name), project.path("theirs")).unwrap();
    let ran = project.ours(&format!("{BARE} {ALONE} main.hip twice.hip runtime.c"));
    ran.env("FATCC_EXPLAIN", "1").ok().says("runtime.c: input unused").omits("whole");
    project.assert_same(name, "theirs", "first.kd");
}

#[test]
fn every_member_of_an_archive_is_linked() {
    for version in CLANGS {
        let project = Project::new(version);
        project.compile(RDC, "main twice spare");
        project.tool("ar", "rcs libparts.a twice.o spare.o").silent();
        for inputs in ["main.o -L. -lparts", "-Wl,main.o,libparts.a", "libparts.a"] {
            project.ours(&format!("--offload-device-only {inputs} -o all")).silent();
            assert!(holds(&project.read("all"), "spare.kd"), "clang {version}: {inputs}");
        }
        // Clang 15 cannot link an archive here.
        if version > 15 {
            assert_as_clang(&project, "main.o libparts.a", "spare.kd");
        }
    }
}

#[test]
fn the_gpus_come_from_the_inputs_and_none_may_lack_one() {
    let project = Project::new(19);
    let flags = "-fgpu-rdc --offload-arch=gfx908,gfx1030";
    project.compile(flags, "main twice");
    project.compile(&format!("{flags} -emit-llvm"), "main twice");
    for inputs in ["main.o twice.o", "main.bc twice.bc", "main.o twice.o -time"] {
        project.ours(&format!("-nogpulib --cuda-device-only {inputs} -o all")).ok();
        assert_eq!(project.gpus("all"), "gfx1030 gfx908", "{inputs}");
        assert!(project.code_objects("all").values().all(|code| holds(code, "first.kd")));
        let failed = project.ours(&format!("-nogpulib {ALONE} {inputs} -o none")).fails();
        failed.says("has device code for").says("but not for gfx906");
        assert!(!project.path("none").exists());
    }
}

#[test]
fn what_cannot_be_linked_is_reported() {
    let project = Project::new(19);
    project.compile(RDC, "spare launched");
    project.compile("--offload-arch=gfx906", "caller");
    project.theirs(&format!("{RDC} --offload-new-driver -c twice.hip")).ok();
    project.tool("ar", "rcs libspare.a spare.o").silent();
    let link = |line: &str| project.ours(&format!("{BARE} {ALONE} {line} -o all"));
    for (line, cause) in [
        ("caller.o", "no input holds device code"),
        ("spare.o absent.o", "no such file or directory: 'absent.o'"),
        ("spare.o twice.o", "compile them with --no-offload-new-driver"),
        ("spare.hip --offload-new-driver", "give --no-offload-new-driver"),
        ("libspare.a -time", "clang would not link the code"),
        ("launched.o -Wl,spare.o -time", "would leave out 'spare.o'"),
    ] {
        link(line).fails().says(cause);
        assert!(!project.path("all").exists(), "{line}");
    }
    link("spare.o caller.o").ok().says("the kernels of 'caller.o' are left out");
    link("spare.o -labsent").ok().says("cannot find -labsent");
}
