//! Listing and extracting a large library: Debian's librocsparse0.

use std::fs;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::process::Stdio;

use serde_json::Value;

use crate::harness::{Bench, FATCTL, time};

const ROUNDS: usize = 9;

pub fn run(bench: &Bench) {
    let found = output(bench, "clang-19", "-print-file-name=librocsparse.so.0");
    let library = PathBuf::from(String::from_utf8(found).unwrap().trim());
    assert!(library.is_absolute(), "librocsparse0 is missing; `make bench` installs it");
    std::os::unix::fs::symlink(library, bench.path("library")).unwrap();

    bench.compare(
        "List librocsparse",
        "5x",
        ROUNDS,
        &mut |_| time(&mut bench.command(FATCTL, "inspect library")),
        &mut [("roc-obj-ls", &mut |_| time(&mut bench.command("roc-obj-ls", "library")))],
    );

    // No other tool answers these, so the yardstick is one that only reads each byte.
    for line in
        ["inspect --kernels", "inspect --sort spills --top 20", "inspect --sizes", "diff library"]
    {
        let ours = &mut |_| time(bench.command(FATCTL, line).arg("library").stdout(Stdio::null()));
        let md5sum = &mut |_| time(&mut bench.command("md5sum", "library"));
        bench.compare(line, "a few seconds", 3, ours, &mut [("md5sum", md5sum)]);
    }

    // The bundler reads only a bare bundle, so both get one.
    let mut bundles = bundles(bench);
    bundles.sort_by_key(|bundle| bundle["size"].as_u64());
    for (which, bundle) in
        [("median", &bundles[bundles.len() / 2]), ("largest", &bundles[bundles.len() - 1])]
    {
        let ids = cut_out(bench, bundle);
        extract(bench, &format!("Extract all GPUs from its {which} bundle"), &ids);
        extract(bench, &format!("Extract one GPU from its {which} bundle"), &ids[..1]);
    }
}

fn output(bench: &Bench, program: &str, line: &str) -> Vec<u8> {
    let output = bench.command(program, line).output().unwrap();
    assert!(output.status.success(), "{program} {line}");
    output.stdout
}

fn bundles(bench: &Bench) -> Vec<Value> {
    let json = output(bench, FATCTL, "inspect --json library");
    let mut document: Value = serde_json::from_slice(&json).unwrap();
    serde_json::from_value(document["bundles"].take()).unwrap()
}

/// Copies one of the library's bundles to the file `bundle`, and returns its device ids.
fn cut_out(bench: &Bench, bundle: &Value) -> Vec<String> {
    let mut bytes = vec![0; bundle["size"].as_u64().unwrap() as usize];
    let library = fs::File::open(bench.path("library")).unwrap();
    library.read_exact_at(&mut bytes, bundle["offset"].as_u64().unwrap()).unwrap();
    bench.write("bundle", bytes);
    let entries = bundle["entries"].as_array().unwrap();
    entries.iter().map(|entry| entry["id"].as_str().unwrap().to_owned()).collect()
}

fn extract(bench: &Bench, scenario: &str, ids: &[String]) {
    let targets = ids.join(",");
    let outputs: String = ids.iter().map(|id| format!(" -output=out/{id}")).collect();
    let round = |program: &str, line: &str| {
        bench.remove("out");
        fs::create_dir(bench.path("out")).unwrap();
        let times = time(&mut bench.command(program, line));
        assert_eq!(fs::read_dir(bench.path("out")).unwrap().count(), ids.len());
        times
    };
    // Bundler 22 refuses the host id that clang 15 wrote into this library.
    let unbundle = format!("-unbundle -type=o -input=bundle -targets={targets}{outputs}");
    bench.compare(
        scenario,
        "3x",
        ROUNDS,
        &mut |_| round(FATCTL, &format!("extract bundle --target {targets} -o out")),
        &mut [
            ("clang-offload-bundler 15", &mut |_| round("clang-offload-bundler-15", &unbundle)),
            ("clang-offload-bundler 19", &mut |_| round("clang-offload-bundler-19", &unbundle)),
        ],
    );
}
