//! What clang derives from the whole command: side outputs' names, and the recorded command line.

use super::bare;
use crate::support::{BARE, BARE_KERNEL, BARE_SOURCE, CLANGS, Cmd, Sandbox, holds};

/// The files that `command` leaves in a new directory.
fn files_of(sandbox: &Sandbox, command: Cmd) -> Vec<String> {
    let _ = std::fs::remove_dir_all(sandbox.path("work"));
    sandbox.write("work/keep", "");
    command.within("work").ok();
    sandbox.list("work")
}

#[test]
fn side_outputs_have_clangs_names() {
    let sandbox = bare();
    let all = "-fstack-usage -fsave-optimization-record -g -gsplit-dwarf -ftest-coverage";
    let link = "-shared -fPIC -no-hip-rt -o l.so";
    for (version, flags) in [
        (15, format!("{all} {link}")),
        (19, format!("{all} -c")),
        (19, format!("-save-temps {link}")),
        (19, format!("-fgpu-rdc -fsave-optimization-record {link}")),
        (22, format!("-fgpu-rdc -g -gsplit-dwarf -fsave-optimization-record {link}")),
        (22, format!("{all} {link} --offload-new-driver")),
    ] {
        let line = format!("{BARE} --offload-arch=gfx906,gfx90a {flags} ../a.hip");
        let theirs = files_of(&sandbox, sandbox.hip_clang(version, &line));
        assert_eq!(files_of(&sandbox, sandbox.fatcc(&line).on(version)), theirs, "{flags}");
        assert!(theirs.len() > 3, "{theirs:?}");
    }
}

#[test]
fn each_pass_has_a_time_trace() {
    let sandbox = bare();
    for version in CLANGS {
        for (flags, stem) in [("-c -o k.o", "k"), ("-shared -fPIC -no-hip-rt -o l", "l-a")] {
            let line = format!("{BARE} --offload-arch=gfx906 -ftime-trace {flags} ../a.hip");
            let mut traces = files_of(&sandbox, sandbox.fatcc(&line).on(version));
            traces.retain(|name| name.ends_with(".json"));
            let device = format!("{stem}-hip-amdgcn-amd-amdhsa-gfx906.json");
            assert_eq!(traces, [device, format!("{stem}.json")], "{version}");
            assert!(sandbox.text(format!("work/{}", traces[0])).contains("traceEvents"));
        }
    }
}

#[test]
fn a_recorded_command_line_is_clangs_and_keeps_the_cache() {
    let sandbox = bare();
    sandbox.write("b.hip", BARE_SOURCE);
    let flags = "-O2 -g -grecord-gcc-switches -frecord-gcc-switches '-DA=b c' -cuid=1";
    let line = format!("{BARE} --offload-arch=gfx906 {flags} -c b.hip a.hip");
    for version in CLANGS {
        sandbox.clang(version, &line).silent();
        std::fs::rename(sandbox.path("a.o"), sandbox.path("theirs.o")).unwrap();
        let ours = || sandbox.fatcc(&line).on(version).env("FATCC_EXPLAIN", "1").ok();
        ours().says("embed a.hip");
        ours().says(": hit").omits("missed").omits("not cached");
        sandbox.assert_same("a.o", "theirs.o", BARE_KERNEL);
        assert!(holds(&sandbox.read("a.o"), "-c b.hip a.hip"));
    }
    sandbox.write("c.c", "int plain;").clang(19, "-frecord-gcc-switches -c c.c").silent();
    std::fs::rename(sandbox.path("c.o"), sandbox.path("theirs.o")).unwrap();
    sandbox.fatcc("-frecord-gcc-switches -c c.c").on(19).silent();
    sandbox.assert_same("c.o", "theirs.o", "plain");
}

#[test]
fn entries_for_a_compilation_database_are_clangs_and_keep_the_cache() {
    let sandbox = bare();
    let line = format!("{BARE} --offload-arch=gfx906 -MJ a.json -c a.hip");
    // The GPU's entry names a temporary file.
    let entries = || {
        let text = sandbox.text("a.json");
        std::fs::remove_file(sandbox.path("a.json")).unwrap();
        (text.lines().count(), text.lines().next().unwrap().to_owned())
    };
    for version in CLANGS {
        sandbox.clang(version, &line).silent();
        let theirs = entries();
        sandbox.fatcc(&line).on(version).silent();
        assert_eq!(entries(), theirs);
        sandbox.fatcc(&line).on(version).env("FATCC_EXPLAIN", "1").ok().says(": hit");
        assert_eq!(entries(), theirs);
    }
}
