//! What fatcc does under the names hipcc and hipconfig, on each of HIP's platforms.

pub mod chipstar;
mod cuda;
pub mod hipcc;
pub mod hipconfig;
pub mod llvm_dir;
pub mod nvcc;
mod nvcc_command;
mod platform;
pub mod rocm_shims;
mod translate;
pub mod version;

pub use platform::Platform;
pub use translate::read_invocation;
