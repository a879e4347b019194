//! LLVM bitcode.

pub mod file;
pub mod kernels;
pub mod source_name;
mod stream;
