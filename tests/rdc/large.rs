//! Links with more than 2 GiB of device code. Most of it is a hole, which takes no time and no disk.

use std::fs::File;

use super::project::{Project, RDC, RUNTIME};

/// A build id would hash the hole.
const CHEAP: &str = "-Wl,--build-id=none";

/// `far.o` reaches from code to both ends of the data by 32-bit offsets, across the fat binaries.
const FAR: &str = r#"
extern char _end[] __attribute__((visibility("hidden")));
const char* far(int end) { return end ? _end : "start"; }
"#;

fn project(version: u32) -> Project {
    let project = Project::new(version);
    let hole = ".section .hip_fatbin,\"a\",@nobits\n.skip 2200000000\n";
    project.write("hole.s", format!("{hole}.section .note.GNU-stack,\"\",@progbits\n"));
    project.write("far.c", FAR).clang(19, "-w -fPIC -c hole.s far.c").silent();
    project
}

#[test]
fn programs_and_libraries_link_and_find_their_kernels() {
    for (version, linker) in [(19, "bfd"), (22, "lld")] {
        let project = project(version);
        let flags = format!("-fuse-ld={linker} {CHEAP}");
        let large = format!("{flags} far.o hole.o");
        project.compile("--offload-arch=gfx906 -fPIC", "caller launched");
        project.compile(RDC, "main twice");
        project.tool("ar", "rc liblarge.a launched.o far.o hole.o").silent();

        let theirs =
            project.clang(version, &format!("caller.o {large} launched.o runtime.o")).fails();
        theirs.says("R_X86_64_PC32");
        project.links(&format!("caller.o {large} launched.o"), "first second");
        project.links(&format!("main.o {large} twice.o {RDC}"), "first");
        let archive = "-L. -Wl,--whole-archive -llarge -Wl,--no-whole-archive";
        project.links(&format!("{flags} -no-pie caller.o {archive}"), "first second");
        project.ours(&format!("-shared launched.o {large} -no-hip-rt -o libshared.so")).silent();
        project.links("caller.o -L. -lshared", "first second");
    }
}

#[test]
fn a_link_that_clang_can_do_keeps_its_bytes() {
    let project = project(19);
    project.compile("--offload-arch=gfx906", "caller launched");
    // Without `far.o`, GNU ld finds room for the hole.
    let line = format!("{CHEAP} caller.o launched.o hole.o");
    project.links(&format!("--driver-mode=g++ {line}"), "first second");
    project.clang(19, &format!("--driver-mode=g++ {line} runtime.o -o theirs")).silent();
    project.assert_same("a.out", "theirs", "second");
}

#[test]
fn a_link_that_goes_to_clang_whole_is_mended_too() {
    let project = project(19);
    project.compile("--offload-arch=gfx906", "caller launched");
    // The hole takes no room in its file, and fatcc judges by that.
    let hole = File::options().write(true).open(project.path("hole.o")).unwrap();
    hole.set_len(2_200_000_000).unwrap();
    project.write("empty.ll", "");
    project.links(&format!("-w {CHEAP} empty.ll caller.o far.o hole.o launched.o"), "first second");
}

#[test]
fn a_link_that_still_fails_says_why() {
    let project = project(19);
    project.compile("--offload-arch=gfx906", "caller launched");
    let link =
        |line| project.ours(&format!("{CHEAP} caller.o far.o hole.o {RUNTIME} {line}")).fails();
    link("-fuse-ld=gold launched.o").says("overflow").says("use GNU ld or lld").omits("syntax");
    project.write(
        "own.ld",
        "SECTIONS { .text : { *(.text*) } .hip_fatbin : { *(.hip_fatbin) } _end = .; }",
    );
    link("-fuse-ld=bfd launched.o -Wl,-T,own.ld").says("truncated").says("without a linker script");
    link("-fuse-ld=bfd").says("undefined reference to `launcher()'").omits("truncated");
    assert!(!project.path("a.out").exists());
}
