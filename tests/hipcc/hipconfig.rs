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
    kit.tool(format!("{dir}/clang++"), "--version").ok().prints("clang version 19");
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
