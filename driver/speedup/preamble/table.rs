//! The compiled form of `toolchains/preamble.toml`.

include!(concat!(env!("OUT_DIR"), "/preamble.rs"));
