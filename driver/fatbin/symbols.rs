//! The symbols that a linker sees in an ELF file or in LLVM bitcode.

use object::elf::{ET_DYN, SHT_DYNSYM, SHT_SYMTAB};
use object::read::elf::{FileHeader, Sym};

use super::elf::{Elf, damaged, is_elf};
use super::{Error, Result};

const BITCODE_MAGIC: &[u8] = b"BC\xc0\xde";

/// The ids of the top-level blocks that hold the names and the symbol table.
const STRINGS_BLOCK: usize = 23;
const SYMBOLS_BLOCK: usize = 25;

/// Offsets in the header of LLVM's symbol table.
const PRODUCER_FIELD: usize = 4;
const SYMBOLS_FIELD: usize = 28;

/// The size of one of its symbols, and the flags in that symbol's last word.
const SYMBOL_SIZE: usize = 24;
const UNDEFINED: usize = 1 << 3;
const WEAK: usize = 1 << 4;
const GLOBAL: usize = 1 << 10;
const FORMAT_SPECIFIC: usize = 1 << 11;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Symbol<'a> {
    pub name: &'a [u8],
    pub is_defined: bool,
    pub is_weak: bool,
}

/// The global symbols of an object or a shared library. A file of another kind has none.
pub fn global_symbols(file: &[u8]) -> Result<Vec<Symbol<'_>>> {
    if is_elf(file) {
        return elf_symbols(&Elf::parse(file)?);
    }
    let Some((table, strings)) = tables(file) else { return Ok(Vec::new()) };
    bitcode_symbols(table, strings).ok_or(Error::CutShort("the symbol table of its bitcode"))
}

fn elf_symbols<'a>(elf: &Elf<'a>) -> Result<Vec<Symbol<'a>>> {
    let is_shared = elf.header.e_type(elf.endian) == ET_DYN;
    let table = elf.symbols(if is_shared { SHT_DYNSYM } else { SHT_SYMTAB })?;
    let globals = table.iter().filter(|symbol| !symbol.is_local()).map(|symbol| {
        Ok(Symbol {
            name: table.symbol_name(elf.endian, symbol).map_err(damaged)?,
            is_defined: !symbol.is_undefined(elf.endian),
            is_weak: symbol.is_weak(),
        })
    });
    globals.collect()
}

fn bitcode_symbols<'a>(table: &[u8], strings: &'a [u8]) -> Option<Vec<Symbol<'a>>> {
    let mut symbols = Vec::new();
    for symbol in range(table, SYMBOLS_FIELD, table, SYMBOL_SIZE)?.chunks(SYMBOL_SIZE) {
        let flags = word(symbol, SYMBOL_SIZE - 4)?;
        if flags & (GLOBAL | FORMAT_SPECIFIC) == GLOBAL {
            symbols.push(Symbol {
                name: range(symbol, 0, strings, 1)?,
                is_defined: flags & UNDEFINED == 0,
                is_weak: flags & WEAK != 0,
            });
        }
    }
    Some(symbols)
}

pub fn is_bitcode(bytes: &[u8]) -> bool {
    bytes.starts_with(BITCODE_MAGIC)
}

/// The release of LLVM that wrote `bitcode`, if it says.
pub fn bitcode_release(bitcode: &[u8]) -> Option<u32> {
    let (table, strings) = tables(bitcode)?;
    let producer = str::from_utf8(range(table, PRODUCER_FIELD, strings, 1)?).ok()?;
    producer.split_once('.')?.0.parse().ok()
}

/// The bitcode files that lie end to end in `bytes`, as `ld -r` leaves them in a section.
pub fn split_bitcode(mut bytes: &[u8]) -> Vec<&[u8]> {
    let mut files = Vec::new();
    while !bytes.is_empty() {
        let end = blocks(bytes).fold(BITCODE_MAGIC.len(), |end, (_, body)| end + 8 + body.len());
        let is_followed = bytes.get(end..).is_some_and(is_bitcode);
        let (file, rest) = bytes.split_at(if is_followed { end } else { bytes.len() });
        files.push(file);
        bytes = rest;
    }
    files
}

/// The id and the body of each top-level block.
fn blocks(bitcode: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    let mut rest = bitcode.strip_prefix(BITCODE_MAGIC).unwrap_or_default();
    std::iter::from_fn(move || {
        let header = word(rest, 0).filter(|header| header & 3 == 1)?;
        let body;
        (body, rest) = rest.get(8..)?.split_at_checked(word(rest, 4)? * 4)?;
        Some(((header >> 2) & 0xff, body))
    })
}

/// The symbol table and its strings.
fn tables(bitcode: &[u8]) -> Option<(&[u8], &[u8])> {
    let blob = |wanted| blob(blocks(bitcode).find(|(id, _)| *id == wanted)?.1);
    Some((blob(SYMBOLS_BLOCK)?, blob(STRINGS_BLOCK)?))
}

/// Both blocks are 24 bits of preamble, a length in chunks of 6 bits, and the bytes.
fn blob(body: &[u8]) -> Option<&[u8]> {
    let (bits, mut length) = (u64::from_le_bytes(*body.first_chunk()?) >> 24, 0);
    for index in 0..6 {
        let chunk = (bits >> (6 * index)) as usize;
        length |= (chunk & 31) << (5 * index);
        if chunk & 32 == 0 {
            return body.get(if index == 0 { 4 } else { 8 }..)?.get(..length);
        }
    }
    None
}

/// The part of `within` that an offset and a count at `at` describe.
fn range<'a>(record: &[u8], at: usize, within: &'a [u8], item_size: usize) -> Option<&'a [u8]> {
    within.get(word(record, at)?..)?.get(..word(record, at + 4)? * item_size)
}

fn word(bytes: &[u8], at: usize) -> Option<usize> {
    Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?) as usize)
}
