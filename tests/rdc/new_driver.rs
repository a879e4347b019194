//! Relocatable code under clang 22's new offload driver.

use super::project::{Project, RUNTIME};
use crate::support::BARE;

const NEW: &str = "--offload-new-driver -fgpu-rdc --offload-arch=gfx906,gfx90a -O2";

#[test]
fn objects_and_programs_are_clangs_and_a_host_edit_skips_the_device_link() {
    let project = Project::new(22);
    let ours = |line: &str| project.ours(&format!("{BARE} {NEW} {line}")).env("FATCC_EXPLAIN", "1");
    for name in ["main", "twice"] {
        let line = format!("-cuid={name} -c {name}.hip");
        ours(&line).ok().says("package").says("embed").omits("not cached");
        project.theirs(&format!("{NEW} {line} -o theirs.o")).silent();
        project.assert_same(&format!("{name}.o"), "theirs.o", "twice");
    }
    project.tool("ar", "rcs libtwice.a twice.o").silent();
    let link = format!("--driver-mode=g++ --hip-link main.o libtwice.a {RUNTIME}");
    let hits = |memory| {
        let ran = ours(&link).env("FATCC_MEMORY", memory).ok();
        ran.says("device link a.out for gfx906").says("device link a.out for gfx90a");
        project.finds("a.out", "first");
        ran.stderr.matches(": hit").count()
    };
    // The outer link must leave all the memory to those inside it.
    assert_eq!(hits("1"), 0);
    project.theirs(&format!("{NEW} {link} -o theirs")).silent();
    project.assert_same("a.out", "theirs", "first");

    let kernel = "__global__ void first(float* x) { *x = twice(*x); }";
    project.source("main.hip", &format!("{kernel} int edit; int main() {{}}"));
    ours("-cuid=main -c main.hip").ok();
    assert_eq!(hits("8G"), 2);
    project.source("main.hip", &format!("{} int main() {{}}", kernel.replace("*x =", "x[1] =")));
    ours("-cuid=main -c main.hip").ok();
    assert_eq!(hits("8G"), 0);
}

#[test]
fn one_command_compiles_and_links_and_reports_a_missing_function() {
    let project = Project::new(22);
    project.links(&format!("{BARE} {NEW} -x hip main.hip twice.hip -x none"), "first");
    project
        .ours(&format!("{BARE} {NEW} main.hip {RUNTIME}"))
        .fails()
        .says("ld.lld: error: undefined");
}
