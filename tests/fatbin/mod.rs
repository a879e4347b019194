//! `fatctl inspect`, `extract`, `bundle` and `thin`.

mod bad_input;
mod bundle;
mod comgr;
mod extract;
mod inspect;
mod libraries;
mod runs_on;
mod samples;
mod thin;

pub use comgr::{ComgrMatch, comgr_lookup};
