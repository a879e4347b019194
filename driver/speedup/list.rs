//! The list of speed-ups.

use super::rewrite::Speedup;
use super::{async_host, kernels, preamble, split, warm};

/// A job is offered to each in turn, and a rewrite's substitute to those after its own.
pub fn all() -> Vec<Box<dyn Speedup>> {
    vec![
        Box::new(async_host::AsyncHost),
        Box::new(preamble::Preambles::default()),
        Box::new(split::Split),
        Box::new(kernels::Kernels),
        Box::new(warm::Warm),
    ]
}
