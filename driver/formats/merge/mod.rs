//! Takes kernels out of a GPU's relocatable objects, and puts them into another, where LLVM would
//! have put them had it compiled all in one piece.

mod frame;
mod kernel;
mod note;
mod object;

pub use frame::{ANCHORS, Gap, OWN_PREFIX, Placed, merge};
pub use kernel::{Batch, KernelCode};

use super::Error;

fn unexpected(what: &str) -> Error {
    Error::Unexpected(what.into())
}
