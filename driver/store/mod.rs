//! The cache's directory: checksummed entries under keys, shared by any number of processes.
//!
//! No trouble with it is ever an error: it is a miss, or an entry that is not stored.

mod counters;
mod eviction;
mod key;
mod root;
mod seal;
mod shard;
mod table;

pub use counters::Counter;
pub use key::{Hasher, Key};
pub use table::Store;
