//! `-fgpu-rdc` and the device link.

mod archives;
mod faults;
mod outputs;
mod peers;
mod project;
mod runtimes;
