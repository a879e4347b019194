//! Whole plans, as the real program shows them under `-###`. The planner's unit tests have the rest.

use super::bare;
use crate::support::{BARE, Sandbox};

const TARGET: &str = "--target=x86_64-pc-linux-gnu";
const RDC: &str = "-fgpu-rdc --offload-arch=gfx906,gfx90a";

/// One line for each job, less the header search path, which depends on the machine.
fn plan_in(sandbox: &Sandbox, flags: &str) -> String {
    let text = sandbox.fatcc(&format!("-### {flags}")).on(19).ok().stderr;
    let dir = sandbox.path("").canonicalize().unwrap().display().to_string();
    let mut plan = String::new();
    for job in text.lines().filter(|line| line.starts_with(" \"")) {
        let mut words = shlex::split(&job.replace(&dir, "<cwd>")).unwrap().into_iter();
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

#[test]
fn compile_for_two_gpus() {
    let flags = format!("{BARE} {TARGET} -cuid=1 -O2 --offload-arch=gfx906,gfx90a:xnack- -MD");
    insta::assert_snapshot!(plan_in(&bare(), &format!("{flags} -c a.hip")));
}

#[test]
fn rdc_link() {
    let sandbox = bare();
    sandbox.fatcc(&format!("{BARE} {TARGET} {RDC} -cuid=1 -c a.hip")).on(19).silent();
    let flags = format!("-nogpulib {TARGET} {RDC} --hip-link a.o -o program");
    insta::assert_snapshot!(plan_in(&sandbox, &flags));
}
