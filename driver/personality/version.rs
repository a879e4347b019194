//! What `--version` prints after clang's banner.

use super::translate::OUTPUT_VARIABLES;
use crate::invocation::{Environment, Invocation, word};
use crate::toolchain::{Toolchain, present_gpus};

/// fatcc's version, and all that shapes an object without being on the command line. A cache in
/// front of fatcc that hashes this text gives no stale hit.
pub fn describe(invocation: &Invocation, toolchain: &Toolchain) -> Vec<u8> {
    let mut text = Vec::from(concat!("fatcc ", env!("CARGO_PKG_VERSION"), "\n"));
    if let Ok(rocm) = toolchain.rocm() {
        let hip = rocm.hip().map_or(String::new(), |hip| format!(" (HIP {})", hip.build));
        text.extend(word([&"ROCm: ", &rocm.root, &hip, &"\n"]).into_encoded_bytes());
    }
    if invocation.program.is_hipcc() {
        text.extend(present_gpus().iter().flat_map(|gpu| format!("GPU: {gpu}\n").into_bytes()));
    }
    [text, variables(&invocation.environment)].concat()
}

/// A line for each variable that is set and changes an object.
pub fn variables(environment: &Environment) -> Vec<u8> {
    let line = |name: &&str| Some(word([name, &"=", &environment.get(name)?, &"\n"]));
    OUTPUT_VARIABLES.iter().filter_map(line).flat_map(|line| line.into_encoded_bytes()).collect()
}
