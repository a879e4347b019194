//! File formats: ELF, archives, LLVM bitcode and IR, SPIR-V and PTX, the kernels in them, and
//! bundles of device code.
//!
//! Readers borrow from the bytes that they are given and trust none of them.

mod archive;
mod arg_info;
mod bitcode;
mod bundle;
mod checksums;
mod code_layout;
mod code_object;
mod contents;
mod cursor;
pub mod depfile;
mod elf;
mod error;
#[cfg(any(test, fuzzing))]
pub mod exercise;
mod kernel;
pub mod llvm_ir;
pub mod merge;
mod module;
mod payload;
pub mod printed;
mod ptx;
mod relayout;
mod spirv;
mod string_table;
mod symbols;
#[cfg(test)]
mod tests;
mod unit_symbols;

pub use archive::{Member, archive_members, is_archive, write_archive};
pub use arg_info::{ArgInfo, arg_info};
pub use bitcode::file::{bitcode_release, is_bitcode, split_bitcode};
pub use bitcode::kernels::kernel_count;
pub use bitcode::metadata::has_metadata_kind;
pub use bitcode::offsets::without_value_names;
pub use bitcode::search::bitcode_holds;
pub use bitcode::shorter_name::with_shorter_name;
pub use bitcode::source_name::{source_name, with_source_name};
pub use bitcode::source_offsets::{has_source_offsets, hash_without_source_offsets};
pub use bundle::compressed::{
    Compression, HeaderVersion, Method, UNPACKED_SIZE, compress, decompress, is_compressed,
};
pub use bundle::embed::embed;
pub use bundle::entry::{Entry, EntryId, HOST_ID, code_object_kind};
pub use bundle::kpack::{KpackEntry, KpackReference, is_kpack, read_kpack};
pub use bundle::plain::{
    FATBIN_ALIGNMENT, is_plain, plain_bundle, read_plain, table_size, write_plain,
};
pub use bundle::rdc::{add_rdc_entries, has_new_driver_code, rdc_entries, without_rdc_entries};
pub use bundle::scan::{Bundle, Format, check_not_lto, for_each_bundle};
pub use bundle::stub::{empty_object, stub_object};
pub use bundle::text::{read_text, write_text};
pub use bundle::thin::{Thinned, thin};
pub use checksums::{Checksum, checksums_in, replace_checksums, to_hex};
pub use code_layout::{KernelBody, kernel_bodies, section_sizes};
pub use code_object::CodeObject;
pub use contents::Contents;
pub use cursor::offset_in;
pub use elf::is_elf;
pub use error::{Error, Result};
pub use kernel::{Argument, Kernel};
pub use module::Module;
pub use payload::Payload;
pub use spirv::describe_in_spirv;
pub use symbols::{Symbol, all_names, global_symbols, may_name};
pub use unit_symbols::{
    has_hashed_names, unit_hash, with_hash_in_names, with_names, with_unit_hash,
};
