//! The main job: HIP to a fat binary.

mod diagnostics;
mod failures;
mod host_options;
mod installs;
mod interruption;
mod memory;
mod neighbours;
mod new_driver;
mod newest;
mod options;
mod outputs;
mod parallel;
mod plans;
pub mod same_code;
mod side_outputs;
mod stages;
mod toolchain;

use crate::support::{BARE_SOURCE, Sandbox};

pub const SAXPY: &str = include_str!("../../examples/saxpy.hip");
pub const SAXPY_KERNEL: &str = "_Z5saxpyifPKfPf";

/// A sandbox with `a.hip`, which needs no header.
pub fn bare() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("a.hip", BARE_SOURCE);
    sandbox
}
