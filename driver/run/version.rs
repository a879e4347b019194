//! What `--version` prints after clang's banner.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use crate::invocation::{Environment, Invocation, hipcc, word};
use crate::toolchain::{Toolchain, present_gpus};

/// fatcc's version, and all that shapes an object without being on the command line. A cache in
/// front of fatcc that hashes this text gives no stale hit.
pub fn describe(invocation: &Invocation, toolchain: &Toolchain) -> Vec<u8> {
    let mut lines = vec![OsString::from(concat!("fatcc ", env!("CARGO_PKG_VERSION")))];
    if let Ok(rocm) = toolchain.rocm() {
        let hip = rocm.hip().map_or(String::new(), |hip| format!(" (HIP {})", hip.build));
        lines.push(word([&"ROCm: ", &rocm.root, &hip]));
    }
    if invocation.program.is_hipcc() {
        lines.extend(present_gpus().iter().map(|gpu| format!("GPU: {gpu}").into()));
    }
    [ended(lines), variables(&invocation.environment)].concat()
}

/// A line for each variable that is set and changes an object.
pub fn variables(environment: &Environment) -> Vec<u8> {
    let setting = |name: &&str| Some(word([name, &"=", &environment.get(name)?]));
    ended(hipcc::OUTPUT_VARIABLES.iter().filter_map(setting))
}

fn ended(lines: impl IntoIterator<Item = OsString>) -> Vec<u8> {
    lines.into_iter().flat_map(|line| word([&line, &"\n"]).into_vec()).collect()
}
