//! `fatctl inspect`, `extract`, `bundle` and `thin`.

mod bad_input;
mod bundle;
mod comgr;
mod diff;
mod extract;
mod inspect;
mod kpack;
mod libraries;
mod occupancy;
mod offload;
mod runs_on;
mod samples;
mod sizes;
mod thin;

pub use comgr::{ComgrMatch, comgr_lookup};
