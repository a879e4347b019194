//! Device code that only the linker would find.

use super::project::{Project, RDC};

#[test]
fn a_link_needs_no_input_by_path() {
    for version in [15, 19] {
        let project = Project::new(version);
        project.compile(RDC, "main twice");
        project.tool("ar", "rcs liball.a main.o twice.o runtime.o").silent();
        project.write("ld.rsp", "liball.a");
        for inputs in [
            "-L. -lall",
            "--library-directory . -l:liball.a",
            "-Wl,main.o,twice.o,runtime.o",
            "-Xlinker liball.a",
            "--for-linker=liball.a",
            "-Wl,@ld.rsp",
        ] {
            project.ours(&format!("-no-hip-rt {inputs}")).silent();
            project.finds("a.out", "first");
        }
    }
}

/// On clang 15 a shared library links without its fat binary, so nothing else would tell.
#[track_caller]
fn assert_library_has_code(project: &Project, inputs: &str) {
    let line = format!("-shared -no-hip-rt -Wl,--whole-archive {inputs} -Wl,--no-whole-archive");
    project.ours(&format!("{line} -o out.so")).silent();
    project.assert_same_code("out.so", "expected.so", "spare.kd");
}

fn project_with_library() -> Project {
    let project = Project::new(15);
    project.compile(&format!("{RDC} -fPIC"), "spare");
    project.write("lib/keep", "").tool("ar", "rcs lib/libspare.a spare.o").silent();
    project.ours("-shared -no-hip-rt spare.o -o expected.so").silent();
    project
}

#[test]
fn linker_scripts_are_followed() {
    let project = project_with_library();
    project.write("lib/libbeside.so", "/* GNU ld script */ GROUP ( libspare.a )");
    project.write("search.ld", "SEARCH_DIR(\"lib\") INPUT(AS_NEEDED(-lspare))");
    project.write("outer.ld", "INCLUDE search.ld");
    project.write("layout.ld", "INPUT(spare.o) SECTIONS { .x : { *(.x) } } INSERT AFTER .text;");
    for inputs in ["-Llib -lbeside", "search.ld", "-Wl,outer.ld", "-Wl,-T,layout.ld"] {
        assert_library_has_code(&project, inputs);
    }
    assert_library_has_code(&project, "-T layout.ld -lm");
}

#[test]
fn the_default_directories_are_searched() {
    let project = project_with_library();
    // The first is one of clang's directories, and the second one of the linker's own.
    for (dir, name) in [("usr/lib", "near"), ("usr/local/lib", "far")] {
        project.write(format!("root/{dir}/lib{name}.a"), project.read("lib/libspare.a"));
        assert_library_has_code(&project, &format!("--sysroot=root -nostdlib -l{name}"));
    }
}
