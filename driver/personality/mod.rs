//! What fatcc does under the names hipcc and hipconfig, on each of HIP's platforms, and in
//! front of a compiler that the command names.

pub mod chipstar;
mod cuda;
mod first_word;
pub mod hipcc;
pub mod hipconfig;
mod launcher_form;
pub mod llvm_dir;
pub mod nvcc;
mod nvcc_command;
mod platform;
pub mod rocm_shims;
pub mod stand_in;
mod translate;
mod unchanged;
pub mod version;

pub use launcher_form::{Form, Named};
pub use platform::Platform;
pub use translate::read_invocation;
