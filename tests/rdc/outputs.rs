//! Links that make something other than a program for this machine.

use super::project::{Project, RDC, RUNTIME, assert_found};
use crate::support::BARE;

#[test]
fn a_static_library_links_with_any_compiler_and_with_more_device_code() {
    for version in [15, 19] {
        let project = Project::new(version);
        project.compile(RDC, "main twice caller");
        project.tool("ar", "rcs libtwice.a twice.o").silent();
        project.ours(&format!("{RDC} --emit-static-lib main.o libtwice.a -o liball.a")).silent();
        project.tool("gcc", "liball.a runtime.o -Wl,--fatal-warnings").silent();
        project.finds("a.out", "first");
        project.links("liball.a", "first");

        project.ours(&format!("{BARE} {RDC} --emit-static-lib launched.hip -o libk.a")).silent();
        project.links(&format!("{RDC} caller.o -L. -lk"), "first second");
    }
}

#[test]
fn clangs_static_library_links_with_more_device_code() {
    for version in [15, 22] {
        let project = Project::new(version);
        project.compile(RDC, "caller launched");
        project.theirs(&format!("{RDC} --hip-link --emit-static-lib launched.o -o libk.a")).ok();
        project.links("caller.o libk.a", "first second");
    }
}

#[test]
fn a_static_library_without_the_flag_is_a_plain_archive() {
    let project = Project::new(19);
    project.compile(RDC, "main twice");
    project.write("lib.a", "an earlier file");
    let line = format!("{BARE} --offload-arch=gfx906 --emit-static-lib spare.hip twice.o -o lib.a");
    project.ours(&line).silent();
    assert_eq!(project.tool("ar", "t lib.a").ok().stdout, "spare.o\ntwice.o\n");
    project.links("main.o lib.a -u spare", "first spare");
    project.ours("--emit-static-lib main.o absent.o").fails().says("absent.o");
}

#[test]
fn a_shared_library_and_its_program_each_have_their_own_code() {
    let project = Project::new(15);
    project.compile(&format!("{RDC} -fPIC"), "caller launched");
    project.ours(&format!("{RDC} -shared -no-hip-rt launched.o -o libk.so")).silent();
    project.links(&format!("{RDC} caller.o -L. -lk"), "first second");
}

#[test]
fn a_partial_link_does_the_device_link_when_asked() {
    for version in [15, 22] {
        let project = Project::new(version);
        project.compile(RDC, "main twice spare");
        project.tool("ar", "rcs libspare.a spare.o").silent();
        project.ours(&format!("{RDC} -r main.o twice.o libspare.a -u spare -o all.o")).silent();
        project.tool("readelf", "-SW all.o").ok().omits("__CLANG_OFFLOAD_BUNDLE__");
        project.tool("gcc", "all.o runtime.o -Wl,--fatal-warnings").silent();
        project.finds("a.out", "first spare");

        project.compile(RDC, "launched");
        match version {
            15 => _ = project.ours("all.o launched.o").fails().says("would lose its kernels"),
            _ => project.links("all.o launched.o", "first second spare"),
        }
    }
}

#[test]
fn objects_merged_by_a_plain_partial_link_keep_their_device_code() {
    let project = Project::new(19);
    project.compile(RDC, "main twice launched");
    project.ours("-r main.o launched.o -o both.o").silent();
    project.links("both.o twice.o", "first second");
}

#[test]
fn host_code_may_be_bitcode() {
    let project = Project::new(19);
    let flags = format!("{RDC} -flto");
    project.compile(&flags, "caller launched");
    project.ours(&format!("{flags} --emit-static-lib launched.o -o libk.a")).silent();
    project.tool("ar", "rcS libbundles.a launched.o").silent();
    for inputs in ["caller.o launched.o", "caller.o libk.a", "caller.hip -L. -lbundles"] {
        project.links(&format!("{BARE} {flags} -fuse-ld=lld {inputs}"), "first second");
    }
}

#[test]
fn other_linkers_and_control_flow_protection_work() {
    let project = Project::new(19);
    project.compile(&format!("{RDC} -fcf-protection"), "main twice");
    for linker in ["gold", "lld"] {
        project.links(&format!("-fuse-ld={linker} main.o twice.o -Wl,--gc-sections"), "first");
    }
    project.ours(&format!("{RDC} -r main.o twice.o -o all.o")).silent();
    project.tool("readelf", "-n all.o").ok().prints("IBT, SHSTK");
}

#[test]
fn save_temps_keeps_the_code_objects() {
    let project = Project::new(19);
    project.links(&format!("{BARE} {RDC} -save-temps main.hip twice.hip"), "first");
    let kept = project.read("a.out-hip-amdgcn-amd-amdhsa-gfx906");
    assert!(project.code_objects("a.out").into_values().eq([kept]));
}

#[test]
fn a_program_for_aarch64_runs_under_qemu() {
    let project = Project::new(19);
    let target = "--target=aarch64-linux-gnu";
    project.compile(&format!("{target} {RDC}"), "twice");
    project.tool("aarch64-linux-gnu-ar", "rcs libtwice.a twice.o").silent();
    project.tool("aarch64-linux-gnu-gcc", "-c runtime.c").silent();
    project.ours(&format!("{target} {BARE} {RDC} main.hip -L. -ltwice {RUNTIME}")).silent();
    let ran = project.tool("qemu-aarch64", "-L /usr/aarch64-linux-gnu a.out").silent();
    assert_found(&ran.stdout, "first");
}
