//! Fat binary formats: bundles, their place in ELF files, and code object metadata.
//!
//! Readers borrow from the bytes that they are given and trust none of them. This module uses
//! no other part of the crate.

mod archive;
mod bitcode;
mod bitstream;
mod code_object;
mod compressed;
mod contents;
mod cursor;
mod elf;
mod embed;
mod entry;
mod error;
#[cfg(any(test, fuzzing))]
pub mod exercise;
mod id;
mod kernel;
mod limits;
mod offload;
mod plain;
mod rdc;
mod relayout;
mod scan;
mod stub;
mod symbols;
#[cfg(test)]
mod tests;
mod text;
mod thin;

pub use archive::{Member, archive_members, is_archive, write_archive};
pub use bitcode::{bitcode_release, is_bitcode, split_bitcode, with_source_name};
pub use code_object::{CodeObject, Payload};
pub use compressed::{Compression, HeaderVersion, Method, compress, decompress, is_compressed};
pub use contents::Contents;
pub use cursor::offset_in;
pub use elf::is_elf;
pub use embed::embed;
pub use entry::Entry;
pub use error::{Error, Result};
pub use id::{EntryId, HOST_ID, code_object_kind};
pub use kernel::{Argument, Kernel};
pub use plain::{is_plain, plain_bundle, read_plain, table_size, write_plain};
pub use rdc::{add_rdc_entries, has_new_driver_code, rdc_entries, without_rdc_entries};
pub use scan::{Bundle, Format, check_not_lto, for_each_bundle};
pub use stub::{empty_object, stub_object};
pub use symbols::{Symbol, global_symbols, may_name};
pub use text::{read_text, write_text};
pub use thin::{Thinned, thin};

#[cfg(test)]
use embed::EmbedError;

/// The alignment of a fat binary, and of each code object in it.
pub const FATBIN_ALIGNMENT: u64 = 4096;

/// The section in which the HIP runtime finds bundles.
const FATBIN_SECTION: &str = ".hip_fatbin";

/// The section in which clang's new driver keeps its offload binaries.
const OFFLOAD_SECTION: &str = ".llvm.offloading";

/// Starts a plain bundle, the name of an rdc section, and the markers of a text bundle.
const MAGIC: &str = "__CLANG_OFFLOAD_BUNDLE__";
