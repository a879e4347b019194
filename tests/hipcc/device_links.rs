//! No name loses a device link, or its GPUs.

use super::kit::{GPU, Kit, bare_flags};
use crate::support::{BARE, BARE_KERNEL, Sandbox, holds};

const TWO_GPUS: &str = "--offload-arch=gfx90a --offload-arch=gfx1030";

#[test]
fn genco_links_relocatable_code_as_clang_does() {
    let kit = Kit::new();
    let line = "-fgpu-rdc -cuid=1 main.cpp kernel.cpp";
    let theirs = format!("{} -O3 --cuda-device-only -x hip {line} -o theirs", bare_flags());
    kit.hip_clang(15, &theirs).ok();
    kit.bare(&format!("--genco {line} -o ours")).on(15).silent();
    kit.assert_same("ours", "theirs", &format!("{BARE_KERNEL}.kd"));

    let launched = kit.hipcc(&format!("{BARE} --genco {line} -o launched")).on(15);
    launched.env("HIP_CLANG_LAUNCHER", "env").env("HCC_AMDGPU_TARGET", GPU).silent();
    kit.assert_same("launched", "theirs", BARE_KERNEL);
}

#[test]
fn every_name_links_bundled_bitcode_for_the_gpus_given() {
    let kit = Kit::set_up(Sandbox::new(), "kit", "--clang-names");
    let flags = format!("{BARE} {TWO_GPUS} -O3 -fgpu-rdc --cuda-device-only");
    let compile = format!("{flags} --offload-arch=gfx908 -c -emit-llvm --gpu-bundle-output");
    kit.hipcc(&format!("{compile} kernel.cpp -o k.bc")).on(19).silent();
    kit.hip_clang(19, &format!("{flags} --hip-link k.bc -o theirs")).ok();
    for name in ["hipcc", "hipcc_cmake_linker_helper", "clang++", "amdclang"] {
        kit.named(name, &format!("{flags} --hip-link k.bc -o {name}.hipfb")).on(19).ok();
        kit.assert_same(&format!("{name}.hipfb"), "theirs", BARE_KERNEL);
    }
    let by_variable = kit.hipcc(&format!("{BARE} -fgpu-rdc --genco k.bc -o ours")).on(19);
    by_variable.env("HCC_AMDGPU_TARGET", "gfx90a,gfx1030").ok();
    kit.assert_same("ours", "theirs", BARE_KERNEL);
}

#[test]
fn a_link_of_linker_words_alone_takes_the_gpus_given() {
    let kit = Kit::new();
    kit.hipcc(&format!("{BARE} {TWO_GPUS} -fgpu-rdc -c main.cpp kernel.cpp")).silent();
    kit.hipcc(&format!("--offload-arch={GPU} -Wl,main.o,kernel.o -o demo")).silent();
    assert_eq!(kit.gpus("demo"), [GPU]);
    assert!(kit.code_objects("demo").values().all(|code| holds(code, BARE_KERNEL)));
    kit.assert_runs("demo");
}
