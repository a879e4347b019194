//! Plans the compile of one OpenCL source: a pass for each GPU, or one for its target.

mod aux_compile;
mod bundle;
mod describe;
mod filter;
mod lowered;
mod pass;
mod passthrough;
mod source;
mod spirv;
mod words;

pub use pass::all as opencl_passes;
pub use passthrough::{check_passthrough, passthrough_words};
pub use source::plan_source;
