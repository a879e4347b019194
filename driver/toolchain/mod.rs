//! Finds clang, lld and ROCm.

pub mod gpus;
mod target_id;

pub use target_id::TargetId;
