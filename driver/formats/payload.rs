//! Tells which format an entry of a bundle holds.

use super::module::Module;
use super::{CodeObject, Result, bitcode, is_elf, ptx, spirv};

pub enum Payload<'a> {
    CodeObject(CodeObject<'a>),
    Bitcode,
    SpirV,
    Other,
}

impl<'a> Payload<'a> {
    /// Reads no more than the first bytes.
    pub fn identify(bytes: &'a [u8]) -> Result<Self> {
        Ok(match bytes {
            [b'B', b'C', 0xc0, 0xde, ..] | [0xde, 0xc0, 0x17, 0x0b, ..] => Self::Bitcode,
            [0x03, 0x02, 0x23, 0x07, ..] => Self::SpirV,
            _ if is_elf(bytes) => CodeObject::parse(bytes)?.map_or(Self::Other, Self::CodeObject),
            _ => Self::Other,
        })
    }

    /// Reads `bytes` whole, if they are OpenCL's bitcode, SPIR-V or PTX.
    pub fn module(bytes: &[u8]) -> Result<Option<Module>> {
        match Payload::identify(bytes)? {
            Payload::CodeObject(_) => Ok(None),
            Payload::Bitcode => bitcode::kernels::read(bytes),
            Payload::SpirV => spirv::read(bytes).map(Some),
            Payload::Other => ptx::read(bytes),
        }
    }
}
