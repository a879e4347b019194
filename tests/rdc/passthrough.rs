//! Links that are passed through to clang, here because of `-fproc-stat-report`.

use super::project::{Project, RDC, RUNTIME};
use crate::support::{BARE, CLANGS, Ran};

const PASSTHROUGH: &str = "-fproc-stat-report=stats -Qunused-arguments";

#[track_caller]
fn links(project: &Project, line: &str, kernels: &str) {
    let command = project.ours(&format!("{BARE} {PASSTHROUGH} {line} {RUNTIME}"));
    command.env("FATCC_EXPLAIN", "1").ok().says("passed through to clang");
    project.finds("a.out", kernels);
}

#[track_caller]
fn fails(project: &Project, line: &str) -> Ran {
    project.ours(&format!("{BARE} {PASSTHROUGH} {line} {RUNTIME}")).fails()
}

#[test]
fn objects_and_archives_get_their_device_link() {
    for version in CLANGS {
        let project = Project::new(version);
        project.compile(RDC, "main twice launched");
        project.tool("ar", "rcs libparts.a twice.o launched.o").silent();
        links(&project, &format!("{RDC} --hip-link main.o twice.o"), "first");
        project.theirs(&format!("{RDC} --hip-link main.o twice.o {RUNTIME} -o b")).ok();
        project.assert_same_code("a.out", "b", "first.kd");
        links(&project, "main.o -Wl,libparts.a -u second", "first second");
        links(&project, "--offload-arch=gfx906 caller.hip -L. -lparts", "first second");
    }
}

#[test]
fn a_source_on_standard_input_is_left_for_clang() {
    let project = Project::new(15);
    project.compile(RDC, "launched");
    project.tool("ar", "rcs libparts.a launched.o").silent();
    let source = "void* launcher(); int main() { return !launcher(); }";
    project
        .ours(&format!("{PASSTHROUGH} -x c++ - -x none libparts.a {RUNTIME}"))
        .stdin(source)
        .silent();
    project.finds("a.out", "second");
}

#[test]
fn paths_start_at_clangs_working_directory() {
    let project = Project::new(15);
    project.compile(RDC, "main twice");
    project.write("elsewhere/keep", "");
    let link = project.ours(&format!("main.o twice.o {RUNTIME} -working-directory"));
    link.arg(project.path("")).within("elsewhere").silent();
    project.finds("a.out", "first");
}

#[test]
fn bundled_bitcode_needs_no_flags() {
    let project = Project::new(15);
    project.compile("-fgpu-rdc --offload-arch=gfx908 -emit-llvm", "main twice");
    links(&project, "main.bc twice.bc", "first");
    assert_eq!(project.gpus("a.out"), "gfx908");
}

#[test]
fn a_link_that_clang_would_leave_incomplete_fails() {
    let project = Project::new(15);
    project.compile(RDC, "launched");
    project.tool("ar", "rcs libparts.a launched.o").silent();
    links(&project, &format!("{RDC} caller.hip launched.o"), "first second");
    for (inputs, lost) in
        [("-L. -lparts", "libparts.a(launched.o)"), ("-Wl,launched.o", "launched.o")]
    {
        let failed = fails(&project, &format!("{RDC} caller.hip {inputs}"));
        failed.says(&format!("{lost}'; compile each source on its own"));
    }
    let failed = fails(&project, "-fgpu-rdc caller.hip launched.o");
    failed.says("'launched.o' has device code for gfx906 but not for gfx803");
}

#[test]
fn objects_of_the_new_driver_keep_their_kernels() {
    let project = Project::new(22);
    project.theirs(&format!("{RDC} --offload-new-driver -c main.hip twice.hip")).ok();
    links(&project, "main.o twice.o", "first");
}
