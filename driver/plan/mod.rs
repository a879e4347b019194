//! An `Invocation` and a `Toolchain` become a [`Plan`]: the baseline graph, which does what clang would.

mod bundler;
mod command;
mod depfile;
mod link;
mod lower;
mod mixing;
mod opencl;
mod order;
mod passthrough;
mod planner;
mod precompiled;
mod rdc;
mod source;
mod steps;
mod tool;
mod unit_id;
mod warnings;

pub use command::plan_command;
pub use mixing::mixed_installs;
pub use opencl::opencl_passes;
pub use passthrough::argv_for_clang;
pub use planner::Plan;
use planner::{Halt, Planner};
#[cfg(test)]
mod tests;
