//! `fatctl bundle`.

use super::samples::*;
use super::{ComgrMatch, comgr_lookup};
use crate::support::{BARE, BARE_KERNEL, CLANGS, Sandbox};

fn code_objects() -> Sandbox {
    let sandbox = sources();
    for (name, target) in [("a.co", "gfx906:xnack-"), ("b=1.co", "gfx1030"), ("any.co", "gfx906")] {
        sandbox.write(name, code_object(target));
    }
    sandbox
}

#[test]
fn the_bundlers_and_comgr_read_the_result() {
    let sandbox = code_objects();
    for (flags, readers) in [
        ("--compress --compression-version 3", &CLANGS[2..]),
        ("--compress --compression-level 19", &CLANGS[1..]),
        ("", &CLANGS[..]),
    ] {
        sandbox.fatctl(&format!("bundle gfx906:xnack-=a.co b=1.co -o bundle {flags}")).silent();
        assert_eq!(bundles(&sandbox, "bundle")[0]["compressed"], !flags.is_empty());
        for clang in readers {
            let line =
                format!("-unbundle -type=o -input=bundle -targets={} -output=-", id("gfx1030"));
            let ran = sandbox.tool(format!("clang-offload-bundler-{clang}"), &line).ok();
            assert_eq!(ran.stdout_bytes, code_object("gfx1030"), "{clang} {flags}");
        }
    }
    let expected = ComgrMatch {
        size: code_object("gfx906:xnack-").len(),
        isa: "amdgcn-amd-amdhsa--gfx906:xnack-".into(),
        kernels: vec![BARE_KERNEL.into()],
    };
    assert_eq!(comgr_lookup(&sandbox, "bundle", "gfx906:sramecc+:xnack-"), Some(expected));
}

#[test]
fn remakes_clangs_bundle_byte_for_byte() {
    let sandbox = sources();
    sandbox.clang(22, &format!("{TWO_GPUS} --cuda-device-only -c a.hip -o theirs")).ok();
    sandbox.fatctl("extract theirs -o .").silent();
    let line = format!("bundle {}=gfx1030.1.co gfx906_xnack-.1.co -o /dev/stdout", id("gfx1030"));
    assert!(sandbox.fatctl(&line).silent().stdout_bytes == sandbox.read("theirs"));
}

#[test]
fn refuses_what_a_runtime_would_get_wrong() {
    let sandbox = code_objects();
    let flags = "--offload-arch=gfx906 -fgpu-rdc";
    sandbox.clang(19, &format!("{BARE} {flags} {DEVICE_ONLY} a.hip -o a.bc")).ok();
    sandbox.write("cut.co", &code_object("gfx1030")[..3000]).write("bundle", "old");
    let before = sandbox.list("");
    for (inputs, message) in [
        ("gfx90a=a.co", "a.co: the code is for gfx906:xnack-, not gfx90a"),
        ("gfx906=a.co", "the code is for gfx906:xnack-, not gfx906;"),
        ("gfx906:xnack+=a.co", "not gfx906:xnack+"),
        ("gfx1030:xnack+=b=1.co", "has no feature 'xnack'"),
        ("a.co a.co", "for the same GPU"),
        ("a.co any.co", "for the same GPU"),
        ("a.bc", "link it into a code object"),
        ("a.hip", "not an AMD GPU code object"),
        ("cut.co", "cut short"),
        ("absent.co", "cannot read absent.co"),
    ] {
        sandbox.fatctl(&format!("bundle {inputs} -o bundle")).fails().says(message);
    }
    assert_eq!((sandbox.list(""), sandbox.text("bundle")), (before, "old".into()));
    sandbox.fatctl("bundle a.co -o /dev/full").fails().says("cannot write /dev/full");
}
