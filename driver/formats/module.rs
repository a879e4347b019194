//! Device code that is not yet machine code: OpenCL's bitcode, SPIR-V and PTX.

use super::Kernel;
use super::error::{Limit, Result};

/// Kernels may share their descriptions, so a small file can stand for any amount of them.
const DESCRIPTIONS: Limit =
    Limit { what: "the size of the kernels' descriptions", most: 256 << 20 };

/// The bytes that each copy counts for, beside its text.
const OVERHEAD: u64 = 64;

#[derive(Default)]
pub struct Module {
    /// A triple, or for PTX a GPU.
    pub target: String,
    pub kernels: Vec<Kernel>,
    /// The symbols of the other functions that it defines.
    pub functions: Vec<String>,
}

/// Counts what a reader copies out of a file.
#[derive(Default)]
pub struct Allowance(u64);

impl Allowance {
    pub fn copy(&mut self, text: &[u8]) -> Result<String> {
        self.0 = DESCRIPTIONS.check(self.0 + text.len() as u64 + OVERHEAD)?;
        Ok(String::from_utf8_lossy(text).into_owned())
    }
}
