//! The symbols that a linker sees in an ELF file or in LLVM bitcode.

use memchr::memmem;
use object::elf::{ET_DYN, SHT_DYNSYM, SHT_STRTAB, SHT_SYMTAB, STT_FILE};
use object::read::elf::{FileHeader, Sym};

use super::bitcode::file::{range, tables, word};
use super::elf::{Elf, damaged, is_elf};
use super::{Error, Result};

const CUT_SHORT: Error = Error::CutShort("the symbol table of its bitcode");

/// Where the header of LLVM's symbol table says that its symbols are.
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
    bitcode_symbols(table, strings).ok_or(CUT_SHORT)
}

/// The names of all symbols of bitcode or of an object, and of an object's sections.
pub fn all_names(file: &[u8]) -> Result<Vec<&[u8]>> {
    if let Some((table, strings)) = tables(file) {
        let symbols = range(table, SYMBOLS_FIELD, table, SYMBOL_SIZE).ok_or(CUT_SHORT)?;
        let name = |symbol| range(symbol, 0, strings, 1).ok_or(CUT_SHORT);
        return symbols.chunks(SYMBOL_SIZE).map(name).collect();
    }
    let elf = Elf::parse(file)?;
    let table = elf.symbols(SHT_SYMTAB)?;
    let symbols = table.iter().filter(|symbol| symbol.st_type() != STT_FILE);
    let symbols = symbols.map(|symbol| table.symbol_name(elf.endian, symbol).map_err(damaged));
    symbols.chain(elf.sections.iter().map(|section| elf.name(section))).collect()
}

/// Whether the name of a symbol or a section may hold one of `parts`. It is many times quicker
/// than a walk through the names, and says no only if it is sure.
pub fn may_name(file: &[u8], parts: &[&str]) -> bool {
    let Ok(elf) = Elf::parse(file) else { return true };
    let holds =
        |names: &[u8]| parts.iter().any(|part| memmem::find(names, part.as_bytes()).is_some());
    let mut tables =
        elf.sections.iter().filter(|section| section.sh_type.get(elf.endian) == SHT_STRTAB);
    tables.any(|table| elf.data(table).is_ok_and(holds))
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
