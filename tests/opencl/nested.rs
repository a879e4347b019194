//! The warning about a kernel that calls a kernel with `__local` variables.

use super::with_source;
use crate::support::{CLANGS, Sandbox};

const NESTED: &str = "\
kernel void inner(global int* p) { local int tile[4]; tile[*p] = 1; *p = tile[0]; }
void between(global int* p) { inner(p); }
kernel void outer(global int* p) { between(p); }
kernel void plain(global int* p, local int* scratch) { *p = *scratch; }
kernel void caller(global int* p, local int* scratch) { plain(p, scratch); }
";

const WARNING: &str =
    "k.cl:3:36: warning: kernel 'outer' calls kernel 'inner' (outer -> between -> inner)";

fn front_ends(sandbox: &Sandbox, flags: &str) -> usize {
    let plan = sandbox.fatcc(&format!("--target=spir64 -c k.cl -### {flags}")).ok();
    plan.stderr.matches("\"-cc1\"").count()
}

#[test]
fn names_the_chain_once_on_every_target() {
    let sandbox = with_source(NESTED);
    for clang in CLANGS {
        for target in
            ["--offload-arch=gfx906,gfx1030 -nogpulib -c", "--target=spir64 -c", "-fsyntax-only"]
        {
            let ran = sandbox.fatcc(&format!("{target} k.cl")).on(clang).ok();
            ran.says(WARNING).says("'tile'").says("[-Wnested-kernel-local]");
            assert_eq!(ran.stderr.matches("calls kernel").count(), 1, "{ran}");
        }
    }
    sandbox.fatcc("--target=spirv64 -cl-std=CLC++2021 -c k.cl").on(22).ok().says(WARNING);
    let piped =
        sandbox.fatcc("--target=nvptx64-nvidia-nvcl -nogpulib -S -x cl - -o -").stdin(NESTED);
    piped.ok().says("outer -> between -> inner").prints(".entry outer");
}

#[test]
fn obeys_the_warning_options() {
    let sandbox = with_source(NESTED);
    let compile = |flags| sandbox.fatcc("--target=spir64 -c k.cl").line(flags);
    for flags in ["-Werror", "-Werror=nested-kernel-local"] {
        compile(flags)
            .fails()
            .says("error: kernel 'outer'")
            .says("[-Werror,-Wnested-kernel-local]");
        assert!(!sandbox.path("k.o").exists());
    }
    compile("-Werror -Wno-error=nested-kernel-local").ok().says(WARNING);
    compile("-Werror -Wno-nested-kernel-local").silent();
    compile("-w").silent();
}

#[test]
fn sees_through_headers_and_macros_and_skips_dead_branches() {
    let sandbox = with_source(
        "#include <lib.h>\nkernel void outer(global int* p) {\n#ifdef GO\nGO(p);\n#endif\n}",
    );
    sandbox.write("include/lib.h", NESTED.lines().next().unwrap());
    let line = "--target=spir64 -Iinclude -MMD -c k.cl";
    sandbox.fatcc(line).line("-DGO=inner").ok().says("(outer -> inner)");
    assert_eq!(sandbox.text("k.d"), "k.o: k.cl \\\n  include/lib.h\n");
    sandbox.fatcc(line).line("-DSTAY=inner").silent();
}

#[test]
fn clangs_own_diagnostics_come_once() {
    let sandbox = with_source(&format!("{NESTED}#warning mind\n#ifdef BAD\n#error bad\n#endif\n"));
    let ran = sandbox.fatcc("--target=spirv64 -c k.cl").on(22).ok();
    assert_eq!(ran.says(WARNING).omits("only when").stderr.matches("warning: mind").count(), 1);
    let ran = sandbox.fatcc("--target=spirv64 -c k.cl -DBAD").on(22).fails();
    assert_eq!(ran.stderr.matches("error: ").count(), 1, "{ran}");
}

#[test]
fn a_file_without_such_a_call_runs_no_more_tools() {
    assert_eq!(front_ends(&with_source(super::KERNEL), ""), 1);
    assert_eq!(front_ends(&with_source(NESTED), ""), 2);
    assert_eq!(front_ends(&with_source(NESTED), "-Wno-nested-kernel-local"), 1);
}

#[test]
fn any_line_end_hides_nothing() {
    for end in ["\r", "\r\n"] {
        let (inner, rest) = NESTED.split_once('\n').unwrap();
        let source = format!(
            "// It's first.\n#include \"inner.h\"\n{}",
            rest.replace("inner", "in\\ \nner")
        );
        let sandbox = with_source(&source.replace('\n', end));
        sandbox.write("inner.h", format!("#define UNUSED{end}{inner}{end}"));
        let ran = sandbox.fatcc("--target=spir64 -c k.cl -Wno-backslash-newline-escape").ok();
        ran.says(&WARNING.replace("k.cl:3", "k.cl:5"));
    }
}
