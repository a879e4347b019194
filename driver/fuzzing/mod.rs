//! Entry points for `cargo fuzz`; no ordinary build has them.

pub mod fatbin;
pub mod kernels;
pub mod text;
