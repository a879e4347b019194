//! A result knows the speed-ups that made it, and `FATCC_VERIFY` evicts a wrong one.

use super::{Project, another};
use crate::support::holds;

/// No scan sees through a directive that is put together from pieces.
pub const HIDDEN_INPUT: &str =
    "#ifndef __HIP_DEVICE_COMPILE__\nasm(\".inc\" \"bin \\\"data\\\"\");\n#endif\n";

#[test]
fn a_stale_result_is_evicted() {
    let project = Project::new("");
    project.source("", HIDDEN_INPUT).write("data", "first");
    project.command().silent();
    project.command().env("FATCC_VERIFY", "1").silent();
    project.write("data", "other");
    project.command().env("FATCC_VERIFY", "1").fails().says("a speed-up changed a job's output");
    assert!(holds(&project.build().object, "other"));
    project.build().hit();
}

#[test]
fn a_preamble_that_gave_a_wrong_result_is_refused_from_then_on() {
    // Clang forgets this error, and the optimiser removes the call before lld could miss it.
    let header = "int host_only();\n\
        inline __attribute__((host, device)) int both(int x) { return x ? host_only() : 0; }";
    let (head, tail) = ("#include <bits/h.h>", "__global__ void f(int* p) { *p = both(0); }");
    let project = Project::new("");
    project.toolchain_header("h.h", header).second(head, tail).command().silent();
    project.command().line(&another("other")).silent();
    project.command().env("FATCC_VERIFY", "1").fails().says("changed a job's exit status");
    project.build_fails().says("FATCC_VERIFY found an earlier result wrong");
    let other = project.command().line(&another("other")).env("FATCC_EXPLAIN", "1").fails();
    other
        .says("found another result of its preamble wrong")
        .says("found a result of it wrong")
        .says("reference to __host__ function");
}

#[test]
fn turning_a_preamble_off_ends_the_use_of_its_results() {
    const WHY: &str = "made with a preamble that FATCC_PREAMBLE rules out";
    let mut project = Project::new("");
    project.toolchain_header("h.h", "int own;").write("inc/h.h", "int theirs;\n");
    let mut with = |scope: &str, head: Option<&str>| {
        project.variables = vec![("FATCC_PREAMBLE", scope.into())];
        head.map_or(&project, |head| project.second(head, "")).build()
    };
    with("all", Some("#include <h.h>")).counts("preamble_uses", 2);
    with("all", None).hit();
    with("system", None).missed(WHY);
    with("all", Some("#include <bits/h.h>")).counts("preamble_uses", 2);
    with("system", None).hit();
    with("off", None).missed(WHY);
    with("all", None).hit();
}
