//! Machines with several installs of ROCm: which one is chosen, and that no other has a part in it.

use std::os::unix::fs::symlink;
use std::path::PathBuf;

use crate::support::{BARE, BARE_SOURCE, Cmd, FATCC, Sandbox, holds};

const SITE: &str = "venv/lib/python3.13t/site-packages";

/// What a host object with a kernel calls.
const RUNTIME: &str = "
void hipLaunchKernel(void) {} void __hipRegisterFunction(void) {} void __hipPopCallConfiguration(void) {}
void __hipRegisterFatBinary(void) {} void __hipUnregisterFatBinary(void) {}
int hipDeviceSynchronize(void) { return 0; }
";

fn debians_libraries() -> PathBuf {
    format!("/usr/lib/{}-linux-gnu/amdgcn/bitcode", std::env::consts::ARCH).into()
}

fn link(sandbox: &Sandbox, name: &str, target: impl AsRef<std::path::Path>) {
    let name = sandbox.path(name);
    std::fs::create_dir_all(name.parent().unwrap()).unwrap();
    symlink(target, name).unwrap();
}

/// Headers that say only which HIP they are.
fn write_version(sandbox: &Sandbox, root: &str, version: &str) {
    let parts = ["MAJOR", "MINOR", "PATCH"].iter().zip(version.split('.'));
    let text: String = parts.map(|(part, n)| format!("#define HIP_VERSION_{part} {n}\n")).collect();
    sandbox.write(format!("{root}/include/hip/hip_version.h"), text);
}

/// A ROCm as AMD lays it out, with clang 19 and device libraries of its own, and no runtime.
fn install(sandbox: &Sandbox, root: &str, version: &str) {
    write_version(sandbox, root, version);
    link(sandbox, &format!("{root}/lib/llvm/bin/clang"), "/usr/bin/clang-19");
    link(sandbox, &format!("{root}/lib/llvm/bin/amdclang++"), "clang");
    link(sandbox, &format!("{root}/bin/amdclang++"), "../lib/llvm/bin/amdclang++");
    let copy = sandbox.tool("cp", "-rL").arg(debians_libraries());
    sandbox.write(format!("{root}/lib/llvm/amdgcn/note"), "");
    copy.arg(format!("{root}/lib/llvm/amdgcn")).silent();
}

/// The runtime, under its versioned name alone.
fn add_runtime(sandbox: &Sandbox, root: &str) {
    let line = format!("-shared -xc - -Wl,-soname,libamdhip64.so.7 -o {root}/lib/libamdhip64.so.7");
    sandbox.tool("gcc", &line).stdin(RUNTIME).silent();
}

/// A wheel has no links: its `clang` starts the numbered one, and pip's `amdclang++` is a script.
fn install_wheel(sandbox: &Sandbox, name: &str, version: &str) {
    let root = format!("{SITE}/{name}");
    install(sandbox, &root, version);
    sandbox.write(format!("{root}/__init__.py"), "");
    let clang = |name| sandbox.path(format!("{root}/lib/llvm/bin/{name}"));
    std::fs::rename(clang("clang"), clang("clang-19")).unwrap();
    sandbox.tool("cp", "/bin/false").arg(clang("clang")).silent();
    sandbox.write("venv/bin/amdclang++", "#!/bin/sh\nexit 1\n");
    sandbox.tool("chmod", "+x venv/bin/amdclang++").silent();
}

fn on_path(sandbox: &Sandbox, dirs: &[&str]) -> std::ffi::OsString {
    let dirs = dirs.iter().map(|dir| sandbox.path(dir));
    std::env::join_paths(dirs.chain(["/usr/bin".into()])).unwrap()
}

/// Requires that `--version` names the ROCm in `root`, and its clang.
#[track_caller]
fn assert_chooses(sandbox: &Sandbox, command: Cmd, root: &str) {
    let rocm = format!("\nROCm: {} (", sandbox.path(root).display());
    command.line("--version").silent().prints(&rocm).prints("clang version 19");
}

#[test]
fn a_wheel_is_found_by_its_environment_or_its_launcher() {
    let sandbox = Sandbox::new();
    install_wheel(&sandbox, "_rocm_sdk_core", "7.14.1");
    let (core, devel) = (format!("{SITE}/_rocm_sdk_core"), format!("{SITE}/_rocm_sdk_devel"));
    let active = || sandbox.fatcc("").env("VIRTUAL_ENV", sandbox.path("venv"));
    let launcher = || sandbox.fatcc("").env("PATH", on_path(&sandbox, &["venv/bin"]));
    assert_chooses(&sandbox, active(), &core);
    assert_chooses(&sandbox, launcher(), &core);
    assert_chooses(&sandbox, launcher().env("FATCC_CLANG", "amdclang++"), &core);
    // The released env.sh sets this before any environment is active.
    assert_chooses(&sandbox, active().env("ROCM_HOME", "/usr"), &core);

    let doctor = sandbox.fatctl("doctor").env("VIRTUAL_ENV", sandbox.path("venv")).fails();
    doctor.prints("(pip's layout; the active virtual environment has it)").prints("pip install");
    doctor.omits("not fatcc");
    doctor.prints("not chosen       /usr (HIP 5.2.21153; it is a usual place)");

    install_wheel(&sandbox, "_rocm_sdk_devel", "7.14.1");
    assert_chooses(&sandbox, active(), &devel);
    let other = sandbox.fatcc("--version").env("VIRTUAL_ENV", sandbox.path("")).silent();
    other.prints("\nROCm: /usr (");
}

#[test]
fn a_named_compiler_keeps_to_its_own_install() {
    let sandbox = Sandbox::new();
    install(&sandbox, "one", "6.4.1");
    install(&sandbox, "two", "6.4.2");
    install_wheel(&sandbox, "_rocm_sdk_core", "7.14.1");
    for hipcc in ["one/bin/hipcc", "venv/bin/hipcc"] {
        sandbox.tool("cp", "venv/bin/amdclang++").arg(hipcc).silent();
    }
    sandbox.write("a.hip", BARE_SOURCE);
    let compile = |compiler: &str| {
        let mut command = sandbox.fatcc(compiler).line(BARE).line("--offload-arch=gfx90a -c a.hip");
        for name in ["CONDA_PREFIX", "ROCM_HOME"] {
            command = command.env(name, sandbox.path("two"));
        }
        command.on(22).env("PATH", on_path(&sandbox, &["two/bin"])).env("HIPCC_VERBOSE", "2")
    };
    // The wheel's scripts would fail if they ran.
    for compiler in ["one/bin/amdclang++", "one/lib/llvm/bin/clang", "venv/bin/amdclang++"] {
        compile(compiler).arg("-otemp.o").silent();
        assert!(holds(&sandbox.read("temp.o"), "clang version 19"), "{compiler}");
    }
    let root = |name: &str| format!("\nROCM_PATH={}\n", sandbox.path(name).display());
    compile("one/bin/hipcc").silent().prints(&root("one"));
    compile("venv/bin/hipcc").silent().prints(&root(&format!("{SITE}/_rocm_sdk_core")));
    compile("one/bin/hipcc").env("ROCM_PATH", sandbox.path("two")).silent().prints(&root("two"));
}

#[test]
fn a_named_clang_finds_rocm_by_itself() {
    let sandbox = Sandbox::new();
    let update = |major: u32| {
        write_version(&sandbox, "one", &format!("{major}.0.1"));
        let text = format!("HIP_VERSION_MAJOR={major}\nHIP_VERSION_MINOR=0\nHIP_VERSION_PATCH=1\n");
        sandbox.write("one/share/hip/version", text);
    };
    let compare = |line: &str, symbol: &str| {
        let rocm = |command: Cmd| command.line(line).env("ROCM_PATH", sandbox.path("one"));
        rocm(sandbox.clang(19, "-o theirs.o")).silent();
        rocm(sandbox.fatcc("clang-19 -o ours.o")).silent();
        sandbox.assert_same("ours.o", "theirs.o", symbol);
    };
    update(3);
    // Plain fatcc would put this ROCm's headers before the system's.
    sandbox.write("a.c", "#include <hip/hip_version.h>\nint major = HIP_VERSION_MAJOR;\n");
    compare("-D__HIP_PLATFORM_AMD__ -c a.c", "major");

    // From HIP 4 on, clang includes this header. Its answers are kept once the install is 2 s old.
    sandbox.write("first/__clang_hip_runtime_wrapper.h", "int is_wrapped;\n");
    sandbox.write("a.hip", "int always;\n");
    let line = "-Ifirst -nogpulib --offload-arch=gfx90a -cuid=1 -c a.hip";
    std::thread::sleep(std::time::Duration::from_millis(2100));
    compare(line, "always");
    assert!(!holds(&sandbox.read("ours.o"), "is_wrapped"));
    update(6);
    compare(line, "is_wrapped");
}

#[test]
fn variables_come_before_the_compiler_on_path() {
    let sandbox = Sandbox::new();
    install(&sandbox, "one", "6.4.1");
    install(&sandbox, "two", "6.4.2");
    // As with Debian's alternatives, and behind the name that `fatctl setup` makes.
    link(&sandbox, "links/amdclang++", sandbox.path("one/bin/amdclang++"));
    link(&sandbox, "kit/amdclang++", FATCC);
    let fatcc = || sandbox.fatcc("").env("PATH", on_path(&sandbox, &["kit", "links"]));
    let with_home = || fatcc().env("ROCM_HOME", sandbox.path("two"));
    assert_chooses(&sandbox, fatcc(), "one");
    assert_chooses(&sandbox, with_home(), "two");
    assert_chooses(&sandbox, with_home().env("ROCM_PATH", sandbox.path("one")), "one");
    assert_chooses(&sandbox, with_home().env("FATCC_CLANG", "amdclang++"), "one");

    // A build keeps the install that `hipconfig -l` gave it, in any later shell.
    link(&sandbox, "kit/hipconfig", FATCC);
    let hipconfig = sandbox.tool(sandbox.path("kit/hipconfig"), "-l");
    let dir = hipconfig.env("ROCM_HOME", sandbox.path("two")).silent().stdout;
    assert_chooses(&sandbox, sandbox.tool(format!("{dir}/clang"), ""), "two");
}

#[test]
fn the_files_of_setup_follow_an_environment_that_is_activated_later() {
    let sandbox = Sandbox::new();
    sandbox.fatctl("setup kit").silent();
    install_wheel(&sandbox, "_rocm_sdk_devel", "7.14.1");
    let root = sandbox.path(format!("{SITE}/_rocm_sdk_devel"));
    let active = |command: Cmd| command.env("VIRTUAL_ENV", sandbox.path("venv"));
    let home = active(sandbox.tool("sh", "-c '. kit/env.sh; printenv ROCM_HOME'")).silent();
    assert_eq!(home.stdout, format!("{}\n", root.display()));

    sandbox.write(root.join("lib/cmake/hip/hip-config.cmake"), "message(STATUS \"the wheel's\")");
    let project = "cmake_minimum_required(VERSION 3.21)\nproject(p NONE)\nfind_package(hip CONFIG)";
    sandbox.write("CMakeLists.txt", project);
    let cmake =
        sandbox.tool("cmake", "-B build --toolchain").arg(sandbox.path("kit/toolchain.cmake"));
    active(cmake).silent().prints("the wheel's");

    // The first release made no such name.
    std::fs::remove_file(sandbox.path("kit/bin/amdclang++")).unwrap();
    let doctor = sandbox.fatctl("doctor").env("PATH", on_path(&sandbox, &["kit/bin", "venv/bin"]));
    doctor.fails().prints("venv/bin/amdclang++, though hipcc is; run `fatctl setup` again");
}

#[test]
fn amds_new_packages_are_found_without_their_links() {
    let sandbox = Sandbox::new();
    for version in ["7.9", "7.14"] {
        install(&sandbox, &format!("opt/rocm/core-{version}"), &format!("{version}.0"));
        sandbox.write(format!("opt/rocm/core-{version}/share/therock/therock_manifest.json"), "");
    }
    let doctor = || {
        let line = "--dev-bind / / --bind opt /opt";
        sandbox.tool("bwrap", line).arg(crate::support::FATCTL).arg("doctor").fails()
    };
    doctor().prints("/opt/rocm/core-7.14 (AMD's layout").prints("install amdrocm-runtime-dev`");
    link(&sandbox, "opt/rocm/core", "core-7.9");
    doctor().prints("/opt/rocm/core (AMD's layout").prints("version 7.9.0");
}

#[test]
fn a_hip_without_a_clang_asks_for_the_llvm_that_it_was_built_with() {
    let sandbox = Sandbox::new();
    let version = || sandbox.fatcc("--rocm-path=rocm --version").env_clear();
    write_version(&sandbox, "rocm", "7.2.0");
    version().silent().prints("clang version 22");
    for (hip, llvm) in [("7.14.0", 23), ("10.1.0", 24)] {
        write_version(&sandbox, "rocm", hip);
        version().fails().says(&format!("found no clang {llvm} or later"));
    }
    // A distribution's device libraries tell which it used.
    link(&sandbox, "rocm/lib/llvm-19/lib/clang/19/amdgcn/bitcode", debians_libraries());
    link(&sandbox, "rocm/bin/clang-19", "/usr/bin/clang-19");
    version().silent().prints("clang version 19");
}

#[test]
fn the_chosen_headers_win_over_debians_but_not_over_the_users() {
    let sandbox = Sandbox::new();
    install(&sandbox, "rocm", "6.4.777");
    sandbox.write("rocm/include/both.h", "rocms").write("mine/both.h", "users");
    let source = "#include <hip/hip_version.h>\n#include <both.h>\nHIP_VERSION_PATCH\n";
    for (name, flags) in [
        ("a.hip", "--offload-arch=gfx90a --cuda-host-only"),
        ("a.hip", "--offload-arch=gfx90a --cuda-device-only -I/usr/include"),
        ("a.cpp", "-D__HIP_PLATFORM_AMD__"),
        ("a.cpp", "-D__HIP_PLATFORM_AMD__ -w -fopenmp -fopenmp-targets="),
        ("a.c", "-D__HIP_PLATFORM_AMD__"),
    ] {
        let line = format!("--rocm-path=rocm -isystem mine -E -P {flags} {name} -o -");
        let ran = sandbox.write(name, source).fatcc(&line).silent();
        assert!(
            ran.stdout.trim_end().ends_with("users\n777"),
            "{name}: {:?}",
            ran.stdout.lines().last()
        );
    }
}

#[test]
fn doctor_builds_with_the_headers_that_it_reports() {
    let sandbox = Sandbox::new();
    install(&sandbox, "rocm", "6.4.777");
    add_runtime(&sandbox, "rocm");
    let header = "#include <hip/hip_version.h>\n#define __global__ __attribute__((global))\n\
                  struct dim3 { unsigned x, y, z; };\nconstexpr dim3 threadIdx{};\nextern \"C\" {\n\
                  int hipLaunchKernel(const void*, dim3, dim3, void**, unsigned long, void*);\n\
                  int hipDeviceSynchronize();\n}\n";
    sandbox.write("rocm/include/hip/hip_runtime.h", header);
    let doctor = sandbox.fatctl("doctor -mcode-object-version=4 --rocm-path=rocm").silent();
    doctor.prints("version 6.4.777").prints("-cxx-isystem rocm/include").prints("linked a kernel");
}

#[test]
fn the_chosen_runtime_is_linked_however_the_command_asks_for_one() {
    let sandbox = Sandbox::new();
    install(&sandbox, "rocm", "7.0.0");
    add_runtime(&sandbox, "rocm");
    sandbox.write("a.hip", [BARE_SOURCE, "int main() {}"].concat());
    let fatcc = |line: &str| sandbox.fatcc(line).env("ROCM_PATH", sandbox.path("rocm"));
    let hip = format!("{BARE} --offload-arch=gfx90a a.hip");
    fatcc(&format!("{hip} -c")).silent();
    let system = format!("-L/usr/lib/{}-linux-gnu", std::env::consts::ARCH);
    for line in [
        "a.o",
        "a.o -lamdhip64",
        &format!("a.o {system} -l amdhip64 --hip-link"),
        // This one is passed through.
        &format!("{hip} -lamdhip64 -x objective-c /dev/null"),
    ] {
        fatcc(&format!("-Werror {line} -o app")).silent();
        let program = sandbox.read("app");
        assert!(holds(&program, "libamdhip64.so.7") && !holds(&program, "libamdhip64.so.5"));
        sandbox.tool(sandbox.path("app"), "").silent();
    }
}

#[test]
fn a_part_from_another_install_draws_a_warning_that_never_fails_the_build() {
    let sandbox = Sandbox::new();
    install(&sandbox, "rocm", "7.0.0");
    sandbox.write("a.hip", [BARE_SOURCE, "int main() {}"].concat()).write("empty.hip", "");
    let compile = |flags| sandbox.fatcc(&format!("{BARE} --offload-arch=gfx90a -c a.hip {flags}"));
    let two_installs = |flags| {
        let clang = sandbox.path("rocm/bin/amdclang++");
        compile(flags).env("FATCC_CLANG", clang).env("ROCM_PATH", "/usr")
    };
    let ran = two_installs("-Werror").ok();
    ran.says("warning: ").says("belongs to the ROCm in").says("/usr (ROCM_PATH names it)");
    two_installs("-Werror -Wno-mixed-rocm").silent();

    let headers = sandbox.fatcc("-M --cuda-host-only empty.hip -Irocm/include").ok();
    headers.says("HIP 7.0.0 in rocm/include come before those of HIP 5.2.21153 in /usr");

    link(&sandbox, "partial/amdgcn/bitcode", debians_libraries());
    let named = sandbox.fatcc("-M --cuda-host-only empty.hip").env("ROCM_PATH", "partial").ok();
    named.says("builds with /usr").says("the ROCm in partial has no HIP headers");

    let link_with = |flags| sandbox.fatcc(&format!("--rocm-path=rocm a.o {flags}"));
    link_with("").ok().says("another HIP runtime").says("has no libamdhip64.so");
    add_runtime(&sandbox, "rocm");
    let debians = debians_libraries().join("../../libamdhip64.so");
    link(&sandbox, "other/libamdhip64.so", debians);
    link_with("-Lother").ok().says("other/libamdhip64.so is not the runtime of the ROCm in rocm");
    assert!(holds(&sandbox.read("a.out"), "libamdhip64.so.5"));
}

#[test]
fn a_gcc_without_cxx_headers_is_named_with_its_package() {
    let sandbox = Sandbox::new();
    let gcc = format!("gcc/lib/gcc/{}-linux-gnu/31", std::env::consts::ARCH);
    sandbox.write(format!("{gcc}/crtbegin.o"), "").write("a.hip", "").write("bad.cpp", "?");
    let compile = sandbox.fatcc("--gcc-toolchain=gcc --offload-arch=gfx90a -c a.hip").fails();
    compile.says("'cmath' file not found").says(&gcc).says("install libstdc++-31-dev");
    sandbox.fatctl("doctor --gcc-toolchain=gcc").fails().prints("install libstdc++-31-dev");
    sandbox.fatcc("-c bad.cpp").fails().omits("install");
    sandbox.fatcc("-c bad.cpp --gcc-toolchain=gcc -nostdinc++").fails().omits("install");
}
