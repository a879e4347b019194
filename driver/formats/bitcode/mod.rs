//! LLVM bitcode.

pub mod file;
pub mod kernels;
pub mod metadata;
pub mod source_name;
pub mod source_offsets;
mod stream;
pub mod value_names;
mod writer;
