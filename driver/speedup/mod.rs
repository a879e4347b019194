//! The speed-ups. Each is one module that rewrites a job of a unit's graph into quicker ones.

mod async_host;
mod list;
mod preamble;
mod rewrite;
mod split;

pub use list::all;
pub use rewrite::{Continuation, Guard, Offer, Rewrite, Site, Speedup};
