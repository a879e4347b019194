//! The cache's second tier: results on the server, which serve any checkout on any machine.

mod entry;
mod lookup;

pub use lookup::RemoteLookup;
