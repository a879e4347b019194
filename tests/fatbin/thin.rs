//! `fatctl thin`: the result is smaller, and still links and loads.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use super::samples::*;
use crate::support::{CLANGS, Sandbox};

/// Unwinding needs the tables that lie after the device code.
const MAIN: &str = r#"
extern "C" int puts(const char*);
int main() { try { throw "caught"; } catch (const char* text) { puts(text); } }
"#;

/// A sandbox with `a.o` and `b.o` for two GPUs, and `main.o` and `runtime.o` to link them with.
fn objects(clang: u32, flags: &str) -> Sandbox {
    let sandbox = sources();
    sandbox.write("main.cc", MAIN).write("runtime.c", include_str!("mock_runtime.c"));
    sandbox.clang(clang, &format!("{TWO_GPUS} {flags} -fPIC -c a.hip b.hip")).ok();
    sandbox.clang(clang, "-Wall -Wextra -Werror -fPIC -c main.cc runtime.c").ok();
    sandbox
}

/// Keeps gfx1030 alone in `file`, which must shrink.
#[track_caller]
fn shrink(sandbox: &Sandbox, file: &str) {
    let size = sandbox.read(file).len();
    sandbox.fatctl("thin --in-place --target gfx1030").arg(file).ok();
    assert!(sandbox.read(file).len() < size);
    assert!(targets(sandbox, file).iter().all(|targets| targets == "gfx1030"));
}

/// What `program` registers, less the entries for `dropped`.
#[track_caller]
fn registered(sandbox: &Sandbox, program: &str, dropped: &str) -> Vec<String> {
    let ran = sandbox.tool(sandbox.path(program), "").env("LD_LIBRARY_PATH", ".").silent();
    ran.prints("gfx1030").prints("caught");
    ran.stdout.lines().filter(|line| !line.contains(dropped)).map(str::to_owned).collect()
}

const NONE: &str = "\0";

#[test]
fn an_object_becomes_what_clang_writes_for_fewer_gpus() {
    let sandbox = sources();
    for (clang, flags) in [(15, ""), (19, "-g"), (22, "-O2"), (22, "--cuda-device-only")] {
        let one_gpu = TWO_GPUS.replace("--offload-arch=gfx906:xnack-", "");
        sandbox.clang(clang, &format!("{TWO_GPUS} {flags} -cuid=a -c a.hip -o ours")).ok();
        sandbox.clang(clang, &format!("{one_gpu} {flags} -cuid=a -c a.hip -o theirs")).ok();
        shrink(&sandbox, "ours");
        assert!(sandbox.read("ours") == sandbox.read("theirs"), "{clang} {flags}");
    }
}

#[test]
fn linked_files_still_load_and_survive_strip() {
    let sandbox = objects(19, "");
    let library = "-shared -o libboth.so";
    for flags in [
        "-pie",
        "-no-pie",
        "-fuse-ld=gold",
        "-fuse-ld=lld",
        "-fuse-ld=lld -Wl,-z,pack-relative-relocs",
        library,
        &format!("{library} -fuse-ld=lld -Wl,--build-id=none"),
    ] {
        sandbox.tool("clang++-19", &format!("main.o a.o b.o runtime.o -o program {flags}")).ok();
        let file = if flags.starts_with(library) { "libboth.so" } else { "program" };
        if file != "program" {
            sandbox.clang(19, "-L. -lboth -o program").ok();
        }
        let expected = registered(&sandbox, "program", "gfx906");
        shrink(&sandbox, file);
        assert_eq!(registered(&sandbox, "program", NONE), expected, "{flags}");

        let thinned = sandbox.read(file);
        for strip in ["strip", "llvm-strip-19"] {
            sandbox.write(file, &thinned).tool(strip, file).silent();
            assert_eq!(registered(&sandbox, "program", NONE), expected, "{flags} {strip}");
        }
    }
}

#[test]
fn a_partial_link_and_an_archive_still_link() {
    let sandbox = objects(15, "");
    let link =
        |inputs| sandbox.tool("clang++-19", &format!("{inputs} -fuse-ld=lld -o program")).silent();
    link("main.o a.o b.o runtime.o");
    let expected = registered(&sandbox, "program", "gfx906");

    sandbox.tool("ld", "-r main.o a.o b.o -o a_rather_long_name.o").ok();
    // Only the archive's own index knows the symbols of bitcode.
    sandbox.clang(19, "-flto -c runtime.c").ok();
    sandbox.tool("llvm-ar-19", "rc all.a a_rather_long_name.o runtime.o").ok();
    let index = || sandbox.tool("llvm-nm-19", "--print-armap --defined-only -j all.a").ok().stdout;
    let before = index();
    shrink(&sandbox, "all.a");
    assert_eq!(index(), before);
    link("all.a");
    assert_eq!(registered(&sandbox, "program", NONE), expected);
}

#[test]
fn rdc_objects_and_programs_still_link_and_load() {
    let drivers = CLANGS.map(|clang| (clang, "")).into_iter().chain([(22, "--offload-new-driver")]);
    for (clang, driver) in drivers {
        let sandbox = objects(clang, &format!("-fgpu-rdc {driver}"));
        let link = |gpus: &str| {
            let flags = format!("-fgpu-rdc --hip-link -no-hip-rt -nogpulib {driver} {gpus}");
            sandbox
                .clang(clang, &format!("{flags} main.o a.o b.o runtime.o -lstdc++ -o program"))
                .ok();
        };
        link("--offload-arch=gfx906:xnack- --offload-arch=gfx1030");
        let expected = registered(&sandbox, "program", "gfx906");
        shrink(&sandbox, "program");
        assert_eq!(registered(&sandbox, "program", NONE), expected, "{clang} {driver}");

        shrink(&sandbox, "a.o");
        shrink(&sandbox, "b.o");
        link("--offload-arch=gfx1030");
        assert_eq!(registered(&sandbox, "program", NONE), expected, "{clang} {driver}");
    }
}

#[test]
fn a_linked_file_that_cannot_shrink_is_left_alone() {
    let sandbox = objects(19, "");
    let refused = |flags: &str, trailer: &str, reason: &str| {
        sandbox.clang(19, &format!("-shared a.o b.o {flags} -o lib.so")).ok();
        let file = [sandbox.read("lib.so"), trailer.into()].concat();
        let names = sandbox.write("lib.so", &file).list("");
        let ran = sandbox.fatctl("thin lib.so --target gfx1030 --in-place").fails();
        ran.says("lib.so: cannot shrink it safely").says(reason).says("nothing was changed");
        assert!(sandbox.read("lib.so") == file && sandbox.list("") == names);
    };
    refused("", "a signature", "is appended");
    refused("-Wl,-z,max-page-size=0x100000", "", "less than one of its pages");
    refused("-Wl,--build-id=none", "", "no program header to spare");

    sandbox.write("own.hipfb", fat_binary(&["gfx906", "gfx1030"]));
    sandbox.write("own.s", ".section .hip_fatbin,\"a\"\n.p2align 12\n.incbin \"own.hipfb\"\n");
    refused("own.s", "", "a bundle that it does not register");
}

#[test]
fn keeps_what_each_named_gpu_would_run() {
    let sandbox = sources();
    sandbox.write("all", fat_binary(&["gfx9-generic", "gfx906:xnack-", "gfx1030"]));
    for (gpus, kept) in [
        ("gfx906:xnack-", "gfx906:xnack-"),
        ("gfx906:xnack+", "gfx9-generic"),
        ("gfx906", "gfx9-generic gfx906:xnack-"),
        ("gfx900,gfx1030", "gfx1030 gfx9-generic"),
    ] {
        sandbox.fatctl("thin all -o some --target").arg(gpus).ok();
        assert_eq!(targets(&sandbox, "some"), [kept]);
    }
    sandbox.fatctl("thin all -o none --target gfx1030,gfx90a").fails().says("no code for gfx90a");
    assert!(!sandbox.path("none").exists());

    sandbox.write("row", [fat_binary(&["gfx906"]), fat_binary(&["gfx1030"])].concat());
    sandbox.fatctl("thin row --in-place --target gfx1030").ok().says("1 bundle had no code");
    sandbox.clang(19, &format!("{TWO_GPUS} -E a.hip -o a.hipi")).ok();
    shrink(&sandbox, "a.hipi");
    sandbox.clang(22, &format!("{TWO_GPUS} --offload-compress -c a.hip")).ok();
    shrink(&sandbox, "a.o");
    assert_eq!(bundles(&sandbox, "a.o")[0]["compression"]["version"], 3);
}

#[test]
fn the_input_is_replaced_only_on_request() {
    let sandbox = Sandbox::new();
    let both = fat_binary(&["gfx906", "gfx1030"]);
    sandbox.write("real", &both);
    fs::set_permissions(sandbox.path("real"), fs::Permissions::from_mode(0o770)).unwrap();
    symlink("real", sandbox.path("link")).unwrap();
    assert_eq!(sandbox.fatctl("thin link --target gfx1030").run().status.code(), Some(2));
    sandbox.fatctl("thin link --target gfx1030 -o real").fails().says("say --in-place");
    sandbox
        .fatctl("thin link --target gfx1030,gfx906 -o copy")
        .ok()
        .says("no code for another GPU");
    assert!(sandbox.read("real") == both && sandbox.read("copy") == both);

    // A process that has the old file open must go on seeing it.
    let old = fs::File::open(sandbox.path("real")).unwrap();
    shrink(&sandbox, "link");
    assert_eq!(old.metadata().unwrap().len(), both.len() as u64);
    assert!(sandbox.path("link").is_symlink());
    assert_eq!(sandbox.path("real").metadata().unwrap().permissions().mode() & 0o777, 0o770);
}
