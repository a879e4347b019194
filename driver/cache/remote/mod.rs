//! The cache's second tier: results on the server, which serve any checkout on any machine.

mod entry;
mod lookup;
mod manifest;
mod prefix_map;

pub use lookup::RemoteLookup;
