//! The view of a file's device code that `inspect`, `extract`, `bundle` and `thin` share.

pub mod device;
pub mod input;
mod kpack;
