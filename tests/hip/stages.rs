//! Each place where a command may stop, and each kind of input.

use super::bare;
use crate::support::{BARE, BARE_KERNEL, BARE_SOURCE, CLANGS, Sandbox, holds};

const TWO: &str = "--offload-arch=gfx906,gfx1030";

#[test]
fn text_outputs_are_clangs() {
    for version in CLANGS {
        let sandbox = bare();
        for (flags, wanted) in [
            ("-E", "scale"),
            ("-E --cuda-host-only", "scale"),
            ("-S --cuda-host-only", "__device_stub__scale"),
            ("-S -emit-llvm", BARE_KERNEL),
            ("-S --cuda-device-only", BARE_KERNEL),
            ("-S -emit-llvm --cuda-device-only", BARE_KERNEL),
        ] {
            let gpus = if flags.contains("device-only") { "--offload-arch=gfx906" } else { TWO };
            let line = format!("{BARE} {gpus} -O1 -cuid=1 {flags} a.hip -o");
            sandbox.hip_clang(version, &format!("{line} theirs")).ok();
            sandbox.fatcc(&format!("{line} ours")).on(version).silent();
            println!("clang {version}: {flags}");
            sandbox.assert_same("ours", "theirs", wanted);
        }
    }
}

#[test]
fn outputs_without_o_get_clangs_names() {
    for flags in [
        "-c",
        "-S",
        "-c -emit-llvm",
        "-S --cuda-device-only",
        "-c --cuda-device-only",
        "-c -save-temps",
        "-c -MD",
        "-fsyntax-only",
    ] {
        let (ours, theirs) = (bare(), bare());
        let line = format!("{BARE} {TWO} {flags} a.hip");
        theirs.hip_clang(19, &line).ok();
        ours.fatcc(&line).on(19).silent();
        assert_eq!(ours.list(""), theirs.list(""), "{flags}");
    }
}

#[test]
fn saved_temporaries_lead_to_clangs_object() {
    let sandbox = bare();
    let line = format!("{BARE} {TWO} -O2 -cuid=1 -save-temps -c a.hip");
    sandbox.hip_clang(19, &line).ok();
    std::fs::rename(sandbox.path("a.o"), sandbox.path("theirs.o")).unwrap();
    sandbox.fatcc(&line).on(19).silent();
    sandbox.assert_same("a.o", "theirs.o", BARE_KERNEL);
}

#[test]
fn a_depfile_has_the_headers_of_every_pass() {
    let sandbox = bare();
    let source = "#ifdef __gfx1030__\n#include \"one gpu.h\"\n#endif\n#include <system.h>\n#include \"a$#.h\"\n";
    sandbox
        .write("a.hip", source)
        .write("one gpu.h", "")
        .write("a$#.h", "")
        .write("sys/system.h", "");
    let system = sandbox.path("sys");
    let own = "a$$\\#.h \\\n  one\\ gpu.h";
    let (user, all) = (
        format!("a.hip \\\n  {own}"),
        format!("a.hip \\\n  {}/system.h \\\n  {own}", system.display()),
    );
    for version in CLANGS {
        let run = |flags: &str| {
            sandbox
                .fatcc(&format!("{BARE} {TWO} {flags} a.hip -isystem"))
                .arg(&system)
                .on(version)
                .silent()
        };
        assert_eq!(run("-M").stdout, format!("a.o: {all}\n"));
        assert_eq!(run("-MM -MT 'x y' -MQ 'z$'").stdout, format!("x y z$$: {user}\n"));
        run("-c -MD -o b.o");
        assert_eq!(sandbox.text("b.d"), format!("b.o: {all}\n"));
        run("-c -Wp,-MMD,c.d -MP");
        assert_eq!(sandbox.text("c.d"), format!("a.o: {user}\na$$\\#.h:\none\\ gpu.h:\n"));
    }
    sandbox.write("b.hip", "#include \"later.h\"\n");
    sandbox.fatcc(&format!("{BARE} -MM -MG b.hip")).silent().prints("later.h");
}

fn mixed_program() -> Sandbox {
    let sandbox = Sandbox::new();
    let main = "extern \"C\" int from_c(), from_assembly, from_archive(); int from_cxx();\n\
                int main() { return from_c() + from_cxx() + from_assembly + from_archive() - 15; }";
    sandbox.write("a.hip", format!("{BARE_SOURCE}{main}"));
    sandbox.write("b.c", "int from_c(void) { int class = 1; return class; }");
    sandbox.write("c.cpp", "int from_cxx() { try { throw 2; } catch (int two) { return two; } }");
    sandbox.write("d.S", "#define FOUR 4\n.data\n.globl from_assembly\nfrom_assembly: .long FOUR\n.section .note.GNU-stack\n");
    sandbox.write("e.c", "int from_archive(void) { return 8; }");
    sandbox.fatcc("-fPIC -c e.c").silent();
    sandbox.tool("ar", "rc libe.a e.o").silent();
    sandbox
}

#[test]
fn several_languages_link_on_one_line_or_from_objects() {
    let sandbox = mixed_program();
    let line = format!("{BARE} {TWO} -fPIC a.hip b.c c.cpp d.S");
    for steps in [
        vec![format!("{line} libe.a -o program")],
        vec![format!("{line} -c"), "a.o b.o c.o d.o -L. -le -o program".into()],
        vec![
            format!("{line} libe.a -shared -o liball.so"),
            "-L. -lall -Wl,-rpath,$ORIGIN -o program".into(),
        ],
    ] {
        let _ = std::fs::remove_file(sandbox.path("program"));
        steps.iter().for_each(|step| drop(sandbox.fatcc(step).silent()));
        sandbox.tool(sandbox.path("program"), "").silent();
    }
    assert!(holds(&sandbox.read("liball.so"), &format!("{BARE_KERNEL}.kd")));
}

#[test]
fn one_failing_source_leaves_the_others_built_and_nothing_linked() {
    let sandbox = bare();
    sandbox.write("bad.c", "oops;;)").write("good.c", "int main(void) { return 0; }");
    sandbox.fatcc("-c bad.c good.c").fails().says("bad.c:1");
    sandbox.fatcc("bad.c good.c -o program").fails();
    assert_eq!(sandbox.list(""), ["a.hip", "bad.c", "good.c", "good.o"]);
}

#[test]
fn a_source_without_kernels_needs_no_fat_binary() {
    let sandbox = Sandbox::new();
    sandbox.write("a.hip", "int host_only() { return 1; }");
    let line = format!("{BARE} {TWO} -cuid=1 -c a.hip");
    sandbox.hip_clang(19, &format!("{line} -o theirs.o")).silent();
    sandbox.fatcc(&line).on(19).silent();
    sandbox.assert_same("a.o", "theirs.o", "host_only");
}

#[test]
fn verbose_shows_the_banner_and_each_command_and_a_dry_run_writes_nothing() {
    let sandbox = bare();
    sandbox
        .fatcc(&format!("{BARE} {TWO} -### -c a.hip"))
        .ok()
        .says("clang version")
        .says("\"-target-cpu\" \"gfx1030\"");
    assert_eq!(sandbox.list(""), ["a.hip"]);
    let verbose = sandbox.fatcc(&format!("{BARE} {TWO} -v -c a.hip")).ok();
    verbose
        .says("clang version")
        .says(" -target-cpu gfx906 ")
        .says("search starts here")
        .says("lld\" -flavor gnu");
    assert!(holds(&sandbox.read("a.o"), BARE_KERNEL));
}

#[test]
fn what_fatcc_does_not_plan_goes_to_clang_as_one_visible_job() {
    let sandbox = Sandbox::new();
    sandbox.write("a.m", "int answer(void) { return 42; }");
    let ran = sandbox.fatcc("-c a.m").env("FATCC_EXPLAIN", "1").ok();
    ran.says("passed through to clang: fatcc does not plan the language objective-c");
    assert!(holds(&sandbox.read("a.o"), "answer"));
    assert_eq!(sandbox.fatcc("-### -c a.m").ok().stderr.lines().count(), 1);
    let query = |command: crate::support::Cmd| command.silent().stdout;
    assert_eq!(
        query(sandbox.fatcc("-print-search-dirs").on(19)),
        query(sandbox.clang(19, "-print-search-dirs"))
    );
    sandbox.fatcc("--version").silent().prints("clang version").prints("\nfatcc 0.");
    sandbox.fatcc("").fails().says("no input files");
}

#[test]
fn a_forced_include_is_the_users_even_in_a_system_directory() {
    let sandbox = Sandbox::new();
    sandbox.write("src/a.c", "").write("inc/forced.h", "");
    sandbox.fatcc("-isystem . -include inc/forced.h -MM src/a.c").silent().prints("inc/forced.h");
}
