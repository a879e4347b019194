//! Finds clang, lld and ROCm, checks target ids, and has clang lower a compile to its commands.

mod clang;
mod discovery;
mod gpu_list;
pub mod gpus;
mod layouts;
mod linker_wrapper;
mod lowering;
mod offload_driver;
mod probe;
mod quirks;
mod releases;
mod rocm;
mod target_id;
mod tools;

pub use clang::{Clang, search_dirs};
pub use gpu_list::{chosen_gpus, present_gpus};
pub use layouts::listed;
pub use lowering::{BundleStep, Lowered, Lowering, Request, Step};
pub use offload_driver::OffloadDriver;
pub use probe::{
    DUMMY_SOURCE, DriverProbe, ProbeOutput, ProbeRequest, Probed, Question, SCRATCH, Transcript,
    watched,
};
pub use quirks::HCC_MODE_FLAG;
pub use releases::Capability;
pub use rocm::Rocm;
pub use target_id::TargetId;
pub use tools::Toolchain;
