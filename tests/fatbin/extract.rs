//! `fatctl extract`.

use super::samples::*;
use crate::support::{CLANGS, Sandbox};

#[test]
fn writes_each_payload_of_each_bundle() {
    let sandbox = Sandbox::new();
    let both = fat_binary(&["gfx906:xnack-", "gfx1030"]);
    sandbox.write("row", [compressed(&both, 2, 1), both].concat());
    sandbox.fatctl("extract row -o new/all").silent().prints("new/all/gfx1030.2.co\n");
    let names = ["gfx1030.1.co", "gfx1030.2.co", "gfx906_xnack-.1.co", "gfx906_xnack-.2.co"];
    assert_eq!(sandbox.list("new/all"), names);
    assert_eq!(sandbox.read("new/all/gfx1030.1.co"), code_object("gfx1030"));
    assert_eq!(sandbox.read("new/all/gfx906_xnack-.2.co"), code_object("gfx906:xnack-"));

    for target in ["gfx906", "gfx906:sramecc+:xnack-", &id("gfx906:xnack-")] {
        sandbox.fatctl("extract row -o one --target").arg(target).silent();
        assert_eq!(sandbox.list("one"), names[2..]);
    }
}

#[test]
fn llvm_reads_the_bitcode_of_unlinked_objects() {
    let sandbox = sources();
    for clang in CLANGS {
        for driver in ["", "--offload-new-driver"] {
            sandbox.clang(clang, &format!("{TWO_GPUS} -fgpu-rdc {driver} -c a.hip")).ok();
            sandbox.fatctl("extract a.o --target gfx1030 -o out").silent();
            let ran = sandbox.tool("llvm-dis-22", "out/gfx1030.1.bc -o -").ok();
            ran.prints(r#""target-cpu"="gfx1030""#);
        }
    }
}

#[test]
fn names_are_safe_whatever_the_ids_say() {
    let sandbox = Sandbox::new();
    let long = "x".repeat(900);
    let ids = ["../../up", "/etc/passwd", "-rf", "", "..", "a/b", "a:b", "A:B", "\x1b[2J\n", &long];
    let entries = ids.iter().enumerate().map(|(index, id)| (id.to_string(), vec![index as u8 + 1]));
    sandbox.write("bundle", plain(&Vec::from_iter(entries)));
    sandbox.fatctl("extract bundle -o out").silent();

    assert_eq!(sandbox.list(""), ["bundle", "out"]);
    let names = sandbox.list("out");
    let mut payloads: Vec<_> =
        names.iter().flat_map(|name| sandbox.read(format!("out/{name}"))).collect();
    payloads.sort();
    assert_eq!(payloads, Vec::from_iter(1..=ids.len() as u8));
    for name in names {
        assert!(
            name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.".contains(&byte)),
            "{name}"
        );
    }
}

#[test]
fn a_link_in_the_directory_is_replaced_and_not_followed() {
    let sandbox = Sandbox::new();
    sandbox.write("bundle", fat_binary(&["gfx1030"])).write("out/precious", "keep");
    std::os::unix::fs::symlink("precious", sandbox.path("out/gfx1030.1.co")).unwrap();
    sandbox.fatctl("extract bundle -o out").silent();
    assert_eq!(sandbox.text("out/precious"), "keep");
}

#[test]
fn a_late_fault_leaves_nothing() {
    let sandbox = Sandbox::new();
    let bundle = fat_binary(&["gfx1030"]);
    sandbox.write("row", [&bundle[..], &bundle[..5000]].concat()).write("sound", bundle);
    sandbox.fatctl("extract row -o out").fails().says("cut short");
    sandbox
        .fatctl("extract sound --target gfx1030,gfx906 -o out")
        .fails()
        .says("no code for gfx906");
    sandbox.fatctl("extract sound -o row").fails().says("cannot write to row");
    assert_eq!(sandbox.list(""), ["row", "sound"]);
}
