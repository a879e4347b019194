//! fatcc, a compiler driver for HIP and OpenCL.
//!
//! The library holds the two programs and offers nothing but their entry points.
//! `ARCHITECTURE.md` shows how the modules fit together.

mod cache;
mod ctl;
mod demangle;
mod formats;
#[cfg(fuzzing)]
pub mod fuzzing;
mod invocation;
mod lexer;
mod locks;
mod opencl;
mod options;
mod plan;
mod procfs;
mod reapi;
mod run;
#[cfg(test)]
mod testing;
mod toolchain;

pub use ctl::main as fatctl_main;
pub use run::main as fatcc_main;
