//! Whole plans, as `-###` shows them.

use super::bare;
use crate::support::BARE;

/// One line for each job, less the header search path, which depends on the machine.
fn plan(flags: &str) -> String {
    let sandbox = bare();
    sandbox.write("b.c", "");
    let line = format!("{BARE} --target=x86_64-pc-linux-gnu -cuid=1 -### {flags}");
    let text = sandbox.fatcc(&line).on(19).ok().stderr;
    let folder = sandbox.path("").canonicalize().unwrap().display().to_string();
    let mut plan = String::new();
    for job in text.lines().filter(|line| line.starts_with(" \"")) {
        let mut words = shlex::split(&job.replace(&folder, "<cwd>")).unwrap().into_iter();
        while let Some(word) = words.next() {
            match word.starts_with("-internal-") {
                true => drop(words.next()),
                false => plan += &format!("{word} "),
            }
        }
        plan = format!("{}\n\n", plan.trim_end());
    }
    plan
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
