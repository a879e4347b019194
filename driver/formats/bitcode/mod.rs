//! LLVM bitcode.

pub mod file;
pub mod kernels;
pub mod metadata;
pub mod offsets;
pub mod search;
pub mod shorter_name;
pub mod source_name;
pub mod source_offsets;
mod stream;
mod writer;
