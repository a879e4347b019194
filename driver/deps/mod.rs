//! Dependency tracking: the files that a job's result rests on, and whether they have changed.

mod aliases;
mod disk;
mod locate;
mod lookups;
mod manifest;
pub mod scan;
mod snapshot;
mod tool;
mod tracker;

pub use aliases::FileAliases;
pub use disk::{Disk, Name, Stamp, as_path};
pub use locate::{Found, locate};
pub use manifest::{MainFile, Manifest, require_trackable};
pub use snapshot::{FileState, Snapshot};
pub use tool::ToolFiles;
pub use tracker::Tracker;
