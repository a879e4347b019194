//! The view of a file's device code that `inspect`, `extract`, `bundle` and `thin` share.

pub mod code;
pub mod device;
pub mod figures;
pub mod input;
mod kpack;
pub mod occupancy;
