//! Fat binary formats: bundles, their place in ELF files, and code object metadata.
//!
//! Readers borrow from the bytes that they are given and trust none of them. This module uses
//! no other part of the crate.

mod archive;
mod compressed;
mod contents;
mod cursor;
mod elf;
mod embed;
mod error;
mod limits;
mod plain;
mod rdc;
mod relayout;
mod stub;
#[cfg(test)]
mod tests;
mod text;

pub use archive::{Member, archive_members, is_archive, write_archive};
pub use compressed::{Compression, HeaderVersion, Method, compress, decompress, is_compressed};
pub use contents::Contents;
pub use elf::{is_elf, undefined_symbols};
pub use embed::{EmbedError, embed};
pub use error::{Error, Result};
pub use plain::{is_plain, plain_bundle, read_plain, write_plain};
pub use rdc::{add_rdc_entries, rdc_entries};
pub use stub::stub_object;
pub use text::{read_text, text_comment, write_text};

/// The alignment of a fat binary, and of each code object in it.
pub const FATBIN_ALIGNMENT: u64 = 4096;

/// The section in which the HIP runtime finds bundles.
const FATBIN_SECTION: &str = ".hip_fatbin";

/// Starts a plain bundle, the name of an rdc section, and the markers of a text bundle.
const MAGIC: &str = "__CLANG_OFFLOAD_BUNDLE__";

/// What a bundle holds for one target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry<'a> {
    /// Such as `hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-`.
    pub id: &'a str,
    pub payload: &'a [u8],
}
