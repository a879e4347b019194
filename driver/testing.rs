//! What the unit tests share.

use std::ffi::OsString;

use proptest::test_runner::{Config, RngSeed};

/// The words of `line`, split as a shell would split it.
pub fn argv(line: &str) -> Vec<OsString> {
    shlex::split(line).unwrap().into_iter().map(OsString::from).collect()
}

/// Property tests try the same cases on every run.
pub fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

pub fn cc1(line: &str) -> crate::tools::Cc1 {
    crate::tools::Cc1::parse(argv(line)).unwrap()
}
