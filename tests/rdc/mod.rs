//! `-fgpu-rdc` and the device link.

mod archives;
mod device_only;
mod faults;
mod large;
mod linker_inputs;
mod new_driver;
mod outputs;
mod passthrough;
mod peers;
mod project;
mod runtimes;
