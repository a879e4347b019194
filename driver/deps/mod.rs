//! Dependency tracking: the files that a job's result rests on, and whether they have changed.

mod aliases;
mod code;
mod disk;
mod locate;
mod lookups;
mod manifest;
mod rewording;
pub mod scan;
mod searched_names;
mod snapshot;
mod tool;
mod tracker;

pub use aliases::FileAliases;
pub use disk::{Disk, Name, Stamp, as_path};
pub use locate::{Found, locate};
pub use manifest::{FIX_CLOCK, MainFile, Manifest, require_trackable};
pub use rewording::{Rewording, rewordings};
pub use searched_names::SearchedNames;
pub use snapshot::{FileState, Snapshot, settled_stamp};
pub use tool::ToolFiles;
pub use tracker::Tracker;
