//! The speed-ups. Each is one module that rewrites a job of a unit's graph into quicker ones.

mod async_host;
mod back_end;
mod kernels;
mod leading;
mod list;
mod preamble;
mod rewrite;
mod split;
mod warm;

#[cfg(fuzzing)]
pub use kernels::exercise;
pub use list::all;
pub use rewrite::{Continuation, Done, Guard, Offer, Rewrite, Sequel, Site, Speedup};
pub use split::NAME as SPLIT;
pub use warm::NAME as WARM;
