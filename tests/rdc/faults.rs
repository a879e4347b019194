//! What users report of clang's device link.

use super::project::{Project, RDC, RUNTIME};
use crate::support::BARE;

#[test]
fn objects_linked_without_the_flags_get_their_device_link_and_no_executable_stack() {
    for version in [15, 22] {
        let project = Project::new(version);
        project.compile("-fgpu-rdc --offload-arch=gfx908 --offload-arch=gfx1030", "main twice");
        project.links("main.o twice.o -Wl,--fatal-warnings", "first");
        assert_eq!(project.gpus("a.out"), "gfx1030 gfx908");
        let headers = project.tool("readelf", "-lW a.out").ok().stdout;
        let stack = headers.lines().find(|line| line.contains("GNU_STACK")).unwrap();
        assert!(stack.contains(" RW "), "{stack}");
    }
}

#[test]
fn a_gpu_that_an_object_lacks_is_an_error() {
    let project = Project::new(19);
    project.compile(RDC, "main twice");
    let failed = project.ours("-fgpu-rdc --offload-arch=gfx1030 main.o twice.o").fails();
    failed.says("'main.o' has device code for gfx906 but not for gfx1030");
    assert!(!project.path("a.out").exists());
}

#[test]
fn features_match_as_in_the_runtime() {
    let project = Project::new(15);
    project.compile("-fgpu-rdc --offload-arch=gfx906:xnack+", "main");
    project.compile(RDC, "twice");
    project.links("twice.o main.o", "first");
    assert_eq!(project.gpus("a.out"), "gfx906:xnack+");
    for gpu in ["gfx906", "gfx906:xnack-"] {
        let failed = project.ours(&format!("--offload-arch={gpu} main.o twice.o")).fails();
        failed.says(&format!("'main.o' has device code for gfx906:xnack+ but not for {gpu};"));
    }
}

#[test]
fn with_no_gpu_named_the_link_takes_those_that_all_objects_have() {
    let project = Project::new(19);
    project.compile("-fgpu-rdc --offload-arch=gfx906,gfx908", "main");
    project.compile(RDC, "twice");
    let linked = project.ours(&format!("main.o twice.o {RUNTIME}")).ok();
    linked.says("only some objects have code for gfx908");
    project.finds("a.out", "first");
    assert_eq!(project.gpus("a.out"), "gfx906");
}

#[test]
fn relocatable_and_whole_device_code_share_a_program() {
    let project = Project::new(19);
    project.compile(RDC, "launched");
    project.links(&format!("{BARE} --offload-arch=gfx906 caller.hip launched.o"), "first second");
}

#[test]
fn a_missing_device_function_is_named_with_its_user() {
    let project = Project::new(19);
    project.compile(RDC, "main");
    project.ours("main.o").fails().says("undefined").says("twice(float)");
}

#[test]
fn objects_of_another_clang_link_only_where_that_is_safe() {
    let project = Project::new(19);
    project.compile(RDC, "main");
    project.fatcc(&format!("{BARE} {RDC} -mcode-object-version=5 -c twice.hip")).on(22).silent();
    let failed = project.ours("main.o twice.o").fails();
    failed.says("'twice.o' comes from clang 22").says("FATCC_CLANG=clang-22");
    project.fatcc(&format!("main.o twice.o {RUNTIME}")).on(22).ok();
    project.finds("a.out", "first");
    project.fatcc(&format!("{BARE} {RDC} -c twice.hip")).on(15).silent();
    project.ours("main.o twice.o").fails().says("'twice.o' comes from clang 15");
}

#[test]
fn mapped_paths_give_equal_bytes_and_files_of_one_name_still_link() {
    for version in [15, 22] {
        let project = Project::new(version);
        let text = |name| {
            format!(
                "static __device__ int count; void* address_{name}() {{ return &count; }}
                 __global__ void {name}() {{ count++; }}"
            )
        };
        for (dir, kernel) in [("x", "left"), ("ägain", "left"), ("y", "right")] {
            project.source(&format!("{dir}/u.hip"), &text(kernel));
            let dir = project.path(dir);
            let line = format!("{BARE} {RDC} -g -c -ffile-prefix-map={}=.", dir.display());
            project.ours(&line).arg(dir.join("u.hip")).within(dir).silent();
        }
        project.assert_same("x/u.o", "ägain/u.o", "left");
        project.write("start.c", "int main() {}");
        project.links("start.c x/u.o y/u.o", "left right");
        let first = project.read("a.out");
        project.ours(&format!("start.c ägain/u.o y/u.o {RUNTIME}")).env("FATCC_CACHE", "off").ok();
        assert!(first == project.read("a.out"), "clang {version}: the programs differ");

        // The new name is all that changes in the bitcode.
        let source = project.path("x/u.hip");
        let line = format!("{RDC} -g -cuid=u -ffile-prefix-map={}=.", project.path("").display());
        project.ours(&format!("{BARE} {line} -c -o ours.o")).arg(&source).silent();
        project.theirs(&format!("{line} -c -o theirs.o")).arg(&source).ok();
        for name in ["ours", "theirs"] {
            project.theirs(&format!("{RDC} --hip-link {name}.o -r -no-hip-rt -o {name}")).ok();
        }
        project.assert_same_code("ours", "theirs", "left.kd");
    }
}
