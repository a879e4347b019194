//! The executor: runs a graph that may grow, within the cores and the memory.

mod clock;
mod cpu_locks;
mod cpus;
mod event;
mod executor;
mod free_memory;
pub mod interrupt;
mod lanes;
mod launcher;
mod log;
mod memory;
mod peaks;
mod preview;
pub mod process;
mod publish;
mod report;
mod runner;
mod scheduler;
mod scratch;
mod setup;
mod side_outputs;
mod tally;
mod task;
mod trace;
mod verdict;
mod verify;

pub use cpus::{CpuSemaphore, find_jobserver};
pub use event::{Details, Event, Lookup};
pub use executor::run;
pub use lanes::Lanes;
pub use memory::Residents;
pub use preview::preview;
pub use publish::publish;
pub use report::Reporter;
pub use scratch::Scratch;
pub use setup::Setup;
