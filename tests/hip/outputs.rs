//! Outputs appear whole or not at all.

use std::os::unix::fs::{FileTypeExt, PermissionsExt};

use super::bare;
use crate::support::{BARE, BARE_KERNEL, BARE_SOURCE, FATCC, holds};

fn line(rest: &str) -> String {
    format!("{BARE} --offload-arch=gfx906,gfx908 -cuid=1 -c {rest}")
}

#[test]
fn standard_streams_and_devices_serve_as_files() {
    let sandbox = bare();
    sandbox.fatcc(&line("a.hip")).silent();
    for output in ["-", "/dev/stdout"] {
        assert!(
            sandbox.fatcc(&line(&format!("a.hip -o {output}"))).silent().stdout_bytes
                == sandbox.read("a.o")
        );
    }
    sandbox.fatcc(&line("a.hip -o /dev/null")).silent();
    assert!(std::fs::metadata("/dev/null").unwrap().file_type().is_char_device());
    sandbox.fatcc(&line("-x hip - -o piped.o")).stdin(BARE_SOURCE).silent();
    assert!(sandbox.code_objects("piped.o").values().all(|code| holds(code, BARE_KERNEL)));
    assert_eq!(
        (sandbox.list(""), sandbox.list("../tmp").len()),
        (["a.hip", "a.o", "piped.o"].map(String::from).into(), 0)
    );
}

#[test]
fn an_output_is_a_new_file_with_the_usual_permissions() {
    let sandbox = bare();
    sandbox.write("a.o", "old");
    std::fs::hard_link(sandbox.path("a.o"), sandbox.path("twin")).unwrap();
    sandbox.tool("sh", "-c 'umask 027; exec \"$@\"' sh").arg(FATCC).line(&line("a.hip")).silent();
    assert_eq!(sandbox.path("a.o").metadata().unwrap().permissions().mode() & 0o777, 0o640);
    assert_eq!(sandbox.text("twin"), "old");
}

#[test]
fn a_failure_keeps_the_old_output() {
    let sandbox = bare();
    sandbox.write("a.hip", "#ifdef __gfx908__\n#error no\n#endif\n").write("a.o", "old");
    sandbox.fatcc(&line("a.hip")).fails();
    assert_eq!((sandbox.text("a.o"), sandbox.list("../tmp").len()), ("old".into(), 0));
}

#[test]
fn a_disk_without_room_leaves_nothing() {
    let sandbox = bare();
    sandbox
        .fatcc(&line("a.hip -o /dev/full"))
        .fails()
        .says("cannot write '/dev/full': No space left");
    // The first limit stops a tool's write, and the second only fatcc's own.
    for limit in [1000, 10_000] {
        sandbox
            .tool("prlimit", &format!("--fsize={limit}"))
            .arg(FATCC)
            .line(&line("a.hip -o b.o"))
            .fails()
            .says("error: ");
        assert_eq!((sandbox.list(""), sandbox.list("../tmp").len()), (vec!["a.hip".to_owned()], 0));
    }
}

#[test]
fn a_bad_place_is_named_with_the_next_step() {
    let sandbox = bare();
    sandbox
        .fatcc(&line("a.hip -o nowhere/a.o"))
        .fails()
        .says("cannot write 'nowhere/a.o': No such file");
    sandbox.fatcc(&line("a.hip -o a.hip")).fails().says("both a source and the output");
    sandbox.fatcc(&line("absent.hip")).fails().says("no such file or directory: 'absent.hip'");
    assert_eq!(sandbox.text("a.hip"), BARE_SOURCE);
}

#[test]
fn no_command_needs_a_usable_tmpdir() {
    let sandbox = bare();
    sandbox.write("p.c", "int main() { return 0; }").write("file", "");
    for (tmpdir, cache) in [("gone", "on"), ("file", "off")] {
        let fatcc = |line: &str| {
            sandbox.fatcc(line).on(19).env("TMPDIR", tmpdir).env("FATCC_CACHE", cache).silent()
        };
        fatcc("--version").prints("clang version 19");
        fatcc("-E p.c").prints("int main()");
        fatcc("-c p.c");
        fatcc("p.o -o p");
        sandbox.clang(19, "-c p.c -o theirs.o").silent();
        sandbox.assert_same("p.o", "theirs.o", "main");
        sandbox.tool(sandbox.path("p"), "").silent();
        fatcc(&line("a.hip"));
        assert_eq!(sandbox.list(""), ["a.hip", "a.o", "file", "p", "p.c", "p.o", "theirs.o"]);
    }
}

#[test]
fn of_two_sources_with_one_output_the_later_wins() {
    let sandbox = bare();
    sandbox
        .write("slow/x.cpp", "#include <vector>\nint earlier;")
        .write("quick/x.cpp", "int later;");
    sandbox.fatcc("-c slow/x.cpp quick/x.cpp").env("FATCC_JOBS", "2").silent();
    assert!(holds(&sandbox.read("x.o"), "later"));
}

#[test]
fn no_output_appears_without_its_depfile() {
    let sandbox = bare();
    sandbox.write("b.c", "int b;").write("c.cl", "kernel void c() {}").write("d.hpp", "");
    for source in ["a.hip", "b.c", "c.cl", "-x c++-header d.hpp"] {
        let line = line(&format!("{source} -o out -MD -MF"));
        sandbox.fatcc(&line).arg("missing/out.d").fails().says("cannot write 'missing/out.d'");
        assert!(!sandbox.path("out").exists(), "{source}");
        sandbox.fatcc(&line).arg("out.d").ok();
        sandbox.tool("rm", "out out.d").silent();
    }
}

#[test]
fn an_output_that_a_tool_did_not_leave_is_a_failure() {
    let sandbox = bare();
    sandbox.write("tools/lld", "#!/bin/sh\n").tool("chmod", "+x tools/lld").silent();
    let line = line(&format!("-B{} a.hip", sandbox.path("tools").display()));
    sandbox.fatcc(&line).on(19).fails().says("tools/lld' succeeded, but its output");
    assert!(!sandbox.path("a.o").exists());
}
