//! Finds clang, lld and ROCm, checks target ids, and has clang lower a compile to its commands.

mod clang;
mod cxx_library;
mod discovery;
mod gpu_list;
pub mod gpus;
mod layouts;
mod linker_wrapper;
mod lowering;
pub mod mixing;
pub mod named;
mod offload_driver;
mod probe;
mod programs;
mod quirks;
mod releases;
mod rocm;
mod roots;
mod target_id;
mod tools;

pub use clang::Clang;
pub use cxx_library::missing_cxx_library;
pub use discovery::PINNED_CLANG;
pub use gpu_list::{chosen_gpus, present_gpus};
pub use layouts::listed;
pub use lowering::{BundleStep, Lowered, Lowering, Request, Step};
pub use offload_driver::OffloadDriver;
pub use probe::{
    DUMMY_SOURCE, DriverProbe, ProbeOutput, ProbeRequest, Probed, Question, SCRATCH, Transcript,
    watched,
};
pub use programs::{is_fatcc, is_script, search_dirs};
pub use quirks::HCC_MODE_FLAG;
pub use releases::Capability;
pub use rocm::Rocm;
pub use target_id::TargetId;
pub use tools::{Toolchain, names_hip_platform};
