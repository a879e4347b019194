//! hipconfig, beside the real one.

use super::kit::Kit;

#[test]
fn each_value_is_the_real_ones_without_a_newline() {
    let kit = Kit::new();
    for option in ["--path", "-R", "--compiler", "-P", "--runtime", "--version", "-n -v"] {
        let theirs = kit.tool("/usr/bin/hipconfig", option).ok().stdout;
        assert_eq!(kit.named("hipconfig", option).silent().stdout, theirs, "{option}");
    }
}

#[test]
fn the_spellings_of_both_generations_work() {
    let kit = Kit::new();
    let ask = |line| kit.named("hipconfig", line).silent().stdout;
    assert_eq!([ask("-platform"), ask("--P"), ask("-Pn")], ["amd", "amd", "amd\n"]);
    assert_eq!(ask("-rn -c"), "rocclr\nclang\n");
    assert_eq!(ask("--cxx_config"), ask("-C"));
    assert_eq!(ask(""), ask("--info"));
    assert!(ask("").starts_with("HIP version  : 5.2.21153-0\n"));
    assert!(ask("-h").contains("--hipclangpath, -l"));
    for wrong in ["--pat", "-", "p", "-pz"] {
        kit.named("hipconfig", wrong).fails().says(&format!("there is no option '{wrong}'"));
    }
}

#[test]
fn its_answers_can_be_used() {
    let kit = Kit::new();
    let dir = kit.named("hipconfig", "-l").on(19).silent().stdout;
    // Its clang is fatcc, which stays with the clang that was chosen when it was asked.
    for name in ["clang", "clang++", "amdclang++"] {
        let version = kit.tool(format!("{dir}/{name}"), "--version").silent();
        version.prints("clang version 19").prints("\nfatcc ");
    }
    kit.hipcc("--version").env("HIP_CLANG_PATH", &dir).silent().prints("clang version 19");
    kit.tool(format!("{dir}/clang"), "--version").on(22).silent().prints("clang version 22");
    kit.tool(format!("{dir}/llvm-objdump"), "--version").ok().prints("LLVM version 19");
    assert!(kit.path(format!("{dir}/../lib/clang/19/include/stddef.h")).exists());
    assert_eq!(kit.named("hipconfig", "--llvmpath").on(19).silent().stdout, "/usr/lib/llvm-19/bin");

    let homeless = kit.named("hipconfig", "-l").env_clear().on(19).ok();
    assert_eq!(homeless.says("set HOME").says("is not fatcc").stdout, "/usr/lib/llvm-19/bin");
    kit.write("host.c", "#include <hip/hip_runtime_api.h>\nhipError_t status;\n");
    kit.tool("gcc", &format!("-c host.c{}", kit.named("hipconfig", "-C").silent().stdout)).ok();
}

#[test]
fn the_check_names_what_is_missing() {
    let kit = Kit::new();
    kit.named("hipconfig", "--check").silent().omits("FAIL");
    let on_nvidia = |line| {
        kit.named("hipconfig", line).env("HIP_PLATFORM", "nvidia").env("CUDA_PATH", "/no/cuda")
    };
    on_nvidia("--check").fails().prints("FAIL: found no nvcc in /no/cuda/bin");
    assert_eq!(on_nvidia("-nPcr").silent().stdout, "nvidia\nnvcc\ncuda\n");
    let hipcc =
        kit.hipcc("-c kernel.cu").env("HIP_PLATFORM", "nvidia").env("CUDA_PATH", "/no/cuda");
    hipcc.fails().says("set CUDA_PATH");
}

#[test]
fn on_the_spirv_platform_chipstars_programs_answer() {
    let kit = Kit::new();
    let on_spirv = |name, line| kit.named(name, line).env("HIP_PLATFORM", "spirv");
    // Debian's hipcc is on PATH, and knows no such platform.
    on_spirv("hipcc", "-c kernel.hip").fails().says("chipStar's hipcc is not in").says("HIP_PATH");

    kit.write("chip/lib/libCHIP.so", "");
    for name in ["hipcc", "hipconfig"] {
        kit.write(format!("chip/bin/{name}"), format!("#!/bin/sh\necho {name} \"$2\"; exit $1\n"));
        kit.tool("chmod", &format!("+x chip/bin/{name}")).silent();
    }
    let ran = on_spirv("hipcc", "7 'two words'").env("HIP_PATH", "chip").run();
    assert_eq!((ran.status.code(), &*ran.stdout), (Some(7), "hipcc two words\n"));
    let path = std::env::join_paths([kit.file("bin"), kit.path("chip/bin")]).unwrap();
    assert_eq!(on_spirv("hipconfig", "0 -P").env("PATH", path).silent().stdout, "hipconfig -P\n");
}
