//! Preambles: a pass's leading includes, precompiled once they have been seen before.
//!
//! ```text
//! precompile this pass ---+
//! precompile the host ----+-> verdict -> compile with the preamble -> lld -> guard
//! precompile first GPU ---+
//! ```
//!
//! Clang leaves some of its state out of a precompiled header. So a preamble holds only what is on
//! the lists in `toolchains/preamble.toml`, and serves no pass before the host and the device have
//! both passed an audit.

mod audit;
mod builder;
mod candidate;
mod code;
mod constructs;
mod crossings;
mod demand;
mod options;
mod own;
mod pragmas;
mod precompile;
mod prefix;
mod screen;
mod search;
mod setbacks;
mod sharing;
mod stored;
mod substitute;
mod table;

pub use search::Preambles;

const NAME: &str = "preamble";
