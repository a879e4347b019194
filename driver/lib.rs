//! fatcc, a compiler driver for HIP and OpenCL.
//!
//! The library holds the two programs and offers nothing but their entry points.
//! `ARCHITECTURE.md` shows how the modules fit together.

mod ctl;
mod fatbin;
#[cfg(fuzzing)]
pub mod fuzzing;
mod opencl;
mod toolchain;

pub use ctl::main as fatctl_main;
