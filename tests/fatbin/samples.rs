//! Files to look into: some from clang, and some laid out by hand.

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::Mutex;

use md5::{Digest, Md5};
use serde_json::Value;

use crate::support::{BARE, BARE_SOURCE, Sandbox};

/// The flags for a HIP compile without headers, for two GPUs.
pub const TWO_GPUS: &str =
    "-nogpuinc -nogpulib -fhip-new-launch-api --offload-arch=gfx906:xnack- --offload-arch=gfx1030";

/// A sandbox with `a.hip` and `b.hip`, whose kernels are `scale` and `other`.
pub fn sources() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("a.hip", BARE_SOURCE).write("b.hip", BARE_SOURCE.replace("scale", "other"));
    sandbox
}

/// The code object of `BARE_SOURCE` for `target`, compiled once for all tests.
pub fn code_object(target: &str) -> Vec<u8> {
    static BUILT: Mutex<BTreeMap<String, Vec<u8>>> = Mutex::new(BTreeMap::new());
    let build = || {
        let version = if target.contains("generic") { 6 } else { 4 };
        let flags = format!("--offload-arch={target} -mcode-object-version={version}");
        let sandbox = sources();
        sandbox.clang(22, &format!("{BARE} {flags} {DEVICE_ONLY} a.hip -o a.co")).ok();
        sandbox.read("a.co")
    };
    BUILT.lock().unwrap().entry(target.to_owned()).or_insert_with(build).clone()
}

/// The flags that make clang write a bare code object.
pub const DEVICE_ONLY: &str = "--cuda-device-only --no-gpu-bundle-output -c";

pub fn id(target: &str) -> String {
    format!("hipv4-amdgcn-amd-amdhsa--{target}")
}

/// A plain bundle with whatever table is given: an offset, a size and an id for each entry.
pub fn table(rows: &[(u64, u64, &str)]) -> Vec<u8> {
    let mut bytes = b"__CLANG_OFFLOAD_BUNDLE__".to_vec();
    bytes.extend((rows.len() as u64).to_le_bytes());
    for &(offset, size, id) in rows {
        bytes.extend([offset, size, id.len() as u64].map(u64::to_le_bytes).concat());
        bytes.extend(id.as_bytes());
    }
    bytes.resize(4096, 0);
    bytes
}

/// A sound plain bundle of ids and payloads.
pub fn plain(entries: &[(String, Vec<u8>)]) -> Vec<u8> {
    let (mut rows, mut payloads) = (Vec::new(), Vec::new());
    for (id, payload) in entries {
        rows.push((4096 + payloads.len() as u64, payload.len() as u64, id.as_str()));
        payloads.extend(payload);
    }
    [table(&rows), payloads].concat()
}

/// A plain bundle with a real code object for each of `targets`.
pub fn fat_binary(targets: &[&str]) -> Vec<u8> {
    plain(&Vec::from_iter(targets.iter().map(|target| (id(target), code_object(target)))))
}

/// `plain` under a header of `version`, compressed by `method`: 0 for zlib, 1 for zstd.
pub fn compressed(plain: &[u8], version: u16, method: u16) -> Vec<u8> {
    let body = if method == 0 {
        let mut zlib = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
        zlib.write_all(plain).unwrap();
        zlib.finish().unwrap()
    } else {
        zstd::bulk::compress(plain, 1).unwrap()
    };
    let sizes = match version {
        1 => (plain.len() as u32).to_le_bytes().to_vec(),
        2 => [24 + body.len(), plain.len()].map(|size| (size as u32).to_le_bytes()).concat(),
        _ => [32 + body.len(), plain.len()].map(|size| (size as u64).to_le_bytes()).concat(),
    };
    let hash = &Md5::digest(plain)[..8];
    [b"CCOB", &version.to_le_bytes()[..], &method.to_le_bytes(), &sizes, hash, &body].concat()
}

/// The bundles that `fatctl inspect --json` finds, given the rest of its command line.
#[track_caller]
pub fn bundles(sandbox: &Sandbox, line: &str) -> Vec<Value> {
    let ran = sandbox.fatctl(&format!("inspect --json {line}")).silent();
    let document: Value = serde_json::from_str(&ran.stdout).unwrap();
    items(&document["bundles"]).to_vec()
}

#[track_caller]
pub fn items(array: &Value) -> &[Value] {
    array.as_array().unwrap()
}

/// The sorted targets of each bundle, joined by spaces.
#[track_caller]
pub fn targets(sandbox: &Sandbox, line: &str) -> Vec<String> {
    let of_bundle = |bundle: &Value| {
        let entries = items(&bundle["entries"]).iter();
        let mut targets: Vec<_> = entries.map(|entry| entry["target"].as_str().unwrap()).collect();
        targets.sort();
        targets.join(" ")
    };
    bundles(sandbox, line).iter().map(of_bundle).collect()
}

/// Runs fatctl, and returns the most memory that it held, in MiB.
#[track_caller]
pub fn peak_memory(sandbox: &Sandbox, line: &str) -> u64 {
    sandbox.tool("time", "-f %M -o peak").arg(crate::support::FATCTL).line(line).ok();
    sandbox.text("peak").trim().parse::<u64>().unwrap() / 1024
}
