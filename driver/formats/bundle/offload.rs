//! The offload binary of clang's new driver: one image, with strings that say what it is for.

use std::ffi::CStr;

use super::entry::entry_id;
use crate::formats::cursor::{Cursor, slice};
use crate::formats::error::{Error, Limit, Result};

const MAGIC: &[u8] = b"\x10\xff\x10\xad";
const PART: &str = "an offload binary";
const OUT_OF_RANGE: Error = Error::Malformed("a part of an offload binary is out of range");
const STRINGS: Limit = Limit { what: "the number of strings in an offload binary", most: 256 };

/// Each offload binary starts at a multiple of this.
pub const ALIGNMENT: u64 = 8;

/// The numbers of the offload kinds. HIP's changed when they became bits.
const KINDS: [(u16, &str); 5] = [(1, "openmp"), (2, "cuda"), (3, "hip"), (4, "hip"), (8, "sycl")];

pub struct OffloadBinary<'a> {
    /// The id that the image would have in a bundle.
    pub id: String,
    pub image: &'a [u8],
    /// The whole offload binary.
    pub stored: &'a [u8],
}

/// Whether `bytes` start as an offload binary does.
pub fn is_offload(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC)
}

/// Reads the offload binary that starts `bytes`.
pub fn read_offload(bytes: &[u8]) -> Result<OffloadBinary<'_>> {
    let mut header = Cursor::new(bytes, PART);
    header.take(MAGIC.len() as u64)?;
    let version = header.u32()?;
    if version != 1 {
        return Err(Error::Unknown { what: "offload binary version", number: version });
    }
    let stored = Cursor::new(bytes, PART).take(header.u64()?)?;
    let part = |offset, len| slice(stored, offset, len).ok_or(OUT_OF_RANGE);

    let mut entry = Cursor::new(part(header.u64()?, header.u64()?)?, PART);
    let (_image_kind, kind, _flags) = (entry.u16()?, entry.u16()?, entry.u32()?);
    let (pairs_offset, pair_count) = (entry.u64()?, STRINGS.check(entry.u64()?)?);
    let image = part(entry.u64()?, entry.u64()?)?;

    let mut pairs = Cursor::new(part(pairs_offset, pair_count * 16)?, PART);
    let (mut triple, mut arch) = ("", "");
    for _ in 0..pair_count {
        let (key, value) = (pairs.u64()?, pairs.u64()?);
        match string(stored, key)? {
            "triple" => triple = string(stored, value)?,
            "arch" => arch = string(stored, value)?,
            _ => {}
        }
    }
    let kind = KINDS.iter().find(|known| known.0 == kind).map_or("unknown", |known| known.1);
    let empty_parts = "-".repeat(3_usize.saturating_sub(triple.matches('-').count()));
    Ok(OffloadBinary { id: format!("{kind}-{triple}{empty_parts}-{arch}"), image, stored })
}

fn string(binary: &[u8], offset: u64) -> Result<&str> {
    let rest = usize::try_from(offset).ok().and_then(|offset| binary.get(offset..));
    let text = rest.and_then(|rest| CStr::from_bytes_until_nul(rest).ok()).ok_or(OUT_OF_RANGE)?;
    entry_id(text.to_bytes())
}
