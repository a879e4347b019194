//! Plans the compile of one OpenCL source: a pass for each GPU, or one for its target.

mod argv;
mod aux_compile;
mod bundle;
mod describe;
mod filter;
mod lowered;
mod pass;
mod passthrough;
mod source;
mod spirv;

pub use pass::all as opencl_passes;
pub use passthrough::{check_passthrough, passthrough_argv};
pub use source::plan_source;
