//! Listing and extracting a large library.

use crate::harness::Bench;

pub fn run(_bench: &Bench) {}
