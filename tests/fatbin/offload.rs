//! Version 2 of the offload binary, which no release of clang in `CLANGS` writes.

use super::bad_input::{assert_refused, with};
use super::samples::*;
use crate::support::Sandbox;

/// The flag of an entry that has no image.
const METADATA: u64 = 1;

/// A binary with an entry for each target: HIP's code object, or metadata if the target is empty.
fn binary(targets: &[&str]) -> Vec<u8> {
    let words = |words: &[u64]| Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes()));
    let count = targets.len() as u64;
    let (pairs_start, data_start) = (32 + 40 * count, 32 + (40 + 3 * 24) * count);
    let (mut pairs, mut data, mut entries) = (Vec::new(), Vec::new(), Vec::new());
    let mut add = |bytes: &[u8]| {
        data.extend([bytes, b"\0"].concat());
        [data_start + (data.len() - bytes.len() - 1) as u64, bytes.len() as u64]
    };
    for target in targets {
        let strings: [(&str, &[u8]); 3] = [
            ("triple", b"amdgcn-amd-amdhsa"),
            ("blob", b"\xff\0\xfe"),
            ("arch", target.as_bytes()),
        ];
        for (key, value) in strings {
            pairs.extend(words(&[&add(key.as_bytes())[..1], &add(value)].concat()));
        }
    }
    for (index, target) in (0..).zip(targets) {
        let (flags, image) =
            if target.is_empty() { (METADATA, Vec::new()) } else { (0, code_object(target)) };
        entries.extend(words(&[1 | 4 << 16 | flags << 32, pairs_start + index * 3 * 24, 3]));
        entries.extend(words(&add(&image)));
    }
    data.resize(data.len().next_multiple_of(8), 0);
    let header = words(&[data_start + data.len() as u64, 32, count]);
    [&b"\x10\xff\x10\xad\x02\0\0\0"[..], &header, &entries, &pairs, &data].concat()
}

#[test]
fn each_binary_is_a_bundle_that_can_be_read_and_thinned() {
    let sandbox = Sandbox::new();
    let row = [binary(&["gfx906:xnack-", "", "gfx1030"]), binary(&["gfx1250", "gfx1030"])].concat();
    sandbox.write("row", row).write("empty.c", "").clang(19, "-c empty.c").ok();
    sandbox.tool("objcopy", "--add-section .llvm.offloading=row empty.o a.o").ok();
    for file in ["row", "a.o"] {
        assert_eq!(targets(&sandbox, file), ["gfx1030 gfx906:xnack-", "gfx1030 gfx1250"]);
        let bundle = &bundles(&sandbox, file)[0];
        assert_eq!(bundle["format"], "offload-binary");
        assert_eq!(bundle["entries"][1]["id"], "hip-amdgcn-amd-amdhsa--gfx1030");
        sandbox.fatctl("inspect --runs-on gfx1030").arg(file).silent();
        sandbox.fatctl("inspect --runs-on gfx906:xnack-").arg(file).fails().prints("bundle 2");

        sandbox.fatctl("thin --target gfx1030 -o thin").arg(file).ok();
        assert_eq!(targets(&sandbox, "thin"), ["gfx1030", "gfx1030"]);
        assert!(sandbox.read("thin").len() < sandbox.read(file).len() * 2 / 3);
        sandbox.fatctl("extract thin -o out").silent();
        for name in ["out/gfx1030.1.co", "out/gfx1030.2.co"] {
            assert!(sandbox.read(name) == code_object("gfx1030"));
        }
    }
}

#[test]
fn damage_is_refused() {
    let (sandbox, sound) = (Sandbox::new(), binary(&["gfx906", "gfx1030"]));
    let changed = |offset, words: &[u64]| {
        with(&sound, offset, &Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes())))
    };
    for (bytes, message) in [
        (changed(24, &[u64::MAX]), "past the limit of 4096"),
        (changed(24, &[4000]), "out of range"),
        (changed(32 + 2 * 40 + 16, &[u64::MAX]), "out of range"),
        (changed(32 + 24, &[0, sound.len() as u64]), "images of an offload binary overlap"),
        (sound[..sound.len() - 8].to_vec(), "cut short"),
    ] {
        assert_refused(sandbox.write("bad", bytes), "bad", message);
    }
}
