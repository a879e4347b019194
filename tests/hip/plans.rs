//! Whole plans, as `-###` shows them.

use super::bare;
use crate::support::{BARE, Sandbox};

const TARGET: &str = "--target=x86_64-pc-linux-gnu";
const RDC: &str = "-fgpu-rdc --offload-arch=gfx906,gfx90a";

/// The plan of a command on `a.hip` and `b.c`.
fn plan(flags: &str) -> String {
    let sandbox = bare();
    sandbox.write("b.c", "");
    plan_in(&sandbox, &format!("{BARE} {TARGET} -cuid=1 {flags}"))
}

/// One line for each job, less the header search path, which depends on the machine.
fn plan_in(sandbox: &Sandbox, flags: &str) -> String {
    let text = sandbox.fatcc(&format!("-### {flags}")).on(19).ok().stderr;
    let folder = sandbox.path("").canonicalize().unwrap().display().to_string();
    let mut plan = String::new();
    for job in text.lines().filter(|line| line.starts_with(" \"")) {
        let mut words = shlex::split(&job.replace(&folder, "<cwd>")).unwrap().into_iter();
        while let Some(word) = words.next() {
            if word.starts_with("-internal-") {
                words.next();
            } else {
                plan += &format!("{word} ");
            }
        }
        plan = format!("{}\n\n", plan.trim_end());
    }
    plan
}

/// A sandbox with `a.o`, which has relocatable code for two GPUs.
fn with_rdc_object() -> Sandbox {
    let sandbox = bare();
    sandbox.fatcc(&format!("{BARE} {TARGET} {RDC} -cuid=1 -c a.hip")).on(19).silent();
    sandbox
}

#[test]
fn compile_for_two_gpus() {
    insta::assert_snapshot!(plan("-O2 --offload-arch=gfx906,gfx90a:xnack- -MD -c a.hip"));
}

#[test]
fn host_waits_under_lto() {
    insta::assert_snapshot!(plan("--offload-arch=gfx906 -Xarch_host -flto -c a.hip"));
}

#[test]
fn compile_and_link_two_languages() {
    insta::assert_snapshot!(plan("--offload-arch=gfx906 a.hip b.c -lm -o program"));
}

#[test]
fn preprocess() {
    insta::assert_snapshot!(plan("--offload-arch=gfx906 -E a.hip"));
}

#[test]
fn rdc_compile() {
    insta::assert_snapshot!(plan(&format!("{RDC} -c a.hip")));
}

#[test]
fn rdc_link() {
    let flags = format!("-nogpulib {TARGET} {RDC} --hip-link a.o -o program");
    insta::assert_snapshot!(plan_in(&with_rdc_object(), &flags));
}

#[test]
fn device_only_link() {
    let flags = format!("-nogpulib {TARGET} {RDC} --cuda-device-only --hip-link a.o -o a.hipfb");
    insta::assert_snapshot!(plan_in(&with_rdc_object(), &flags));
}

#[test]
fn opencl_for_two_gpus() {
    let sandbox = Sandbox::new();
    sandbox.write("a.cl", "kernel void clear(global int* x) { *x = 0; }");
    insta::assert_snapshot!(plan_in(&sandbox, "-nogpulib --offload-arch=gfx906,gfx90a -c a.cl"));
}

#[test]
fn host_link() {
    let sandbox = Sandbox::new();
    sandbox.write("main.c", "int main(void) { return 0; }");
    sandbox.fatcc(&format!("{TARGET} -c main.c")).on(19).silent();
    insta::assert_snapshot!(plan_in(&sandbox, &format!("{TARGET} main.o -lm")));
}
