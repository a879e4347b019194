//! A change to anything that a job reads is a miss.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::symlink;
use std::time::Duration;

use super::Project;
use crate::support::{BARE_KERNEL, CLANGS, FATCC, holds};

const USES_N: &str = "__device__ int device_n = N;\nint host_n = N;";

fn with_header(flags: &str) -> Project {
    let project = Project::new(flags);
    project.source("#include \"n.h\"", USES_N).write("inc/n.h", "#define N 1\n");
    project
}

/// Until a file is two seconds old, its stamp is not trusted, and so not put to the test.
pub fn let_stamps_age() {
    std::thread::sleep(Duration::from_millis(2100));
}

#[test]
fn a_full_hit_starts_no_process() {
    for version in CLANGS {
        let mut project = with_header("");
        project.version = version;
        let object = project.warm().counts("lowering_hits", 1).object;
        let traced = project.tool("strace", "-f -o calls -e trace=execve,mkdir").arg(FATCC);
        traced.line(&format!("{} -MD -c a.hip", project.flags)).on(version).silent();
        assert_eq!(project.text("calls").lines().filter(|line| line.contains('(')).count(), 1);
        assert!(project.read("a.o") == object && project.text("a.d").contains("inc/n.h"));
    }
}

#[test]
fn an_edit_misses_and_its_undoing_or_a_touch_hits() {
    let project = with_header("");
    let first = project.warm().object;
    project.write("inc/n.h", "#define N 2\n");
    assert!(project.build().missed("'inc/n.h' changed").object != first);
    project.write("inc/n.h", "#define N 1\n");
    assert!(project.build().hit().object == first);
    fs::remove_file(project.path("inc/n.h")).unwrap();
    project.build_fails().says("missed: 'inc/n.h' is gone").says("file not found");
}

#[test]
fn an_edit_of_equal_size_and_time_misses_and_so_does_a_retargeted_link() {
    let project = with_header("");
    project
        .source("#include \"n.h\"\n#include <link.h>", USES_N)
        .write("one", "int one;")
        .write("two", "int two;");
    symlink("../one", project.path("inc/link.h")).unwrap();
    let_stamps_age();
    project.warm();
    let mut header = File::options().write(true).open(project.path("inc/n.h")).unwrap();
    let time = header.metadata().unwrap().modified().unwrap();
    header.write_all(b"#define N 2\n").and_then(|()| header.set_modified(time)).unwrap();
    project.build().missed("'inc/n.h' changed");
    project.tool("ln", "-sf ../two inc/link.h").silent();
    project.build().missed("'inc/link.h' changed");
}

#[test]
fn only_the_passes_that_a_change_touches_run_again() {
    let mut project = Project::new("");
    project
        .source("#ifdef __gfx906__\n#include \"gpu.h\"\n#endif", "")
        .write("gpu.h", "__attribute__((device)) int one;");
    project.warm();
    project.write("gpu.h", "__attribute__((device)) int two;");
    project.build().counts("hits", 1).says("for host: ").says("missed: 'gpu.h' changed");
    project.flags += " --offload-arch=gfx1030";
    project.build().counts("hits", 3).counts("misses", 2);
}

#[test]
fn a_file_that_changes_during_the_compile_is_not_stored() {
    let mut project = with_header("--cuda-host-only");
    // The pass reads the header and then waits for its diagnostics' file, which is a pipe.
    project.flags += " -Xclang -serialize-diagnostic-file -Xclang pipe";
    project.fifo("pipe");
    let child = project.command().env("FATCC_EXPLAIN", "1").spawn();
    crate::support::eventually("the pass writes its list of headers", || {
        let mut dirs = project.list("../tmp").into_iter();
        dirs.any(|dir| {
            project.list(format!("../tmp/{dir}")).iter().any(|name| name.ends_with(".d"))
        })
    });
    project.write("inc/n.h", "#define N 2\n").read("pipe");
    let said = String::from_utf8(child.wait_with_output().unwrap().stderr).unwrap();
    assert!(said.contains("not cached: 'inc/n.h' changed during the compile"), "{said}");
}

#[test]
fn the_date_and_the_time_are_never_stored_unless_they_are_fixed() {
    let mut project = Project::new("");
    project.write("sys/when.h", "#define WHEN __DATE__\n");
    for (head, macro_) in [
        ("", "__DATE__"),
        ("", "__TIMESTAMP__"),
        ("#include <when.h>", "WHEN"),
        ("#define GLUE(a, b) a##b", "GLUE(__DA, TE__)"),
    ] {
        project.source(head, &format!("const char* when = {macro_};")).command().ok();
        project.fatctl("cache stats --zero").ok();
        project.build().bypassed("the date or the time");
    }
    project.source("", "const char* when = __TIME__;");
    project.variables.push(("SOURCE_DATE_EPOCH", "1".into()));
    assert!(holds(&project.warm().object, "00:00:01"));
    project.variables.push(("SOURCE_DATE_EPOCH", "2".into()));
    assert!(holds(&project.build().missed("its variables changed").object, "00:00:02"));
}

#[test]
fn assembly_that_reads_a_file_is_never_stored() {
    let project = Project::new("");
    project
        .write("data", "first")
        .write("sys/blob.h", "asm(\".data\\n.incbin \\\"data\\\"\\n.text\");\n");
    project.source("#include <blob.h>", "").build().bypassed("has assembly that reads a file");
    project.write("data", "second");
    assert!(holds(&project.build().object, "second"));
}

#[test]
fn an_embedded_file_is_an_input() {
    let project = Project::new("-w");
    project.source("", "char data[] = {\n#embed \"data\"\n};").write("data", "first");
    project.warm();
    project.write("data", "second");
    assert!(holds(&project.build().missed("data' changed").object, "second"));
}

#[test]
fn a_device_library_is_an_input() {
    let project = Project::new("-Xarch_device -Wp,-mlink-builtin-bitcode,lib.bc");
    let library = |value: u32| {
        project.write("lib.c", format!("int value(void) {{ return {value}; }}"));
        project.clang(19, "--target=amdgcn-amd-amdhsa -nogpulib -O2 -emit-llvm -c lib.c").silent();
    };
    library(1);
    project
        .source(
            "",
            "extern \"C\" __device__ int value();\n__global__ void k(int* p) { *p = value(); }",
        )
        .warm();
    library(2);
    project.build().counts("hits", 1).says("missed: 'lib.bc' changed");
}

#[test]
fn a_replaced_compiler_or_library_misses_and_a_wrapper_is_asked_each_time() {
    let mut project = Project::new("");
    fs::create_dir_all(project.path("llvm/bin")).unwrap();
    fs::create_dir_all(project.path("llvm/lib")).unwrap();
    fs::copy("/usr/bin/clang-19", project.path("llvm/bin/clang")).unwrap();
    symlink("/usr/lib/llvm-19/lib/clang", project.path("llvm/lib/clang")).unwrap();
    fs::copy(
        format!("/usr/lib/{}-linux-gnu/libz.so.1", std::env::consts::ARCH),
        project.path("llvm/lib/libz.so.1"),
    )
    .unwrap();
    project.variables = vec![
        ("FATCC_CLANG", project.path("llvm/bin/clang").into()),
        ("LD_LIBRARY_PATH", project.path("llvm/lib").into()),
    ];
    project.warm();
    for file in ["llvm/bin/clang", "llvm/lib/libz.so.1"] {
        // Through a child, since a file that this process has open for writing cannot be run.
        project.tool("truncate", &format!("-s +1 {file}")).silent();
        project.build().missed("the compiler or its variables changed");
    }

    let wrap = |value: u32| {
        project
            .write("text", format!("#!/bin/sh\nexec clang-19 -DN={value} \"$@\"\n"))
            .tool("install", "text wrapper")
            .silent()
    };
    wrap(1);
    let mut wrapped = Project::new("");
    wrapped.variables = vec![("FATCC_CLANG", project.path("wrapper").into())];
    wrapped.source("", USES_N).warm();
    wrap(2);
    wrapped.build().missed("clang's option -D N=2 is new");
}

#[test]
fn a_config_file_that_appears_beside_clang_is_noticed() {
    let mut project = Project::new("");
    fs::create_dir_all(project.path("llvm/lib")).unwrap();
    project.tool("install", "-D /usr/bin/clang-19 llvm/bin/clang").silent();
    symlink("/usr/lib/llvm-19/lib/clang", project.path("llvm/lib/clang")).unwrap();
    project.variables = vec![("FATCC_CLANG", project.path("llvm/bin/clang").into())];
    let_stamps_age();
    project.warm().counts("lowering_hits", 1);
    project.write("llvm/bin/clang.cfg", "-DN=1\n");
    project.build().counts("lowering_misses", 1).missed("-D N=1");
    let_stamps_age();
    project.warm().counts("lowering_hits", 1);
    project.write("llvm/bin/clang.cfg", "-DN=2\n");
    project.build().missed("-D N=2");
}

#[test]
fn the_same_text_elsewhere_has_its_own_result() {
    let project = Project::new("-g -cuid=1");
    let text = project.source("", "const char* file = __FILE__;").read("a.hip");
    for dir in ["one", "two"] {
        project.write(format!("{dir}/a.hip"), &text);
        project.command().within(dir).silent();
        let object = project.read(format!("{dir}/a.o"));
        assert!(holds(&object, &format!("work/{dir}")) && holds(&object, BARE_KERNEL));
        project.fatcc(&format!("{} -g0 -c {dir}/a.hip", project.flags)).silent();
        assert!(holds(&project.read("a.o"), &format!("{dir}/a.hip")));
    }
}

#[test]
fn a_symbol_that_holds_the_sources_inode_is_not_stored() {
    let project = Project::new("");
    project.write("b.c", "int f(int x) {\n#pragma omp target map(x)\nx++;\nreturn x; }");
    let ran = project.fatcc("-fopenmp=libomp -c b.c").env("FATCC_EXPLAIN", "1").ok();
    ran.says("not cached: it has an OpenMP target region");
}
