//! The command lines of the tools that fatcc runs, parsed once by the tables in `toolchains/`.

mod activity;
pub mod assertions;
mod backend;
mod cc1;
mod cc1_table;
mod command;
pub mod large_link;
mod search_path;
mod spelling;
mod usage;
mod word;

pub use activity::Activity;
pub use backend::is_amd_gpu;
pub use cc1::{CLOCK_WARNING, Cc1, Cc1Option};
pub use cc1_table::Class;
pub use command::{Command, CommandLine, Tool, Variables};
pub use search_path::SearchPath;
pub use usage::{MALLOC_TUNABLES, Usage};
pub use word::{FileType, Slot, Word};
