//! Libraries whose device code lies in kpack archives, as ROCm ships its own.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use super::bad_input::{assert_refused, with};
use super::samples::*;
use crate::support::Sandbox;

const LIBRARY: &str = "rocm/lib/libk.so";

/// An archive with the code object of each target, under the name of its bundle.
fn archive(is_compressed: bool, entries: &[(&str, &str)]) -> Vec<u8> {
    archive_with(is_compressed, entries, |_| {})
}

fn archive_with(is_compressed: bool, entries: &[(&str, &str)], change: fn(&mut Value)) -> Vec<u8> {
    let (mut body, mut blobs, mut toc) = (Vec::new(), Vec::new(), json!({}));
    body.extend((entries.len() as u32).to_le_bytes());
    for (ordinal, &(bundle, target)) in entries.iter().enumerate() {
        let mut code = code_object(target);
        toc[bundle][target] =
            json!({"type": "hsaco", "ordinal": ordinal, "original_size": code.len()});
        if is_compressed {
            code = zstd::bulk::compress(&code, 1).unwrap();
            body.extend((code.len() as u32).to_le_bytes());
        }
        blobs.push(json!({"offset": 16 + body.len(), "size": code.len()}));
        body.extend(code);
    }
    let mut table = match is_compressed {
        true => {
            json!({"compression_scheme": "zstd-per-kernel", "zstd_offset": 16, "zstd_size": body.len()})
        }
        false => json!({"compression_scheme": "none", "blobs": blobs}),
    };
    table["toc"] = toc;
    change(&mut table);
    let (offset, table) =
        ((16 + body.len() as u64).to_le_bytes(), rmp_serde::to_vec(&table).unwrap());
    [&b"KPAK\x01\0\0\0"[..], &offset, &body, &table].concat()
}

/// A library with a record, a reference and an empty `.hip_fatbin`, and no archive yet.
fn with_library() -> Sandbox {
    let sandbox = Sandbox::new();
    let paths = ["../.kpack/k_@GFXARCH@.kpack", "extra.kpack"];
    let reference = json!({"kernel_name": "lib/libk.so", "kpack_search_paths": paths});
    let assembly = r#"
        .section .hip_fatbin,"a",@nobits; .skip 4096
        .section .rocm_kpack_ref,"a"; reference: .incbin "reference"
        .section .hipFatBinSegment,"aw"; .ascii "HIPK"; .long 1; .quad reference, 0
        .section .note.GNU-stack,"",@progbits"#;
    sandbox.write("reference", rmp_serde::to_vec(&reference).unwrap()).write("k.s", assembly);
    sandbox.write(LIBRARY, "").clang(19, "-shared -nostdlib k.s -o").arg(LIBRARY).silent();
    sandbox
}

fn with_archives() -> Sandbox {
    let sandbox = with_library();
    let (first, second) = ("lib/libk.so#0", "lib/libk.so#10");
    let for_906 = [(first, "gfx906:xnack-"), (second, "gfx906"), ("lib/other.so#0", "gfx906")];
    sandbox
        .write("rocm/.kpack/k_gfx906.kpack", archive(true, &for_906))
        .write("rocm/lib/extra.kpack", archive(false, &[(first, "gfx1030")]))
        // The runtime would open neither of these for gfx1250.
        .write("rocm/.kpack/k_gfx900.kpack", archive(true, &[(first, "gfx1250")]))
        .write("rocm/.kpack/k_test_gfx1250.kpack", archive(true, &[(first, "gfx1250")]));
    sandbox
}

#[test]
fn the_code_is_found_from_the_library_s_real_directory() {
    let sandbox = with_archives();
    symlink(LIBRARY, sandbox.path("link.so")).unwrap();
    assert_eq!(targets(&sandbox, "link.so"), ["gfx1030 gfx906:xnack-", "gfx906"]);
    let bundle = &bundles(&sandbox, LIBRARY)[0];
    assert_eq!((&bundle["format"], &bundle["compressed"]), (&json!("kpack"), &json!(true)));
    let (entry, extra) = (&bundle["entries"][0], sandbox.path("rocm/lib/extra.kpack"));
    assert_eq!(entry["archive"], extra.canonicalize().unwrap().to_str().unwrap());
    assert_eq!(entry["kernels"][0]["name"], "scale(float*, float)");
    sandbox.fatctl("inspect link.so").silent().prints("2 bundles").prints("k_gfx906.kpack\n");

    sandbox.fatctl("inspect link.so --runs-on gfx906:xnack-").silent();
    let ran = sandbox.fatctl("inspect link.so --runs-on gfx1030").fails();
    ran.prints("bundle 2: it has code only for gfx906").prints("install that GPU's kpack archive");

    sandbox.fatctl("extract link.so -o out").silent();
    assert_eq!(sandbox.list("out"), ["gfx1030.1.co", "gfx906.2.co", "gfx906_xnack-.1.co"]);
    assert!(sandbox.read("out/gfx1030.1.co") == code_object("gfx1030"));
    assert!(sandbox.read("out/gfx906_xnack-.1.co") == code_object("gfx906:xnack-"));
}

#[test]
fn the_runtime_s_variables_name_other_archives() {
    let sandbox = with_archives();
    sandbox.write("new.kpack", archive(true, &[("lib/libk.so#0", "gfx1250")]));
    let inspect =
        |name| sandbox.fatctl("inspect").arg(LIBRARY).env(name, "gone:new.kpack").silent();
    inspect("ROCM_KPACK_PATH").prints("gfx1250").omits("gfx906");
    inspect("ROCM_KPACK_PATH_PREFIX").prints("gfx1250").prints("gfx906");
}

#[test]
fn an_archive_is_read_by_itself_and_nothing_is_thinned() {
    let (sandbox, archive) = (with_archives(), "rocm/.kpack/k_gfx906.kpack");
    let members = bundles(&sandbox, archive).into_iter().map(|bundle| bundle["member"].clone());
    assert_eq!(Vec::from_iter(members), ["lib/libk.so#0", "lib/libk.so#10", "lib/other.so#0"]);
    for file in [LIBRARY, archive] {
        let ran = sandbox.fatctl("thin --target gfx906 -o thin").arg(file).fails();
        ran.says("lies in kpack archives").says("remove the other GPUs' archives");
        assert!(!sandbox.path("thin").exists());
    }
}

#[test]
fn a_missing_or_damaged_archive_is_named() {
    let sandbox = with_library();
    for line in ["inspect", "inspect --runs-on gfx906", "extract -o out"] {
        let ran = sandbox.fatctl(line).arg(LIBRARY).fails();
        ran.says("there is none at").says(".kpack/k_@GFXARCH@.kpack").says("ROCM_KPACK_PATH");
    }
    assert_refused(&sandbox, LIBRARY, "lies in kpack archives");

    let own = [("lib/libk.so#0", "gfx906")];
    let (sound, changed) = (archive(true, &own), |change| archive_with(true, &own, change));
    fn row(table: &mut Value) -> &mut Value {
        &mut table["toc"]["lib/libk.so#0"]["gfx906"]
    }
    for (bytes, message) in [
        (
            archive(true, &[("lib/other.so#0", "gfx906")]),
            "under the name lib/libk.so, which is not in",
        ),
        (b"something else".to_vec(), "no kpack archive"),
        (with(&sound, 4, &[2]), "unknown kpack version 2"),
        (with(&sound, 8, &[0xff; 8]), "cut short"),
        (with(&sound, 16, &[0xff; 4]), "cut short"),
        (with(&sound, 24, b"????"), "the code for gfx906 in"),
        (sound[..sound.len() - 3].to_vec(), "damaged or cut short"),
        (
            changed(|table| table["compression_scheme"] = json!("lz\x1b")),
            r#"compression "lz\u{1b}""#,
        ),
        (changed(|table| table["zstd_size"] = json!(u64::MAX)), "out of range"),
        (changed(|table| row(table)["ordinal"] = json!(1)), "out of range"),
        (changed(|table| row(table)["original_size"] = json!(7)), "the wrong size"),
    ] {
        sandbox.write("rocm/lib/extra.kpack", bytes);
        sandbox.fatctl("inspect").arg(LIBRARY).fails().says("extra.kpack").says(message);
    }
}
