//! An `Invocation` and a `Toolchain` become a [`Plan`]: the baseline graph, which does what clang would.

mod bundler;
mod command;
mod compile_database;
mod depfile;
mod derived_names;
mod link;
mod lower;
mod mixing;
mod no_scratch;
mod opencl;
mod order;
mod passthrough;
mod planner;
mod precompiled;
mod rdc;
mod source;
mod steps;
mod time_trace;
mod tool;
mod unit_id;
mod warnings;

pub use command::plan_command;
pub use mixing::mixed_installs;
pub use no_scratch::plan_without_scratch;
pub use opencl::opencl_passes;
pub use passthrough::argv_for_clang;
pub use planner::Plan;
use planner::{Halt, Planner};
pub use rdc::nested_link::plan_nested_link;
#[cfg(test)]
mod tests;
