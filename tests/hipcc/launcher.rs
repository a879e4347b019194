//! `fatcc COMPILER ARGS...`, against what that compiler does by itself.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;

use serde_json::{Value, json};

use super::cmake::{CURRENT_MAKE, DEBIAN_NINJA};
use super::kit::{GPU, Kit, bare_flags};
use crate::support::{BARE_KERNEL, BARE_SOURCE, CLANGS, Cmd, FATCC, Ran, Sandbox, holds};

/// Its symbol tells whether it was read as C or as C++.
const ANSWER: &str = "int answer(void) { return 42; }\nint main(void) { return answer() - 42; }\n";

fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("a.c", ANSWER).write("k.hip", [BARE_SOURCE, "int main() {}\n"].concat());
    sandbox
}

fn link(sandbox: &Sandbox, name: &str, target: impl AsRef<Path>) {
    std::fs::create_dir_all(sandbox.path(name).parent().unwrap()).unwrap();
    symlink(target, sandbox.path(name)).unwrap();
}

fn script(sandbox: &Sandbox, name: &str, text: &str) {
    sandbox.write(name, format!("#!/bin/sh\n{text}\n"));
    std::fs::set_permissions(sandbox.path(name), PermissionsExt::from_mode(0o755)).unwrap();
}

/// fatcc, told to explain itself, with a setting that the named compiler must outrank.
fn launched(sandbox: &Sandbox, line: &str) -> Cmd {
    sandbox.fatcc(line).env("FATCC_EXPLAIN", "1").env("FATCC_CLANG", "no-such-clang")
}

/// With the sandbox's `bin` first on `PATH`.
fn with_bin(sandbox: &Sandbox, command: Cmd) -> Cmd {
    command.env("PATH", format!("{}:/usr/bin", sandbox.path("bin").display()))
}

/// Runs `line` with and without fatcc, and requires the same file.
#[track_caller]
fn assert_same_as(sandbox: &Sandbox, compiler: &str, line: &str, symbol: &str) -> Ran {
    let program = if compiler.contains('/') { sandbox.path(compiler) } else { compiler.into() };
    sandbox.tool(program, &format!("{line} -o theirs")).ok();
    let ran = launched(sandbox, &format!("{compiler} {line} -o ours")).ok();
    sandbox.assert_same("ours", "theirs", symbol);
    ran
}

#[test]
fn each_clang_compiles_with_its_own_defaults() {
    let sandbox = project();
    for version in CLANGS {
        let (c, cxx) = (format!("clang-{version}"), format!("clang++-{version}"));
        assert_same_as(&sandbox, &c, "-c a.c", "\0answer").says("compile a.c");
        assert_same_as(&sandbox, &cxx, "-w -c a.c", "_Z6answerv").says("compile a.c");
        let line = format!("{} -cuid=1 -c k.hip", bare_flags());
        assert_same_as(&sandbox, &cxx, &line, BARE_KERNEL).says("k.hip for gfx90a");
    }
    let line = "--driver-mode=gcc -c a.c";
    assert_same_as(&sandbox, "clang++-19", line, "\0answer").says("runs unchanged");
}

#[test]
fn a_named_clang_gets_no_flag_for_rocm() {
    let sandbox = project();
    // Plain fatcc would find the device libraries, and ask for an older code object.
    let line = format!("-nogpuinc --offload-arch={GPU} -cuid=1 -c k.hip");
    let refusal = "cannot find ROCm device library";
    sandbox.clang(19, &line).fails().says(refusal);
    sandbox.fatcc(&format!("clang-19 {line}")).fails().says(refusal);
    let libraries = format!("/usr/lib/{}-linux-gnu/amdgcn/bitcode", std::env::consts::ARCH);
    let line = format!("--rocm-device-lib-path={libraries} {line}");
    assert_same_as(&sandbox, "clang-19", &line, BARE_KERNEL).says("k.hip for gfx90a");
}

#[test]
fn only_a_compile_is_taken_from_the_named_clang() {
    let sandbox = project();
    sandbox.write("new.cpp", "int main() { return *new int(); }\n").write("k.cl", "int one;");
    launched(&sandbox, "clang-19 -c new.cpp").ok().says("compile new.cpp");
    // Without a compiler's name, fatcc would add the C++ runtime.
    launched(&sandbox, "clang-19 new.o").fails().says("undefined reference to `operator new");
    let hip = format!("{} -cuid=1 k.hip", bare_flags());
    for (line, symbol, why) in [
        (&*format!("{hip} -lamdhip64"), BARE_KERNEL, "it links"),
        (&format!("{hip} -E"), "scale", "it generates no code"),
        ("-cl-std=CL2.0 -c k.cl", "one", "it has an input that is no HIP, C or C++ source"),
        ("-v -c a.c", "answer", "it is a query"),
    ] {
        assert_same_as(&sandbox, "clang-19", line, symbol).says(&format!("runs unchanged: {why}"));
    }
    sandbox.write("all.hpp", "int declared();\n");
    launched(&sandbox, &format!("clang++-19 --offload-arch={GPU} -c all.hpp -o all.pch")).ok();
    assert!(sandbox.read("all.pch").starts_with(b"CPCH"));
}

#[test]
fn relocatable_objects_link_to_the_named_clangs_program() {
    let sandbox = project();
    let flags = format!("{} -fgpu-rdc -cuid=1", bare_flags());
    let link = |name| sandbox.clang(19, &format!("{flags} --hip-link k.o -lamdhip64 -s -o {name}"));
    sandbox.clang(19, &format!("{flags} -c k.hip")).silent();
    link("theirs").ok();
    launched(&sandbox, &format!("clang-19 {flags} -c k.hip")).ok().says("k.hip for gfx90a");
    link("ours").ok();
    sandbox.assert_same("ours", "theirs", BARE_KERNEL);
}

#[test]
fn a_link_to_clang_has_the_mode_and_the_target_of_its_name() {
    let sandbox = project();
    for name in ["cc", "c++", "aarch64-linux-gnu-clang++", "arm-none-eabi-clang", "clang-cpp"] {
        link(&sandbox, &format!("bin/{name}"), "/usr/bin/clang-19");
    }
    assert_same_as(&sandbox, "bin/cc", "-c a.c", "\0answer").says("cc: compile a.c");
    assert_same_as(&sandbox, "bin/c++", "-w -c a.c", "_Z6answerv").says("c++: compile a.c");
    let cross = "bin/aarch64-linux-gnu-clang++";
    assert_same_as(&sandbox, cross, "-w -c a.c", "_Z6answerv").says("compile a.c");
    assert_eq!(sandbox.read("ours")[18], 183, "not for AArch64");
    assert_same_as(&sandbox, "bin/arm-none-eabi-clang", "-c a.c", "aeabi").says("runs unchanged");
    assert_same_as(&sandbox, "bin/clang-cpp", "a.c", "return 42").says("runs unchanged");
}

#[test]
fn the_named_clang_reads_its_config_files() {
    let sandbox = project();
    link(&sandbox, "llvm/lib", "/usr/lib/llvm-19/lib");
    link(&sandbox, "llvm/bin/clang++", "clang");
    std::fs::copy("/usr/bin/clang-19", sandbox.path("llvm/bin/clang")).unwrap();
    sandbox.write("llvm/bin/clang.cfg", "-Danswer=from_c\n");
    sandbox.write("llvm/bin/clang++.cfg", "-Danswer=from_cxx\n");
    assert_same_as(&sandbox, "llvm/bin/clang", "-c a.c", "from_c\0").says("compile a.c");
    assert_same_as(&sandbox, "llvm/bin/clang++", "-w -c a.c", "from_cxx").says("compile a.c");
}

#[test]
fn hipcc_builds_with_its_own_clang_and_its_own_defaults() {
    let sandbox = project();
    let source = "#include <hip/hip_runtime.h>\n\
                  static_assert(__cplusplus == 201103, \"\");\n\
                  __device__ float twice(float x) { return 2 * sinf(x); }\n\
                  __global__ void wave(float* x) { x[threadIdx.x] = twice(*x); }\n";
    sandbox.write("wave.cpp", source);
    let line = format!("--amdgpu-target={GPU} -g -cuid=1 -c wave.cpp");
    assert_same_as(&sandbox, "hipcc", &line, "_Z4wavePf").says("wave.cpp for gfx90a");
    let line = format!("{} --genco -cuid=1 k.hip", bare_flags());
    assert_same_as(&sandbox, "hipcc", &line, BARE_KERNEL).says("k.hip for gfx90a");
    assert_same_as(&sandbox, "hipcc", "-g -c a.c", "clang version 15").says("compile a.c");

    let hipcc = |line: &str| launched(&sandbox, &format!("/usr/bin/hipcc {line}"));
    sandbox.write("new.cpp", "static_assert(__cplusplus == 201703);\n");
    hipcc(&format!("{} -std=c++17 -c new.cpp", bare_flags())).ok();
    hipcc("-c a.c").env("HIP_PLATFORM", "nvidia").run().says("HIP_PLATFORM is not amd");
}

#[test]
fn probes_are_answered_by_the_named_compiler() {
    let sandbox = project();
    let probes =
        ["--version", "-v", "-dumpversion", "-E -dM -xc -", "-Wl,--version", "-qversion", ""];
    let cases = probes.iter().flat_map(|probe| [("clang++-19", *probe), ("gcc", probe)]);
    for (compiler, probe) in cases.chain([("hipcc", "--version"), ("clang-19", "--help")]) {
        let run = |command: Cmd| command.env("HCC_AMDGPU_TARGET", GPU).run();
        let theirs = run(sandbox.tool(compiler, probe));
        let ours = run(sandbox.fatcc(&format!("{compiler} {probe}")));
        assert_eq!((ours.status, &ours.stdout), (theirs.status, &theirs.stdout), "{ours}");
        // GCC's line for the linker names a temporary file.
        assert!(ours.stderr == theirs.stderr || probe.starts_with("-Wl"), "{ours}\n{theirs}");
    }
}

#[test]
fn any_other_compiler_takes_the_process_over() {
    let sandbox = project();
    assert_same_as(&sandbox, "gcc", "-c a.c", "GCC").says("gcc runs unchanged");
    assert_same_as(&sandbox, "cc", "-c a.c", "GCC");
    // A wrapper may add anything, whatever it is called.
    for name in ["bin/clang", "bin/hipcc", "bin/amdclang", "bin/my compiler"] {
        script(&sandbox, name, r#"echo $$; printf '<%s>' "$@"; cat; exit 7"#);
        let command = sandbox.fatcc("").arg(name).line("-c '$HOME *' '' @missing").stdin("in");
        let child = command.env("FATCC_JOBS", "not a number").spawn();
        let expected = format!("{}\n<-c><$HOME *><><@missing>in", child.id());
        let output = child.wait_with_output().unwrap();
        assert_eq!((output.status.code(), output.stdout), (Some(7), expected.into_bytes()));
    }
    script(&sandbox, "dies", "kill -TERM $$");
    assert_eq!(sandbox.fatcc("./dies -c a.c").run().status.signal(), Some(libc::SIGTERM));
    // Rust ignores this signal, and the compiler must not inherit that.
    script(&sandbox, "dies", "kill -PIPE $$");
    assert_eq!(sandbox.fatcc("./dies -c a.c").run().status.signal(), Some(libc::SIGPIPE));

    // GCC's -flto=jobserver needs make's descriptors.
    script(&sandbox, "borrows", r#"fds=${MAKEFLAGS##*=}; test -p /dev/fd/${fds%,*}"#);
    sandbox.write("Makefile", format!("all:\n\t+{FATCC} ./borrows\n"));
    sandbox.tool("make", "-j2").silent();

    launched(&sandbox, "clang-19 @/dev/stdin").stdin("-c a.c -o piped.o").ok();
    assert!(holds(&sandbox.read("piped.o"), "clang version 19"));
}

#[test]
fn an_input_in_first_place_is_still_an_input() {
    let sandbox = project();
    sandbox.write("main.c", "int answer(void);\nint main(void) { return answer() - 42; }\n");
    sandbox.write("answer.c", "int answer(void) { return 42; }\n");
    sandbox.tool("gcc", "-c -fPIC main.c answer.c").silent();
    // Each has the name of a program on PATH, and may be executed.
    sandbox.tool("cp", "answer.o gcc").silent();
    sandbox.tool("ar", "rc test answer.o").silent();
    sandbox.tool("gcc", "-shared answer.o -o make").silent();
    sandbox.write("true", "INPUT(answer.o)\n");
    sandbox.tool("chmod", "+x gcc test make true answer.o").silent();
    for first in ["answer.o", "gcc", "./gcc", "test -u answer", "make", "./make", "true"] {
        let ran = sandbox.fatcc(&format!("{first} main.o -o linked")).env("FATCC_EXPLAIN", "1");
        ran.ok().says("link linked");
        sandbox.tool(sandbox.path("linked"), "").env("LD_LIBRARY_PATH", ".").silent();
    }

    // Neither a directory nor a stray text hides a compiler.
    sandbox.write("clang-19/notes", "").write("clang-15", "a log\n");
    for version in [15, 19] {
        launched(&sandbox, &format!("clang-{version} -c a.c")).ok().omits("unused");
        assert!(holds(&sandbox.read("a.o"), &format!("clang version {version}")));
    }
}

#[test]
fn a_compiler_that_cannot_run_is_an_error() {
    let sandbox = project();
    sandbox
        .fatcc("clang-99 -c a.c")
        .fails()
        .says("'clang-99', and no compiler of that name on PATH");
    sandbox.fatcc("/opt/none/clang a.c").fails().says("'/opt/none/clang', and no compiler there");
    sandbox.write("locked", "#!/bin/sh\n");
    sandbox.fatcc("./locked -c a.c").fails().says("cannot run './locked': Permission denied");
    assert!(!sandbox.path("a.o").exists());
}

#[test]
fn only_the_name_fatcc_takes_a_compiler() {
    let kit = Kit::new();
    kit.write("a.c", ANSWER);
    for name in ["hipcc", "fatcc++", "amdclang"] {
        kit.named(name, "/usr/bin/gcc -w -c a.c").ok();
        assert!(holds(&kit.read("a.o"), "clang version"), "{name}");
        kit.named(name, "--help").silent().omits("COMPILER [");
    }
    kit.named("fatcc", "--help").silent().prints("fatcc COMPILER [ARGUMENT]...");
}

#[test]
fn fatccs_own_names_and_ccache_lead_to_no_loop() {
    let kit = Kit::set_up(project(), ".", "--clang-names");
    link(&kit, "bin/clang-19", "/usr/bin/ccache");
    link(&kit, "bin/gcc", "/usr/bin/ccache");
    let run = |line: &str| with_bin(&kit, kit.fatcc(line)).env("FATCC_EXPLAIN", "1").on(22).ok();
    for (words, version) in [
        ("clang", 22),
        ("ccache clang", 22),
        ("fatcc fatcc clang-15", 15),
        ("ccache clang-15", 15),
        ("ccache fatcc ccache clang-15", 15),
        ("clang-19", 19),
        ("bin/clang-19", 19),
    ] {
        run(&format!("{words} -c a.c")).says("compile a.c");
        assert!(holds(&kit.read("a.o"), &format!("clang version {version}")), "{words}");
    }
    run(&format!("hipcc {} -c kernel.cpp", bare_flags())).says("hipcc: compile kernel.cpp for");
    run("ccache --print-stats").prints("\ncache_miss\t0\n");

    // ccache keeps the compilers that fatcc has no cache for.
    run("gcc -c a.c");
    run("ccache gcc -O1 -c a.c");
    run("ccache --print-stats").prints("\ncache_miss\t2\n");

    script(&kit, "bin/clang-15", r#"exec fatcc clang-15 "$@""#);
    run("clang-15 -c a.c").says("compile a.c");
    script(&kit, "bin/own", r#"exec fatcc own "$@""#);
    with_bin(&kit, kit.fatcc("own -c a.c")).fails().says("a script that runs fatcc on itself");
    script(&kit, "bin/wrapper", r#"exec fatcc clang-19 "$@""#);
    let wrapped = with_bin(&kit, kit.fatcc("-c a.c")).env("FATCC_CLANG", "wrapper");
    wrapped.fails().says("'wrapper', which is not a clang");
}

#[test]
fn a_full_hit_starts_no_process() {
    let sandbox = project();
    for compiler in ["clang++-19", "ccache clang-19", "hipcc"] {
        let line = format!("{compiler} {} -c k.hip", bare_flags());
        sandbox.fatcc(&line).silent();
        std::fs::remove_file(sandbox.path("k.o")).unwrap();
        sandbox.tool("strace", "-f -o calls -e trace=execve").arg(FATCC).line(&line).silent();
        assert_eq!(sandbox.text("calls").matches("execve(").count(), 1, "{compiler}");
        assert!(holds(&sandbox.read("k.o"), BARE_KERNEL));
    }
}

#[test]
fn as_cmakes_launcher_for_hip_and_for_another_compiler() {
    let kit = Kit::new();
    let project = "project(demo CXX HIP)\nadd_executable(demo main.cpp kernel.hip)";
    CURRENT_MAKE
        .configure(&kit, project)
        .line("-DCMAKE_CXX_COMPILER=g++ -DCMAKE_HIP_COMPILER=clang++-19")
        .line(&format!("-DCMAKE_HIP_ARCHITECTURES={GPU}"))
        // Debian keeps the hip-lang package where CMake does not look.
        .arg(kit.option("-DCMAKE_HIP_COMPILER_ROCM_ROOT=", ""))
        .arg(format!("-DCMAKE_HIP_COMPILER_LAUNCHER={FATCC}"))
        .arg(format!("-DCMAKE_CXX_COMPILER_LAUNCHER={FATCC}"))
        .env("HIPFLAGS", "-nogpuinc -nogpulib --rocm-path=/usr -Qunused-arguments")
        .ok()
        .omits("without fatcc");
    kit.assert_rebuilds("build/demo", || CURRENT_MAKE.build(&kit));
    kit.assert_fatcc_did("kernel.hip for gfx90a");
    kit.assert_runs("build/demo");
    assert!(holds(&kit.read("build/CMakeFiles/demo.dir/kernel.hip.o"), "clang version 19"));
    assert!(holds(&kit.read("build/CMakeFiles/demo.dir/main.cpp.o"), "GCC"));
}

#[test]
fn in_the_variables_of_cmake_meson_autoconf_and_make() {
    let kit = Kit::set_up(project(), "kit", "");
    let with_cc = |command: Cmd| kit.traced(command).env("CC", format!("{FATCC} clang-19"));
    let assert_built = |program: &str| {
        kit.assert_fatcc_did("a.c");
        std::fs::remove_file(kit.path("trace.json")).unwrap();
        assert!(holds(&kit.read(program), "clang version 19"));
        kit.tool(kit.path(program), "").silent();
    };

    let cmake = DEBIAN_NINJA.plain(&kit, "project(demo C)\nadd_executable(demo a.c)");
    with_cc(cmake).ok().prints("C compiler identification is Clang 19").omits("failed");
    DEBIAN_NINJA.build(&kit).ok();
    assert_built("build/demo");

    kit.write("meson.build", "project('demo', 'c')\nexecutable('demo', 'a.c')\n");
    with_cc(kit.tool("meson", "setup meson")).ok().prints("clang-19 (clang 19");
    with_cc(kit.tool("ninja", "-C meson")).ok();
    assert_built("meson/demo");

    kit.write(
        "configure.ac",
        "AC_INIT([demo], [1])\nAC_PROG_CC\nAC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n",
    );
    kit.write("Makefile.in", "CC = @CC@\na: a.o\n");
    kit.tool("autoconf", "").ok();
    with_cc(kit.tool("sh", "configure")).ok().prints("supports GNU C... yes");
    kit.traced(kit.tool("make", "")).ok();
    assert_built("a");

    kit.write("Makefile", "demo: main.o kernel.o\n\t$(CXX) $^ -o $@\n-include kernel.d\n");
    kit.assert_rebuilds("demo", || {
        let make = kit.traced(kit.tool("make", "-j2")).env("CXX", format!("{FATCC} hipcc"));
        make.env("CXXFLAGS", format!("{} -MMD", bare_flags())).env("HCC_AMDGPU_TARGET", GPU)
    });
    kit.assert_fatcc_did("kernel.cpp for gfx90a");
    kit.assert_runs("demo");
}

#[test]
fn a_compilation_database_gets_the_named_compilers() {
    let sandbox = project();
    let entry = |compiler: &str, file: &str| {
        let arguments = [FATCC, compiler, "--offload-arch=gfx90a", "-c", file];
        json!({"directory": sandbox.path(""), "file": file, "arguments": arguments})
    };
    let entries =
        json!([entry("clang++-19", "k.hip"), entry("hipcc", "k.hip"), entry("gcc", "a.c")]);
    sandbox.write("compile_commands.json", entries.to_string());
    sandbox.fatctl("compile-commands").on(22).silent().prints("rewrote 3 of 3 entries");
    let written: Vec<Value> = serde_json::from_str(&sandbox.text("compile_commands.json")).unwrap();
    let compilers: Vec<_> = written.iter().map(|entry| &entry["arguments"][0]).collect();
    assert_eq!(compilers, ["/usr/bin/clang++-19", "/usr/bin/clang-15", "gcc"]);
    assert!(written[1]["arguments"].as_array().unwrap().contains(&json!("-std=c++11")));
}
