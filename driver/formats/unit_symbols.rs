//! The symbols that clang names after a hash of the unit id.

use bstr::ByteSlice;
use md5::{Digest, Md5};
use object::elf::SHT_SYMTAB;
use object::read::elf::{FileHeader, SectionHeader};
use object::{SectionIndex, bytes_of_slice};

use super::bitcode::file::{STRINGS_BLOCK, blocks, is_bitcode};
use super::cursor::offset_in;
use super::elf::{Elf, damaged};
use super::relayout::Relayout;
use super::string_table::string_table;
use super::{Error, Result};

/// How their names start. Under `-fgpu-rdc` the hash also ends the name of each static kernel or
/// variable, which the host's data spells out too.
const STEMS: [&str; 3] = ["__hip_cuid_", "__hip_fatbin_", "__hip_gpubin_handle_"];

const UNKNOWN_FORM: Error = Error::Malformed("its names are not laid out as LLVM does");

/// It has no leading zeros, and so at most 16 digits.
pub fn unit_hash(unit_id: &[u8]) -> String {
    let digest: [u8; 16] = Md5::digest(unit_id).into();
    format!("{:x}", u128::from_le_bytes(digest) as u64)
}

/// Whether it is bitcode for LTO in which LLVM has named unnamed globals, as `anon.HASH.N`. That hash
/// covers the names of the external symbols, and so the unit id.
pub fn has_hashed_names(code: &[u8]) -> bool {
    let is_hash =
        |rest: &[u8]| rest.get(..32).is_some_and(|it| it.iter().all(u8::is_ascii_hexdigit));
    is_bitcode(code) && code.split_str("anon.").skip(1).any(is_hash)
}

/// Bitcode or an object, as LLVM would have written it with another hash in those names.
pub fn with_unit_hash(code: &[u8], old: &str, new: &str) -> Result<Vec<u8>> {
    let rename = |text: &[u8]| with_hash_in_names(text, old, new);
    if !is_bitcode(code) {
        return with_names(code, rename);
    }
    let mut renamed = code.to_vec();
    for block in blocks(code).filter(|block| block.id == STRINGS_BLOCK) {
        let names = Some(rename(block.body)).filter(|names| names.len() == block.body.len());
        let names = names.ok_or(UNKNOWN_FORM)?;
        renamed[offset_in(code, block.body) as usize..][..names.len()].copy_from_slice(&names);
    }
    Ok(renamed)
}

/// The same for a text.
pub fn with_hash_in_names(text: &[u8], old: &str, new: &str) -> Vec<u8> {
    let replace = |text: Vec<u8>, stem| text.replace([stem, old].concat(), [stem, new].concat());
    STEMS.into_iter().fold(text.to_vec(), replace)
}

/// An object as LLVM would have written it with other names. It keeps those of sections and of
/// symbols in one table.
pub fn with_names(object: &[u8], rename: impl Fn(&[u8]) -> Vec<u8>) -> Result<Vec<u8>> {
    let elf = &Elf::parse(object)?;
    let (endian, symbols) = (elf.endian, elf.symbols(SHT_SYMTAB)?);
    let index = elf.header.section_strings_index(endian, elf.bytes).map_err(damaged)?;
    let table = elf.data(elf.sections.section(index).map_err(damaged)?)?;
    if rename(table) == table {
        return Ok(elf.bytes.to_vec());
    }
    let offsets = elf.sections.iter().map(|section| section.sh_name(endian));
    let offsets = offsets.chain(symbols.iter().map(|symbol| symbol.st_name.get(endian)));
    let name = |offset: u32| table.get(offset as usize..)?.split_str("\0").next();
    let old: Vec<_> = offsets.map(name).collect::<Option<_>>().ok_or(UNKNOWN_FORM)?;
    let mut layout = Relayout::new(elf)?;
    if symbols.string_section() != index || !layout.is_packed() || string_table(&old).0 != table {
        return Err(UNKNOWN_FORM);
    }

    let new: Vec<_> = old.into_iter().map(rename).collect();
    let (table, offsets) = string_table(&Vec::from_iter(new.iter().map(Vec::as_slice)));
    let (of_sections, of_symbols) = offsets.split_at(elf.sections.len());
    for (section, &offset) in of_sections.iter().enumerate() {
        layout.set_name(SectionIndex(section), offset);
    }
    let mut entries = symbols.symbols().to_vec();
    entries.iter_mut().zip(of_symbols).for_each(|(symbol, &at)| symbol.st_name.set(endian, at));
    layout.replace(symbols.section(), vec![bytes_of_slice(&entries).to_vec().into()]);
    layout.replace(index, vec![table.into()]);
    layout.finish()
}
