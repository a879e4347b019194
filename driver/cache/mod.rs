//! The cache: a memo table from commands to their outcomes, local and on a server. It never runs a
//! job, and knows no speed-up.

mod action;
mod adapt;
mod entry;
mod history;
mod memo;
mod near;
mod novelty;
mod portable;
pub mod probe_cache;
mod record;
mod remote;
mod tiers;

pub use entry::{Entry, Mark};
pub use history::{Fallback, History, Provenance};
pub use memo::Memo;
pub use tiers::Cache;
