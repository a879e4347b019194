//! The plan where no temporary file can be written anywhere, as in a read-only container.

use anyhow::Result;

use super::{Plan, Planner, passthrough, plan_command};
use crate::invocation::{Invocation, Phase};
use crate::toolchain::Toolchain;

/// Leaves to clang what it may do without a temporary file. Any other command gets its usual plan,
/// which the cache may serve, and which otherwise fails with advice.
pub fn plan_without_scratch(
    invocation: &Invocation,
    toolchain: &Toolchain,
    color: bool,
) -> Result<Plan> {
    let joins_passes = invocation.compiles_hip() && invocation.phase >= Phase::Assembly;
    let has_opencl = invocation.sources().any(|source| source.language.is_opencl());
    if joins_passes || has_opencl || invocation.phase == Phase::Link {
        return plan_command(invocation, toolchain, color);
    }
    let mut planner = Planner::new(invocation, toolchain, color);
    passthrough::plan(&mut planner, "there is no place for temporary files".into())?;
    Ok(planner.plan)
}
