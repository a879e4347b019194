//! Results that serve another build directory or another checkout, with no server.

use crate::support::{BARE, BARE_SOURCE, Ran, Sandbox};

/// Two checkouts, `one` and `second`, each with the build directories `build` and `out`.
struct Checkouts {
    sandbox: Sandbox,
    has_base_dir: bool,
}

impl Checkouts {
    fn new(code: &str) -> Self {
        let sandbox = Sandbox::new();
        for checkout in ["one", "second"] {
            let source = format!("#include \"h.h\"\n#include <config.h>\n{BARE_SOURCE}{code}\n");
            sandbox.write(format!("{checkout}/src/a.hip"), source);
            sandbox.write(format!("{checkout}/inc/h.h"), "inline int one() { return 1; }\n");
            for build in ["build", "out"] {
                sandbox.write(format!("{checkout}/{build}/gen/config.h"), "#define SIZE 3\n");
            }
        }
        Self { sandbox, has_base_dir: false }
    }

    /// Compiles in `dir` as CMake would, and requires what a compile without the cache gives. In
    /// `flags`, `@` is the checkout.
    #[track_caller]
    fn compile(&self, dir: &str, flags: &str) -> Ran {
        let (build, sandbox) = (self.sandbox.path(dir), &self.sandbox);
        let checkout = build.parent().unwrap();
        let line = format!(
            "{BARE} --offload-arch=gfx906 -O2 -I@ -I@/inc {flags} -I{}/gen -MD -c @/src/a.hip",
            build.display()
        );
        let line = line.replace('@', &checkout.to_string_lossy());
        let run = |name, value| {
            let base_dir = if self.has_base_dir { checkout.as_os_str() } else { "".as_ref() };
            let command = sandbox.fatcc(&line).on(19).within(dir).env("FATCC_BASE_DIR", base_dir);
            let ran = command.env(name, value).ok();
            (ran, sandbox.text(build.join("a.d")), sandbox.read(build.join("a.o")))
        };
        let (ours, plain) = (run("FATCC_EXPLAIN", "1"), run("FATCC_CACHE", "off"));
        assert_eq!(ours.1, plain.1, "{}", ours.0);
        assert!(ours.2 == plain.2, "the object differs from a plain compile's\n{}", ours.0);
        ours.0
    }

    /// Compiles in `one/build` and then in `dir`. Says which of the two passes and lld hit there.
    #[track_caller]
    fn then(&self, dir: &str, flags: &str, hits: usize) -> Ran {
        self.compile("one/build", flags);
        let ran = self.compile(dir, flags);
        assert_eq!(ran.stderr.matches(" ms: hit").count(), hits, "{ran}");
        ran
    }
}

#[test]
fn the_same_command_in_a_second_build_directory_is_a_full_hit() {
    let sandbox = Sandbox::new();
    sandbox.write("a.hip", format!("{BARE_SOURCE}void on_host() {{}}"));
    sandbox.write("b1/empty", "").write("b2/empty", "");
    let line = format!("{BARE} --offload-arch=gfx906 -c {}", sandbox.path("a.hip").display());
    let compile = |dir, flag| {
        sandbox.fatcc(&format!("{line} {flag}")).within(dir).env("FATCC_EXPLAIN", "1").ok()
    };
    compile("b1", "-O2");
    assert_eq!(compile("b2", "-O2").stderr.matches(" ms: hit\n").count(), 3);
    assert!(sandbox.read("b1/a.o") == sandbox.read("b2/a.o"));
    compile("b1", "-g");
    compile("b2", "-g").says("it runs in another directory").omits(" ms: hit");
}

#[test]
fn a_build_directory_with_generated_headers_shares_unless_they_have_code() {
    Checkouts::new("").then("one/out", "", 2).says("hit, from another directory");
    let checkouts = Checkouts::new("");
    for build in ["build", "out"] {
        checkouts.sandbox.write(format!("one/{build}/gen/config.h"), "int n = sizeof __FILE__;\n");
    }
    checkouts.then("one/out", "", 0);
}

#[test]
fn each_directory_is_held_to_its_own_headers() {
    let differs = Checkouts::new("int size = SIZE;");
    differs.sandbox.write("one/out/gen/config.h", "#define SIZE 4\n");
    differs.then("one/out", "", 0);

    // It names the first build directory's header, wherever it is built.
    let named = Checkouts::new("#include <build/gen/extra.h>\nint extra = EXTRA;");
    named.sandbox.write("one/build/gen/extra.h", "#define EXTRA 1\n");
    named.sandbox.write("one/out/gen/extra.h", "#define EXTRA 1\n");
    named.compile("one/build", "");
    named.sandbox.write("one/build/gen/extra.h", "#define EXTRA 2\n");
    named.compile("one/out", "").omits("another directory");

    let shadowed = Checkouts::new("int size = SIZE;");
    shadowed.compile("one/build", &format!("-I{}", shadowed.sandbox.path("none/early").display()));
    shadowed.sandbox.write("some/early/config.h", "#define SIZE 5\n");
    let early = format!("-I{}", shadowed.sandbox.path("some/early").display());
    shadowed.compile("one/build", &early).omits("another directory");
}

#[test]
fn a_directory_that_clang_dropped_as_a_duplicate_counts_elsewhere() {
    let checkouts = Checkouts::new("int size = SIZE;");
    checkouts.sandbox.write("one/out/gen/config.h", "#define SIZE 4\n");
    checkouts.then("one/out", "-Igen -isystem @/build/gen", 0);
}

#[test]
fn copies_of_one_stub_link_together_whatever_their_directories_count_for() {
    let sandbox = Sandbox::new();
    for dir in ["a", "b"] {
        sandbox.write(format!("{dir}/k.hip"), "#include \"own.h\"\n");
        sandbox.write(format!("{dir}/own.h"), BARE_SOURCE.replace("scale", dir));
        let command = sandbox.fatcc(&format!("{BARE} --offload-arch=gfx906 -c k.hip")).on(19);
        command.within(dir).env("FATCC_BASE_DIR", sandbox.path("")).silent();
    }
    sandbox.tool("ld", "-r a/k.o b/k.o -o all.o").silent();
    for dir in ["a", "b"] {
        let map = format!("-ffile-prefix-map={}=.", sandbox.path(dir).display());
        let command = sandbox.fatcc(&format!("{BARE} --offload-arch=gfx906 -c k.hip {map}"));
        command.on(19).within(dir).silent();
    }
    sandbox.tool("ld", "-r a/k.o b/k.o -o all.o").silent();
}

#[test]
fn another_checkout_is_a_full_hit_under_a_prefix_map() {
    for flags in ["-ffile-prefix-map=@=/src", "-g -ffile-prefix-map=@=."] {
        Checkouts::new("const char* name = __FILE__;").then("second/build", flags, 3);
    }
    let relocatable = Checkouts::new("__device__ const char* name = __FILE__;");
    relocatable.then("second/build", "-g -fgpu-rdc -ffile-prefix-map=@=.", 2);
}

#[test]
fn another_checkout_is_a_full_hit_under_a_base_directory() {
    let mut checkouts = Checkouts::new("");
    checkouts.then("second/build", "", 0).says("FATCC_BASE_DIR would check that");
    checkouts.has_base_dir = true;
    checkouts.then("second/build", "-O1", 3);
    checkouts.then("second/build", "-g -fdebug-prefix-map=@=.", 3);
    checkouts.then("second/build", "-fgpu-rdc", 2);
    checkouts.sandbox.fatcc("--version").env("FATCC_BASE_DIR", "one").fails().says("absolute path");
}

#[test]
fn a_result_that_may_hold_a_directorys_name_serves_only_that_one() {
    for (flags, code, why) in [
        ("-g", "", "its output names the directory"),
        ("", "const char* name = __FILE__;", "its output names the directory"),
        ("", "int length = sizeof __FILE__;", "its code asks for __FILE__"),
        ("", "int length = __builtin_strlen(__builtin_FILE());", "its code asks for __FILE__"),
        (
            "-I@/lib/. -fmacro-prefix-map=x=y",
            "#include <where.h>",
            "its output names the directory",
        ),
        (
            "-I../../shared",
            "#include <name.h>\nint n = length([] {});",
            "'../../shared/name.h' asks",
        ),
        ("-Wall", "void f() { int unused; }", "a diagnostic names the directory"),
    ] {
        let checkouts = Checkouts { has_base_dir: true, ..Checkouts::new(code) };
        for header in ["one/lib/where.h", "second/lib/where.h"] {
            checkouts.sandbox.write(header, "const char* where = __FILE__;\n");
        }
        let length = "template <class T> int length(T) { return sizeof __PRETTY_FUNCTION__; }\n";
        checkouts.sandbox.write("shared/name.h", length);
        checkouts.compile("one/build", flags).says(&format!("not for other directories: {why}"));
        checkouts.compile("second/build", flags).says("its result serves only").omits("hit, from");
    }
}

#[test]
fn a_result_for_another_output_gets_its_own_unit_id() {
    let sandbox = Sandbox::new();
    let local = "static __global__ void k() {}\nvoid* kernel() { return (void*)k; }";
    sandbox.write("a.hip", BARE_SOURCE).write("b.hip", format!("{BARE_SOURCE}{local}"));
    for (flags, hits) in
        [("a.hip -fdata-sections", 2), ("a.hip -fgpu-rdc", 2), ("b.hip -fgpu-rdc", 0)]
    {
        let command = |output| {
            sandbox.fatcc(&format!("{BARE} --offload-arch=gfx906 -c {flags} -o {output}")).on(19)
        };
        command("first.o").silent();
        let ran = command("a.o").env("FATCC_EXPLAIN", "1").ok();
        assert_eq!(ran.stderr.matches("hit, with another unit id").count(), hits, "{ran}");
        let adapted = sandbox.read("a.o");
        command("a.o").env("FATCC_CACHE", "off").silent();
        assert!(adapted == sandbox.read("a.o") && adapted != sandbox.read("first.o"));
    }
    let nameless = sandbox.fatcc(&format!("{BARE} -w -c b.hip -fgpu-rdc -fuse-cuid=none"));
    nameless.env("FATCC_EXPLAIN", "1").ok().says("not cached: it has static symbols");
}
