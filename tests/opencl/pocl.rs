//! Runs the example on PoCL, and compares what it says of the kernel with `fatctl inspect`.

use super::argument_rows;
use crate::support::{FATCC, FATCTL, Ran, Sandbox};

const SUMS: &str = "sums 248 760 1272 1290";

fn example() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox
        .write("Makefile", include_str!("../../examples/opencl/Makefile"))
        .write("group_sum.cl", include_str!("../../examples/opencl/group_sum.cl"))
        .write("run.c", include_str!("../../examples/opencl/run.c"));
    sandbox
}

fn make(sandbox: &Sandbox, goal: &str) -> Ran {
    sandbox.tool("make", goal).env("FATCC", FATCC).env("FATCTL", FATCTL).silent()
}

/// Runs `bitcode`, and returns the arguments, on which PoCL and the inspection of `file` agree.
#[track_caller]
fn run_and_compare(sandbox: &Sandbox, bitcode: &str, file: &str) -> Vec<String> {
    let pocl = sandbox.tool(sandbox.path("run"), bitcode).ok();
    pocl.prints(SUMS).prints("required workgroup 16x1x1");
    let inspected = sandbox.fatctl("inspect --kernel group_sum").arg(file).silent();
    let rows = argument_rows(&inspected.prints("required workgroup 16x1x1").stdout);
    assert_eq!(argument_rows(&pocl.stdout), rows);
    assert_eq!(rows.len(), 5);
    rows
}

#[test]
fn spir_runs_with_and_without_argument_names() {
    let sandbox = example();
    make(&sandbox, "check").prints(SUMS);
    let named = run_and_compare(&sandbox, "group_sum.bc", "group_sum.bc");
    assert_eq!(named[0], "0 global none uint* const restrict values");
    sandbox.fatcc("--target=spir64 -c group_sum.cl -o plain.bc").on(15).silent();
    let plain = run_and_compare(&sandbox, "plain.bc", "plain.bc");
    assert_eq!(plain[0], "0 global none uint* const restrict ?");

    sandbox.fatcc("--target=spir64 -Dsqrt=cbrt -c group_sum.cl -o wrong.bc").on(15).silent();
    sandbox.tool(sandbox.path("run"), "wrong.bc").fails().says("sum 0 is");
}

/// Debian's PoCL takes no SPIR-V, so Khronos's translator reads it back, as a runtime would.
#[test]
fn spirv_runs_and_keeps_its_argument_types() {
    let sandbox = example();
    make(&sandbox, "run");
    for clang in [15, 22] {
        sandbox
            .fatcc("--target=spirv64 -cl-kernel-arg-info -c group_sum.cl -o k.spv")
            .on(clang)
            .silent();
        // This old translator refuses the back end's way to write a scalar zero.
        let text = sandbox.tool("spirv-dis", "k.spv").silent().stdout;
        let respelled = text.lines().map(|line| match line.split_once("OpConstantNull ") {
            Some((id, scalar @ ("%uint" | "%ulong" | "%float"))) => {
                format!("{id}OpConstant {scalar} 0\n")
            }
            _ => format!("{line}\n"),
        });
        sandbox.write("k.spvasm", respelled.collect::<String>());
        sandbox.tool("spirv-as", "--target-env spv1.4 k.spvasm -o old.spv").silent();
        let back = "-r --spirv-gen-kernel-arg-name-md \
                    --preserve-ocl-kernel-arg-type-metadata-through-string old.spv -o k.bc";
        sandbox.tool("llvm-spirv-15", back).silent();
        let rows = run_and_compare(&sandbox, "k.bc", "k.spv");
        assert_eq!(rows[0], "0 global none uint* const restrict values");
    }
}
