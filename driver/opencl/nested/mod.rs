//! Finds kernels that call kernels with `__local` variables.
//!
//! OpenCL leaves it to the implementation what such variables then are. [`scan`] rules the case out
//! from the text of nearly every source; for the rest, [`ir`] follows the calls.

mod ir;
mod scan;

pub use ir::{IR_FLAGS, nested_calls};
pub use scan::Sources;
