//! What fatcc does under hipcc's names.

use super::kit::{GPU, Kit, bare_flags};
use crate::support::{BARE, BARE_KERNEL, Sandbox, holds};

#[test]
fn the_device_code_equals_the_real_hipccs() {
    let kit = Kit::new();
    let source = "#include <hip/hip_runtime.h>\n\
                  __device__ float twice(float x) { return 2 * sinf(x); }\n\
                  __global__ void wave(float* x) { x[threadIdx.x] = twice(*x); }\n";
    kit.write("wave.cpp", source);
    let line = format!("--amdgpu-target={GPU} --genco -cuid=1 wave.cpp -o");
    kit.tool("/usr/bin/hipcc", &format!("{line} theirs")).ok();
    // The old hipcc's two defaults that the present one has dropped.
    kit.hipcc(&format!("-std=c++11 --hipcc-no-func-supp {line} ours")).silent();
    kit.assert_same("ours", "theirs", "_Z4wavePf");
}

#[test]
fn versions_come_in_hipccs_order() {
    let kit = Kit::new();
    let theirs = kit.tool("/usr/bin/hipcc", "--version").env("HCC_AMDGPU_TARGET", GPU).ok().stdout;
    let ours = kit.hipcc("--version").silent().stdout;
    assert!(ours.starts_with(&theirs) && ours[theirs.len()..].starts_with("fatcc "), "{ours}");
    assert_eq!(kit.hipcc("--short-version").silent().stdout, "5.2.21153-0\n");
    kit.fatcc("--version").silent().omits("HIP version");
}

#[test]
fn the_probes_of_build_scripts_are_answered() {
    let kit = Kit::new();
    kit.hipcc("-v").ok().says("clang version");
    kit.hipcc("-Wl,--version").ok().prints("GNU ld");
    kit.hipcc("-help").silent().prints("-parallel-jobs").prints("-mcode-object-version");
    kit.hipcc("-print-libgcc-file-name --rtlib=compiler-rt").silent().prints("clang_rt.builtins");
    kit.hipcc("-E -dM -").stdin("").silent().prints("__clang__").omits("__cplusplus");
    kit.hipcc("-cc1 -version").silent().prints("LLVM");
    kit.hipcc("").fails().says("no input files");
}

#[test]
fn the_printed_flags_let_clang_build_the_program() {
    let kit = Kit::new();
    let (compile, link) = (kit.hipcc("--cxxflags").silent(), kit.hipcc("--ldflags").silent());
    assert!(compile.stdout.ends_with(" -O3"), "{compile}");
    kit.clang(15, &format!("{} -nogpuinc -c kernel.hip", compile.stdout)).silent();
    kit.clang(15, "-c main.cpp").silent();
    kit.clang(15, &format!("main.o kernel.o {} -o demo", link.stdout)).silent();
    kit.assert_runs("demo");
}

#[test]
fn the_verbose_command_makes_the_same_object() {
    let kit = Kit::new();
    let line = "-cuid=1 '-DA=a b' -c kernel.cpp -o 'k $1.o'";
    let ran = kit.bare(line).env("HIPCC_VERBOSE", "7").silent();
    ran.prints("hipcc-args: -nogpuinc").prints("HIP_PLATFORM=amd\n").prints("ROCM_PATH=/usr\n");
    std::fs::rename(kit.path("k $1.o"), kit.path("ours.o")).unwrap();
    let command = ran.stdout.lines().find_map(|line| line.strip_prefix("hipcc-cmd: ")).unwrap();
    kit.tool("sh", "-c").arg(command).silent();
    assert!(kit.code_objects("ours.o") == kit.code_objects("k $1.o"));

    let preprocessed = kit.bare("--hipcc-verbose=1 -E kernel.cpp").ok();
    assert!(!preprocessed.says("hipcc-cmd: ").stdout.contains("hipcc-cmd"));
    kit.bare("-c kernel.cpp").env("HIPCC_VERBOSE", "yes").fails().says("HIPCC_VERBOSE");
}

#[test]
fn variables_choose_languages_and_flags() {
    let kit = Kit::new();
    let macros = |name, value| kit.hipcc(&format!("{BARE} -E -dM main.cpp")).env(name, value).ok();
    macros("HIP_COMPILE_CXX_AS_HIP", "1").prints("__HIP__").prints("__OPTIMIZE__");
    macros("HIP_COMPILE_CXX_AS_HIP", "0").omits("__HIP__");
    macros("HIPCC_COMPILE_FLAGS_APPEND", "-O0 -DA='1 2'").prints("A 1 2").omits("__OPTIMIZE__");
    macros("HIP_PLATFORM", "hcc").prints("__HIP__");

    kit.write("half.cpp", "static_assert(__HIP_HCC_COMPAT_MODE__, \"\");\n__fp16 f(__fp16);\n");
    for version in [15, 19] {
        kit.hipcc(&format!("-nogpuinc --offload-arch={GPU} -c half.cpp"))
            .env("HIP_CLANG_HCC_COMPAT_MODE", "1")
            .on(version)
            .silent();
    }
    for (name, value, advice) in [
        ("HIP_PLATFORM", "intel", "set it to amd or nvidia"),
        ("HIPCC_COMPILE_FLAGS_APPEND", "'-DA", "HIPCC_COMPILE_FLAGS_APPEND has an open quote"),
        ("DEVICE_LIB_PATH", "/no/bitcode", "device library"),
    ] {
        kit.hipcc("-nogpuinc -c main.cpp").env(name, value).fails().says(advice);
    }
}

#[test]
fn link_variables_reach_the_link() {
    let kit = Kit::new();
    kit.write("lib/x", "");
    kit.bare("-c kernel.cpp").silent();
    kit.tool("ar", "rc lib/libkernel.a kernel.o").ok();
    let link = kit.bare("-use-staticlib -Werror main.cpp -o demo").env("HIP_LIB_PATH", "lib");
    link.env("HIPCC_LINK_FLAGS_APPEND", "-lkernel").ok().says("'-use-staticlib' no longer has");
    kit.assert_runs("demo");
}

#[test]
fn clangs_directory_comes_from_the_variable_or_the_helpers_first_word() {
    let kit = Kit::set_up(Sandbox::new(), "kit", "--clang-names");
    let own = kit.file("bin").display().to_string();
    for (dir, version) in
        [("/usr/lib/llvm-19/bin", 19), ("/opt/no/llvm/bin", 15), ("/usr/bin", 15), (&own, 15)]
    {
        let banner = format!("clang version {version}");
        kit.hipcc("--version").env("HIP_CLANG_PATH", dir).silent().prints(&banner);
        kit.named("hipcc_cmake_linker_helper", &format!("{dir} --version"))
            .silent()
            .prints(&banner);
    }
    kit.hipcc("--version").env("HIP_CLANG_PATH", "/usr/lib/llvm-19/bin").on(22).ok().prints("n 22");
}

#[test]
fn a_command_that_goes_to_clang_whole_keeps_hipccs_meaning() {
    let kit = Kit::new();
    kit.bare("-c kernel.cpp").silent();
    for inputs in ["main.cpp kernel.o", "-c main.cpp -o main.o", "main.o kernel.o"] {
        let line = format!(
            "-o demo {inputs} -fproc-stat-report=stats -frecord-command-line -Qunused-arguments"
        );
        kit.bare(&line).env("FATCC_EXPLAIN", "1").ok().says("passed through to clang");
    }
    assert!(holds(&kit.read("main.o"), "-x hip") && holds(&kit.read("main.o"), "-O3"));
    kit.assert_runs("demo");
}

#[test]
fn a_device_link_that_goes_to_clang_whole_keeps_the_kernels() {
    let kit = Kit::new();
    kit.bare("-fgpu-rdc -c main.cpp kernel.cpp").on(19).silent();
    let line = format!("{} -fgpu-rdc -time main.o kernel.o -o demo", bare_flags());
    kit.fatcc(&line).env("FATCC_EXPLAIN", "1").on(19).ok().says("passed through to clang");
    assert!(kit.code_objects("demo").values().any(|code| holds(code, BARE_KERNEL)));
}

#[test]
fn openmp_gets_the_gpus_only_from_fatcc() {
    let kit = Kit::new();
    kit.write("c.c", "int c;\n");
    let line = format!("-### -fopenmp -nogpulib --offload-arch={GPU} -c c.c");
    kit.fatcc(&line).on(19).ok().says(&format!("--offload-arch={GPU}"));
    kit.hipcc(&line).on(19).ok().omits(GPU);
}

#[test]
fn a_precompiled_header_serves_every_pass() {
    let kit = Kit::new();
    kit.write("all.hpp", format!("#pragma once\n{}", kit.text("kernel.cpp")));
    kit.bare("all.hpp -o all.hpp.gch").silent();
    kit.bare("-include all.hpp main.cpp -o demo").silent();
    assert!(holds(&kit.read("demo"), BARE_KERNEL) && holds(&kit.read("demo"), "first_mark"));

    kit.write("c.h", "int c;\n");
    kit.hipcc("-x c-header c.h -o c.h.gch").silent();
    assert!(kit.read("c.h.gch").starts_with(b"CPCH"));

    kit.write("gpu.h", "#error only on the GPU\n");
    kit.fatcc(&format!("{} -x c++-header all.hpp", bare_flags())).fails().says("only on the GPU");
}
