//! The option table against the real clangs, and options as users type them.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use super::bare;
use crate::support::{BARE, BARE_KERNEL, BARE_SOURCE, CLANGS, Sandbox, holds};

/// How many of the words after it each of `options` takes, judged by which are left over.
fn words_taken(
    options: &[&str],
    watched: usize,
    left_over: impl Fn(Vec<String>) -> String,
) -> Vec<usize> {
    const MOST: usize = 3;
    // Clang is slow to complain of a stranger, so only the first `watched` places hold one.
    let stranger =
        |index, place| if place < watched { format!("--zz{index}x{place}z") } else { "-w".into() };
    let words = options.iter().enumerate().flat_map(|(index, option)| {
        [option.to_string()].into_iter().chain((0..MOST).map(move |place| stranger(index, place)))
    });
    let said = left_over(words.collect());
    let left: BTreeSet<_> = said.split(['\'', ' ']).collect();
    let is_taken = |index, place| !left.contains(&*stranger(index, place));
    (0..options.len())
        .map(|index| (0..watched).filter(|&place| is_taken(index, place)).count())
        .collect()
}

#[test]
fn each_option_of_clangs_that_takes_a_separate_value_is_in_the_table() {
    let sandbox = bare();
    for version in CLANGS {
        let listed = sandbox.clang(version, "--autocomplete=-").ok().stdout;
        let options: BTreeSet<_> =
            listed.lines().filter_map(|line| line.split_whitespace().next()).collect();
        // These take all the words that follow, or change how they are read.
        let is_special = |option: &&str| {
            ["--", "--driver-mode=", "--config", "--config=", "--autocomplete=", "--rsp-quoting="]
                .contains(option)
        };
        let options: Vec<_> = options.into_iter().filter(|option| !is_special(option)).collect();
        let by_clang = |words: Vec<String>| -> String {
            let said = words
                .iter()
                .fold(sandbox.clang(version, "-###"), |command, word| command.arg(word))
                .run()
                .stderr;
            said.lines()
                .filter(|line| {
                    line.contains("unknown argument") || line.contains("unsupported option '--zz")
                })
                .collect()
        };
        let takers = options.iter().zip(words_taken(&options, 1, by_clang));
        let names: Vec<_> =
            takers.filter(|(_, taken)| *taken > 0).map(|(option, _)| *option).collect();
        let separate: Vec<_> = names.iter().zip(words_taken(&names, 3, by_clang)).collect();
        assert!(separate.len() > 80, "clang {version} shows only {} such options", separate.len());

        let ours = words_taken(&names, 3, |words| {
            let said = words
                .iter()
                .fold(sandbox.fatctl("options -- -x c a.hip"), |command, word| command.arg(word))
                .ok()
                .stdout;
            said.lines().filter(|line| line.starts_with("  --zz")).collect()
        });
        let wrong: Vec<_> =
            separate.iter().zip(ours).filter(|((_, theirs), ours)| theirs != ours).collect();
        assert!(wrong.is_empty(), "options.td.toml differs from clang {version} on {wrong:?}");
    }
}

#[test]
fn kernel_argument_names_follow_the_last_spelling() {
    let sandbox = bare();
    for (flags, is_named) in [
        ("", false),
        ("-fkernel-arg-info", true),
        ("-fhip-kernel-arg-name", true),
        ("-fhip-kernel-arg-name -fno-kernel-arg-info", false),
        ("-fkernel-arg-info -fno-hip-kernel-arg-name", false),
        ("-cl-kernel-arg-info -w", false),
    ] {
        sandbox.fatcc(&format!("{BARE} --offload-arch=gfx906 {flags} -c a.hip")).on(19).silent();
        let json = sandbox.fatctl("inspect --json a.o").ok().stdout;
        assert_eq!(
            (json.contains("\"by\""), json.contains(BARE_KERNEL)),
            (is_named, true),
            "{flags}"
        );
    }
}

#[test]
fn an_option_in_the_wrong_language_warns_with_the_one_that_works() {
    let sandbox = bare();
    let run = |flags: &str| {
        sandbox.fatcc(&format!("{BARE} --offload-arch=gfx906 -cl-kernel-arg-info {flags} -c a.hip"))
    };
    run("-Werror").fails().says("error: argument unused during compilation: '-cl-kernel-arg-info'");
    assert_eq!(sandbox.list(""), ["a.hip"]);
    run("").ok().says("'-fkernel-arg-info'").says("[-Wunused-command-line-argument]");
    run("-Werror -Qunused-arguments").silent();
}

#[test]
fn options_for_one_pass_reach_only_that_pass() {
    let sandbox = bare();
    sandbox.write("a.hip", "#pragma message HOST DEVICE ONE\n");
    let flags = r#"-Xarch_host '-DHOST="h"' -Xarch_device '-DHOST=""' -Xarch_host '-DDEVICE=""' -Xarch_device '-DDEVICE="d"'
                   '-DONE=""' -Xarch_gfx908 -UONE -Xarch_gfx908 '-DONE="8"'"#;
    let ran = sandbox
        .fatcc(&format!(
            "{BARE} --offload-arch=gfx906,gfx908 {flags} -fno-caret-diagnostics -fsyntax-only a.hip"
        ))
        .on(19)
        .ok();
    for (message, pass) in [("d", "gfx906"), ("d8", "gfx908"), ("h", "host")] {
        ran.says(&format!(
            "warning: {message} [-W#pragma-messages]\nfatcc: note: only when compiling for {pass}\n"
        ));
    }
}

#[test]
fn a_misspelt_gpu_gets_a_suggestion_and_clang_judges_unknown_options() {
    let sandbox = bare();
    sandbox
        .fatcc(&format!("{BARE} --offload-arch=gfx1003 -c a.hip"))
        .fails()
        .says("did you mean 'gfx10");
    sandbox
        .fatcc(&format!("{BARE} --offload-arch=gfx1200 -c a.hip"))
        .on(15)
        .fails()
        .says("needs a newer clang");
    sandbox
        .fatcc(&format!("{BARE} -fno-such-thing -c a.hip"))
        .fails()
        .says("fatcc: error: unknown argument");
}

#[test]
fn response_and_config_files_give_the_same_object_as_the_line() {
    let sandbox = bare();
    let line = format!("{BARE} -O2 --offload-arch=gfx908 -DNAME='a b' -cuid=1 -c");
    sandbox.fatcc(&format!("{line} a.hip -o line.o")).silent();
    for (index, text) in
        [format!("{line}\n"), format!("\u{feff}\r\n{}", line.replace(" -", "\r\n\r\n-"))]
            .iter()
            .enumerate()
    {
        sandbox.write("options", text);
        for way in ["@options", "--config ./options", "--config=./options"] {
            sandbox.fatcc(&format!("{way} a.hip -o {index}.o")).silent();
            sandbox.assert_same(&format!("{index}.o"), "line.o", BARE_KERNEL);
        }
    }
}

#[test]
fn any_bytes_serve_in_a_path_and_its_depfile_works_in_make() {
    let sandbox = Sandbox::new();
    let names: [&[u8]; 4] = [b"a b,'c'", b"\"$#", "é日本".as_bytes(), b"\xff\xfe"];
    for name in names.map(OsStr::from_bytes) {
        let path = |file: &str| std::path::Path::new(name).join(file);
        sandbox.write(path("a.hip"), "#include <h.h>\n").write(path("h.h"), BARE_SOURCE);
        for expected in ["missed", "hit"] {
            let command = sandbox
                .fatcc(&format!("{BARE} --offload-arch=gfx906 -MD -MF deps -MT a.o -o a.o -c -I"))
                .arg(name);
            command
                .arg(path("a.hip"))
                .env("FATCC_EXPLAIN", "1")
                .env("TMPDIR", sandbox.path(name))
                .ok()
                .says(expected)
                .omits("not cached");
        }
        assert!(holds(&sandbox.read("a.o"), BARE_KERNEL));
        sandbox.write("Makefile", "a.o:\n\ttrue\ninclude deps\n").tool("make", "-q").silent();
        sandbox.tool("touch", "-d tomorrow").arg(path("h.h")).silent();
        sandbox.tool("make", "-q").fails();
    }
}

#[test]
fn help_and_fatctl_options_come_from_the_table() {
    let sandbox = bare();
    sandbox
        .fatcc("--help")
        .silent()
        .prints("Usage: fatcc")
        .prints("-fkernel-arg-info, -fno-kernel-arg-info");
    sandbox
        .fatctl("options --group gpu")
        .silent()
        .prints("-fgpu-rdc")
        .prints("-cl-std=")
        .omits("-MD");
    sandbox
        .fatctl("options --language cl")
        .silent()
        .prints("-cl-std=")
        .prints("-MD")
        .omits("-fgpu-rdc");
    let ran = sandbox.fatctl("options -- -fkernel-arg-info -cl-std=CL2.0 -c a.hip b.cl").silent();
    let (hip, opencl) = ran.stdout.split_once("b.cl (cl)").unwrap();
    assert!(
        hip.contains("as -fhip-kernel-arg-name") && hip.contains("not taken: it needs `opencl`"),
        "{hip}"
    );
    assert!(opencl.contains("as -cl-kernel-arg-info") && !opencl.contains("not taken"), "{opencl}");
}
