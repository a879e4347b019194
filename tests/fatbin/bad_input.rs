//! Damaged files get one message and exit status 1, from every subcommand, in little memory.

use super::samples::*;
use crate::support::{Cmd, FATCTL, Sandbox};

/// `bytes` with `field` written over them at `offset`.
pub fn with(bytes: &[u8], offset: usize, field: &[u8]) -> Vec<u8> {
    let mut changed = bytes.to_vec();
    changed[offset..][..field.len()].copy_from_slice(field);
    changed
}

fn damaged_bundles() -> Vec<(Vec<u8>, &'static str)> {
    let sound = fat_binary(&["gfx1030"]);
    let gpu = &*id("gfx1030");
    let rows = |rows: &[_]| [table(rows), vec![1; 100]].concat();
    let (zlib, v2, v3) =
        (compressed(&sound, 1, 0), compressed(&sound, 2, 1), compressed(&sound, 3, 1));
    vec![
        (sound[..40].to_vec(), "the table of a bundle is cut short"),
        (sound[..5000].to_vec(), "its bundle is cut short"),
        ([&sound[..], b"and some words that are no bundle"].concat(), "stray bytes"),
        (with(&sound, 24, &(1_u64 << 63).to_le_bytes()), "past the limit of 4096"),
        (with(&sound, 48, &[0xff; 8]), "past the limit of 1024"),
        (with(&sound, 56, &[0xff]), "not UTF-8"),
        (rows(&[(1 << 40, 10, gpu)]), "out of range"),
        (rows(&[(4096, u64::MAX, gpu)]), "out of range"),
        (rows(&[(8, 50, gpu)]), "overlaps the table"),
        (rows(&[(4096, 60, gpu), (4146, 50, "other")]), "and \"other\" overlap"),
        (rows(&[(4096, 50, gpu), (4146, 50, gpu)]), "two entries with the id"),
        (v2[..12].to_vec(), "the header of a compressed bundle is cut short"),
        (v2[..v2.len() - 1].to_vec(), "a compressed bundle is cut short"),
        (zlib[..zlib.len() - 2].to_vec(), "cut short"),
        (with(&v2, 4, &[9]), "unknown compressed bundle version 9"),
        (with(&v2, 6, &[2]), "unknown compression method 2"),
        (with(&v2, 8, &[4, 0, 0, 0]), "the wrong size"),
        (with(&v2, 12, &[0xff; 4]), "the wrong size"),
        (with(&zlib, 8, &[0xff; 4]), "the wrong size"),
        (with(&zlib, 8, &[1, 0, 0, 0]), "the wrong size"),
        (with(&v2, 16, &[0; 8]), "the wrong hash"),
        (with(&v3, 16, &(1_u64 << 40).to_le_bytes()), "past the limit of 17179869184"),
        (compressed(&v2, 2, 1), "stray bytes"),
        (bomb(), "no memory for a bundle of 4294967296 bytes"),
        (b"\x10\xff\x10\xad\x07\0\0\0".to_vec(), "unknown offload binary version 7"),
        ([&b"\x10\xff\x10\xad\x01\0\0\0"[..], &[0; 24]].concat(), "an offload binary is cut short"),
    ]
}

/// 128 KiB of zstd that truly unpack to 4 GiB: blocks that each repeat one byte.
fn bomb() -> Vec<u8> {
    let block = |is_last: u8| [2 | is_last, 0, 0x10, 0];
    let frame = [&b"\x28\xb5\x2f\xfd\0\x38"[..], &block(0).repeat(32767), &block(1)].concat();
    let sizes = [32 + frame.len() as u64, 4 << 30].map(u64::to_le_bytes).concat();
    [&b"CCOB\x03\0\x01\0"[..], &sizes, &[0; 8], &frame].concat()
}

/// fatctl, in 2 GB of address space.
fn confined(sandbox: &Sandbox, line: &str) -> Cmd {
    sandbox.tool("prlimit", "--as=2000000000").arg(FATCTL).line(line)
}

#[track_caller]
pub fn assert_refused(sandbox: &Sandbox, file: &str, message: &str) {
    let before = sandbox.list("");
    for line in ["inspect", "inspect --json", "extract -o out", "thin --target gfx1030 --in-place"]
    {
        let ran = confined(sandbox, line).arg(file).fails();
        ran.says(&format!("fatctl: error: {file}: ")).says(message);
        assert_eq!(ran.stderr.lines().count(), 1, "{ran}");
        assert_eq!(sandbox.list(""), before, "{ran}");
    }
}

#[test]
fn damaged_bundles_are_refused_bare_and_in_an_object() {
    let sandbox = Sandbox::new();
    sandbox.write("empty.c", "").clang(19, "-c empty.c").ok();
    for (bytes, message) in damaged_bundles() {
        sandbox.write("bad", &bytes);
        assert_refused(&sandbox, "bad", message);
        assert_eq!(sandbox.read("bad"), bytes);
        sandbox.tool("objcopy", "--add-section .hip_fatbin=bad empty.o bad.o").ok();
        confined(&sandbox, "inspect bad.o").fails().says(message);
    }
}

#[test]
fn files_that_are_cut_short_are_refused() {
    let sandbox = sources();
    sandbox.clang(19, &format!("{TWO_GPUS} -c a.hip")).ok();
    sandbox.clang(19, &format!("{TWO_GPUS} -E a.hip -o a.hipi")).ok();
    sandbox.write("a.co", code_object("gfx1030")).tool("ar", "rc a.a a.o").ok();
    for file in ["a.o", "a.hipi", "a.co", "a.a"] {
        let bytes = sandbox.read(file);
        for keep in [bytes.len() / 2, bytes.len() - 2] {
            assert_refused(sandbox.write("cut", &bytes[..keep]), "cut", "cut short");
        }
    }
    sandbox.write("inner", plain(&[(id("gfx1030"), code_object("gfx1030")[..3000].to_vec())]));
    sandbox
        .fatctl("inspect inner")
        .fails()
        .says("the code for gfx1030: a code object is cut short");
}

#[test]
fn files_without_device_code_are_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("empty", "").write("a.c", "int main() {}").write("none.a", "!<arch>\n");
    sandbox.write("host", table(&[(4096, 0, "host-x86_64-unknown-linux--")]));
    sandbox.clang(19, "a.c -o program").ok();
    for file in ["empty", "a.c", "none.a", "host", "program"] {
        assert_refused(&sandbox, file, "no device code");
    }
    sandbox.fatctl("inspect .").fails().says("cannot read .: Is a directory");
}

#[test]
fn device_code_inside_lto_bitcode_is_not_overlooked() {
    let sandbox = sources();
    sandbox.clang(19, &format!("{TWO_GPUS} -c b.hip")).ok();
    for (clang, flags) in
        [(15, "-flto"), (19, "-flto=thin"), (22, "-flto -fgpu-rdc --offload-new-driver")]
    {
        sandbox.clang(clang, &format!("{TWO_GPUS} {flags} -c a.hip")).ok();
        sandbox.tool("llvm-ar-22", "rc both.a b.o a.o").ok();
        for file in ["a.o", "both.a"] {
            assert_refused(&sandbox, file, "inside LTO bitcode");
        }
    }
}

#[test]
fn names_reach_the_terminal_without_control_characters() {
    let sandbox = Sandbox::new();
    let wicked = "\x1b]0;x\x07\u{9b}\u{202e}\x7f";
    let mut code = code_object("gfx1030");
    let symbol = memchr::memmem::find(&code, b"_Z5scalePff").unwrap();
    code[symbol..][..7].copy_from_slice("\x1b[2J\u{9b}\r".as_bytes());
    sandbox.write(wicked, plain(&[(id(wicked), code.clone()), (id("gfx1030"), code)]));
    sandbox.tool("ar", "rc a.a").arg(wicked).ok();
    sandbox.write("twice", table(&[(0, 0, wicked), (0, 0, wicked)]));

    for line in [
        "inspect a.a",
        "inspect a.a --kernels",
        "inspect a.a --args",
        "inspect a.a --top 9",
        "inspect a.a --sizes",
        "diff a.a a.a",
        "inspect a.a --json",
        "inspect a.a --runs-on gfx906",
        "inspect twice",
        "extract a.a -o out",
        "thin a.a --target gfx906 -o thin.a",
    ] {
        let ran = sandbox.fatctl(line).env("CLICOLOR_FORCE", "1").run();
        let shown = format!("{}{}", ran.stdout, ran.stderr).replace('\n', "");
        assert!(
            !shown.is_empty() && shown.bytes().all(|byte| (b' '..=b'~').contains(&byte)),
            "{ran}"
        );
    }
    assert_eq!(bundles(&sandbox, "a.a")[0]["entries"][0]["target"], wicked);
}
