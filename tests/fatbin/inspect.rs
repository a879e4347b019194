//! `fatctl inspect` on all that clang writes.

use serde_json::json;

use super::samples::*;
use crate::support::{BARE, BARE_KERNEL, CLANGS, FATCTL, Sandbox};

const BOTH: &str = "gfx1030 gfx906:xnack-";

#[test]
fn reads_what_each_clang_writes() {
    let sandbox = sources();
    for clang in CLANGS {
        for (flags, format, content) in [
            ("-c", "binary", "code-object"),
            ("-c --cuda-device-only", "binary", "code-object"),
            ("-c -fgpu-rdc", "rdc", "bitcode"),
            ("-c -fgpu-rdc -flto", "binary", "bitcode"),
            ("-c -fgpu-rdc --offload-new-driver", "offload-binary", "bitcode"),
            ("-E", "text", "other"),
            ("-S -fgpu-rdc", "text", "other"),
            ("-S -fgpu-rdc -emit-llvm", "text", "other"),
        ] {
            sandbox.clang(clang, &format!("{TWO_GPUS} {flags} a.hip -o out")).ok();
            assert_eq!(targets(&sandbox, "out"), [BOTH], "{clang} {flags}");
            let bundle = &bundles(&sandbox, "out")[0];
            assert_eq!(bundle["format"], format, "{clang} {flags}");
            assert_eq!(bundle["entries"][0]["content"], content, "{clang} {flags}");
        }
    }
}

#[test]
fn finds_every_bundle_of_libraries_and_archives() {
    let sandbox = sources();
    sandbox.clang(15, &format!("{TWO_GPUS} -fPIC -c a.hip")).ok();
    sandbox.clang(22, &format!("{TWO_GPUS} -fPIC --offload-compress -c b.hip")).ok();
    sandbox.clang(19, "-shared a.o b.o -o both.so").ok();
    sandbox.write("notes.txt", "no object").write("lib/keep", "");
    sandbox.tool("ar", "rc both.a a.o notes.txt b.o").ok();
    sandbox.tool("ar", "rcT lib/thin.a a.o b.o").ok();

    for file in ["both.so", "both.a", "lib/thin.a"] {
        let found = bundles(&sandbox, file);
        let kernel = |index: usize| &found[index]["entries"][0]["kernels"][0];
        assert_eq!(kernel(0)["symbol"], BARE_KERNEL);
        assert_eq!(kernel(1)["name"], "other(float*, float)");
        assert_eq!(found[1]["compression"], json!({"version": 3, "method": "zstd"}));
        sandbox.fatctl("inspect").arg(file).silent().prints("2 bundles, 1 compressed");
    }
    assert_eq!(bundles(&sandbox, "both.a")[1]["member"], "b.o");
    assert_eq!(targets(&sandbox, "a.o both.so"), [BOTH; 3]);

    std::fs::remove_file(sandbox.path("b.o")).unwrap();
    sandbox.fatctl("inspect lib/thin.a").fails().says("b.o").says("a member of a thin archive");
}

#[test]
fn reads_every_compressed_header_in_a_row() {
    let plain = fat_binary(&["gfx1030"]);
    let kinds = [(1, 0), (1, 1), (2, 0), (2, 1), (3, 0), (3, 1)];
    let row = kinds.map(|(version, method)| compressed(&plain, version, method)).concat();
    let sandbox = Sandbox::new();
    sandbox.write("row", row);
    let found = bundles(&sandbox, "row");
    assert_eq!(found.len(), kinds.len());
    for (bundle, (version, method)) in found.iter().zip(kinds) {
        let method = ["zlib", "zstd"][usize::from(method)];
        assert_eq!(bundle["compression"], json!({"version": version, "method": method}));
        assert_eq!(bundle["entries"][0]["kernels"][0]["symbol"], BARE_KERNEL);
    }
}

#[test]
fn reads_every_code_object_version() {
    let sandbox = sources();
    for (clang, version) in [(15, 2), (15, 3), (15, 4), (19, 5), (22, 6)] {
        let flags = format!("--offload-arch=gfx900:xnack- -mcode-object-version={version}");
        sandbox.clang(clang, &format!("{BARE} {flags} {DEVICE_ONLY} a.hip -o a.co")).ok();
        let entry = &bundles(&sandbox, "a.co")[0]["entries"][0];
        assert_eq!(entry["target"], "gfx900:xnack-");
        assert_eq!(entry["code_object_version"], version);
        assert_eq!(entry["kernels"][0]["symbol"], BARE_KERNEL);
        assert!(entry["kernels"][0]["vgprs"].as_u64() > Some(0));
    }
}

#[test]
fn counts_the_kernels_of_every_part_of_an_rdc_link() {
    let sandbox = sources();
    let link = "-fgpu-rdc --hip-link -no-hip-rt -fPIC -shared a.hip b.hip -o both.so";
    sandbox.clang(22, &format!("{TWO_GPUS} {link}")).ok();
    assert_eq!(items(&bundles(&sandbox, "both.so")[0]["entries"][0]["kernels"]).len(), 2);
    let table = sandbox.fatctl("inspect both.so").silent().stdout;
    assert!(table.lines().skip(2).all(|row| row.ends_with(" 2")), "{table}");
}

#[test]
fn the_table_sums_each_gpu() {
    let sandbox = Sandbox::new();
    let bitcode = |size: usize| [b"BC\xc0\xde".to_vec(), vec![1; size - 4]].concat();
    let first = plain(&[(id("gfx90a:xnack+"), bitcode(1024)), (id("gfx1030"), bitcode(3072))]);
    sandbox.write("row", [first, plain(&[(id("gfx1030"), bitcode(4096))])].concat());
    insta::assert_snapshot!(sandbox.fatctl("inspect row").silent().stdout, @r"
    row: 16.00 KiB, 2 bundles
      GPU            CODE         SIZE  SHARE  KERNELS  BUNDLES
      gfx1030        bitcode  7.00 KiB  43.8%        -        2
      gfx90a:xnack+  bitcode  1.00 KiB   6.2%        -        1
    ");
}

const OPENCL: &str = "
__attribute__((reqd_work_group_size(8, 4, 1), work_group_size_hint(2, 1, 1), vec_type_hint(float4)))
kernel void f(global const float* restrict in, local int* shared, read_only image2d_t image,
              int n, global volatile int* out, read_only pipe int feed) {
  local volatile int tile[100];
  volatile int own[50];
  out[0] = in[n] + shared[0] + tile[n] + own[n];
}";

#[test]
fn shows_all_that_the_metadata_says_of_a_kernel() {
    let sandbox = Sandbox::new();
    sandbox.write("f.cl", OPENCL);
    let flags =
        "--target=amdgcn-amd-amdhsa -mcpu=gfx90a -nogpulib -cl-std=CL2.0 -cl-kernel-arg-info";
    sandbox.clang(19, &format!("{flags} f.cl -o f.co")).ok();
    sandbox.clang(19, &format!("{flags} -c f.cl")).ok();
    for file in ["f.co", "f.o"] {
        let ran = sandbox.fatctl("inspect --args").arg(file).silent();
        ran.prints("gfx90a: v5, 1 kernel\n  f\n")
            .prints("SGPR spills 0, VGPR spills 0, LDS 400 B, scratch 2")
            .prints("required workgroup 8x4x1, workgroup hint 2x1x1, vector type hint float4")
            .prints("arg 0: global const float* restrict in (global_buffer, offset 0, size 8")
            .prints(
                "arg 1: local int* shared (dynamic_shared_pointer, offset 8, size 4, aligned to 4)",
            )
            .prints("arg 2: read_only image2d_t image")
            .prints("arg 4: global volatile int* out")
            .prints("pipe int feed");
    }
    let kernel = &bundles(&sandbox, "f.co")[0]["entries"][0]["kernels"][0];
    let by_value =
        json!({"name": "n", "size": 4, "offset": 24, "kind": "by_value", "type_name": "int"});
    assert_eq!(kernel["args"][3], by_value);
    assert_eq!(items(&kernel["args"]).len(), 6);
    assert_eq!(kernel["reqd_workgroup_size"], json!([8, 4, 1]));
}

#[test]
fn filters_by_gpu_and_by_name() {
    let sandbox = sources();
    sandbox.clang(19, &format!("{TWO_GPUS} -c a.hip b.hip")).ok();
    sandbox.tool("ar", "rc both.a a.o b.o").ok();
    let ran = sandbox.fatctl("inspect both.a --target gfx906 --name other(float").silent();
    ran.prints("both.a, bundle 2 (b.o), gfx906:xnack-: v5, 1 kernel")
        .omits("gfx1030")
        .omits("scale");
    sandbox.fatctl("inspect both.a --name absent").fails().says("no kernel's name contains");
    let ran = sandbox.fatctl("inspect both.a --target gfx906:xnack+").fails();
    ran.says("no code for gfx906:xnack+; choose from gfx1030, gfx906:xnack-");
}

#[test]
fn a_bad_file_does_not_hide_the_others() {
    let sandbox = Sandbox::new();
    sandbox.write("good", fat_binary(&["gfx1030"]));
    let ran = sandbox.fatctl("inspect --json absent good").fails();
    ran.says("cannot read absent");
    let document: serde_json::Value = serde_json::from_str(&ran.stdout).unwrap();
    assert_eq!(document["bundles"][0]["file"], "good");
}

#[test]
fn listing_leaves_payloads_unread() {
    let sandbox = Sandbox::new();
    let size = 5 << 30;
    sandbox
        .write("huge", [table(&[(4096, size, &id("gfx1030"))]), code_object("gfx1030")].concat());
    let file = std::fs::File::options().write(true).open(sandbox.path("huge")).unwrap();
    file.set_len(4096 + size).unwrap();
    sandbox.fatctl("inspect huge").silent().prints("5.00 GiB  100.0%        1");
    assert!(peak_memory(&sandbox, "inspect huge") < 40);
}

#[test]
fn memory_follows_the_largest_bundle() {
    let sandbox = Sandbox::new();
    let bundle = plain(&[(id("gfx906"), vec![1; 2 << 20]), (id("gfx1030"), vec![2; 1 << 20])]);
    sandbox.write("plain", bundle.repeat(30)).write("packed", compressed(&bundle, 2, 1).repeat(30));
    for line in ["inspect packed", "extract plain -o out", "thin plain --target gfx906 -o thin"] {
        assert!(peak_memory(&sandbox, line) < 40, "{line}");
    }
}

#[test]
fn a_terminal_sees_progress() {
    let sandbox = Sandbox::new();
    sandbox.write("row", fat_binary(&["gfx906", "gfx1030"]).repeat(3));
    sandbox.write("a.co", code_object("gfx906"));
    for (line, activity) in [
        ("inspect row", "Reading"),
        ("extract row -o out", "Extracting"),
        ("thin row --target gfx906 -o thin", "Thinning"),
        ("bundle a.co --compress -o packed", "Compressing"),
    ] {
        let on_terminal = sandbox.tool("script", "-qe /dev/null -c").env("TERM", "xterm");
        on_terminal.env("FATCTL", FATCTL).arg(format!("\"$FATCTL\" {line}")).ok().prints(activity);
    }
}
