//! Device code that is not yet machine code: OpenCL's bitcode, SPIR-V and PTX.

use super::{Kernel, bitcode, ptx, spirv};
use crate::formats::limits::Limit;
use crate::formats::{Payload, Result};

/// Kernels may share their descriptions, so a small file can stand for any amount of them.
const DESCRIPTIONS: Limit =
    Limit { what: "the size of the kernels' descriptions", most: 256 << 20 };

/// What a copy costs beside its text.
const OVERHEAD: u64 = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ModuleKind {
    Bitcode,
    SpirV,
    Ptx,
}

impl ModuleKind {
    /// Its name for people, and that in JSON.
    pub fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Bitcode => ("bitcode", "bitcode"),
            Self::SpirV => ("SPIR-V", "spirv"),
            Self::Ptx => ("PTX", "ptx"),
        }
    }
}

pub struct Module {
    pub kind: ModuleKind,
    /// A triple, or for PTX a GPU.
    pub target: String,
    pub kernels: Vec<Kernel>,
    /// The symbols of the other functions that it defines.
    pub functions: Vec<String>,
}

impl Module {
    pub(super) fn new(kind: ModuleKind, target: String) -> Self {
        Self { kind, target, kernels: Vec::new(), functions: Vec::new() }
    }

    /// Returns the SPIR-V `code` with the names and types of these kernels' arguments added.
    pub fn describe_in_spirv(&self, code: &[u8]) -> Result<Vec<u8>> {
        spirv::describe(code, &self.kernels)
    }
}

impl Payload<'_> {
    /// Reads `bytes` whole, if they are in one of these formats.
    pub fn module(bytes: &[u8]) -> Result<Option<Module>> {
        match Payload::identify(bytes)? {
            Payload::CodeObject(_) => Ok(None),
            Payload::Bitcode => bitcode::read(bytes),
            Payload::SpirV => spirv::read(bytes).map(Some),
            Payload::Other => ptx::read(bytes),
        }
    }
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
