//! Device code in archives, however they are made and named.

use super::project::{Project, RDC, RUNTIME};
use crate::support::{BARE, holds};

#[test]
fn an_archive_is_found_however_it_is_named() {
    let project = Project::new(15);
    project.compile(RDC, "main twice");
    project.write("lib dir/note.txt", "not an object").write("plain.c", "int plain;");
    project.tool("gcc", "-c plain.c").silent();
    project.tool("ar", "rcs 'lib dir/libmixed.a' plain.o twice.o 'lib dir/note.txt'").silent();
    project.tool("ar", "rcsT 'lib dir/libthin.a' twice.o plain.o").silent();
    project.write("line.rsp", "\"lib dir/libmixed.a\"").write("ld.rsp", "-L \"lib dir\" -lthin");
    for words in [
        "'lib dir/libmixed.a'",
        "'lib dir/libthin.a'",
        "-lmixed -L 'lib dir'",
        "'-Llib dir' -l:libthin.a",
        "@line.rsp",
        "-Wl,@ld.rsp",
        "'-Wl,--start-group,lib dir/libmixed.a,--end-group'",
        "-Xlinker '--library-path=lib dir' -Xlinker -l -Xlinker mixed",
        "'lib dir/libmixed.a' '-Llib dir' -lmixed -lthin twice.o",
    ] {
        project.links(&format!("{RDC} main.o {words}"), "first");
    }
    project.ours(&format!("main.o -lmixed {RUNTIME}")).env("LIBRARY_PATH", "lib dir").silent();
    project.finds("a.out", "first");
}

#[test]
fn a_kernel_that_only_the_host_refers_to_is_kept() {
    let project = Project::new(15);
    project.compile(RDC, "caller launched spare");
    project.tool("ar", "rcs libparts.a spare.o launched.o").silent();
    project.links(&format!("{RDC} caller.o libparts.a"), "first second");
    let whole = "-Wl,--whole-archive -L. -lparts -Wl,--no-whole-archive";
    project.links(&format!("caller.o {whole}"), "first second spare");
    project.links("caller.o libparts.a -u spare", "first second spare");
}

#[test]
fn members_of_one_name_are_all_linked() {
    let project = Project::new(19);
    project.compile(RDC, "main");
    for (dir, source) in [("x", "twice"), ("y", "launched")] {
        project.write(format!("{dir}/keep"), "");
        project.ours(&format!("{BARE} {RDC} -c {source}.hip -o {dir}/part.o")).silent();
    }
    project.tool("ar", "qcs libparts.a x/part.o y/part.o").silent();
    project.links("main.o libparts.a -u second", "first second");
}

#[test]
fn only_a_member_that_is_used_must_have_the_gpu() {
    let project = Project::new(19);
    project.compile(RDC, "main caller spare");
    project.compile("-fgpu-rdc --offload-arch=gfx908", "twice launched");
    project.tool("ar", "rcs libother.a twice.o launched.o").silent();
    project.write("start.c", "int main() {}");
    project.links(&format!("{RDC} start.c spare.o libother.a"), "spare");
    for (object, member) in [("main.o", "twice.o"), ("caller.o", "launched.o")] {
        let failed = project.ours(&format!("{RDC} {object} libother.a {RUNTIME}")).fails();
        failed.says(&format!("'libother.a({member})' has device code for gfx908"));
    }
}

#[test]
fn a_program_that_takes_no_device_code_gets_none() {
    for version in [15, 19] {
        let project = Project::new(version);
        project.compile(RDC, "spare");
        project.write("start.c", "int plain(void); int main() { return plain(); }");
        project.write("plain.c", "int plain(void) { return 0; }");
        project.tool("gcc", "-c start.c plain.c").silent();
        project.tool("ar", "rcs libmixed.a spare.o plain.o").silent();
        project.ours("start.c libmixed.a").silent();
        project.finds("a.out", "");
        project.ours("start.o libmixed.a").silent();
        project.tool("readelf", "-dS a.out").ok().omits("hip").omits("stdc++");
    }
}

#[test]
fn a_shared_library_hides_the_archive_from_the_host_alone() {
    let project = Project::new(19);
    project.compile(&format!("{RDC} -fPIC"), "main caller twice launched");
    project.tool("ar", "rcs libparts.a twice.o launched.o").silent();
    project.ours("-shared -no-hip-rt launched.o -o libparts.so").silent();
    project.links(&format!("{RDC} main.o -L. -lparts"), "first second");
    project.links("caller.o -L. -Wl,-Bstatic -lparts -Wl,-Bdynamic", "first second");
    assert!(!holds(&project.read("a.out"), "libparts.so"));
}

#[test]
fn damaged_inputs_are_named() {
    let project = Project::new(19);
    project.compile(RDC, "main twice launched");
    project.tool("ar", "rcsT libthin.a twice.o launched.o").silent();
    std::fs::remove_file(project.path("launched.o")).unwrap();
    project.ours("main.o libthin.a").fails().says("launched.o").says("make the archive again");

    let mut object = project.read("twice.o");
    let start = memchr::memmem::find(&object, b"BC\xc0\xde").unwrap();
    object[start] = b'X';
    project.write("bad.o", object);
    project.ours("main.o bad.o").fails().says("the code for gfx906 in 'bad.o' is not bitcode");
}
