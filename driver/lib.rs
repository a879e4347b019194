//! fatcc, a compiler driver for HIP and OpenCL.
//!
//! The library holds the two programs and offers nothing but their entry points.
//! `ARCHITECTURE.md` shows how the modules fit together.

mod atomic;
mod cache;
mod ctl;
mod demangle;
mod deps;
mod diagnostics;
mod exec;
mod fatcc;
mod formats;
#[cfg(fuzzing)]
pub mod fuzzing;
mod graph;
mod invocation;
mod lexer;
mod locks;
mod once_map;
mod opencl;
mod options;
mod personality;
mod plan;
mod procfs;
mod reapi;
mod reason;
mod reduced;
mod remote;
mod session;
mod speedup;
mod stdout;
mod store;
#[cfg(test)]
mod testing;
mod toolchain;
mod tools;
mod warm;

pub use ctl::main as fatctl_main;
pub use fatcc::main as fatcc_main;
