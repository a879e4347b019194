//! hipcc and hipconfig on the SPIR-V platform, where chipStar's own programs do the work.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};

use super::hipcc::exit_code;
use crate::invocation::{Environment, Personality};
use crate::toolchain::{is_fatcc, listed, search_dirs};

/// From chipStar's `bin`. It tells that hipcc from AMD's, which knows no such platform.
const RUNTIME: &str = "../lib/libCHIP.so";

pub fn is_chosen(environment: &Environment) -> bool {
    environment.get("HIP_PLATFORM").is_some_and(|name| name == "spirv")
}

/// Runs chipStar's program of the same kind, from `HIP_PATH` or else from `PATH`.
pub fn run(kind: Personality, argv: &[OsString], environment: &Environment) -> Result<ExitCode> {
    let name = match kind {
        Personality::Hipconfig => "hipconfig",
        Personality::LinkerHelper => "hipcc_cmake_linker_helper",
        _ => "hipcc",
    };
    let named = environment.path("HIP_PATH").map(|root| environment.cwd.join(root).join("bin"));
    let dirs: Vec<_> = named.into_iter().chain(search_dirs(environment)).collect();
    let is_chipstars = |program: &Path| {
        let real = program.canonicalize();
        real.is_ok_and(|real| real.with_file_name(RUNTIME).exists()) && !is_fatcc(program)
    };
    let program = dirs.iter().map(|dir| dir.join(name)).find(|program| is_chipstars(program));
    let program = program.with_context(|| {
        format!(
            "HIP_PLATFORM is spirv, but chipStar's {name} is not in {}; set HIP_PATH to \
             chipStar's root, or unset HIP_PLATFORM",
            listed(&dirs)
        )
    })?;
    exit_code(Command::new(program).args(argv))
}
