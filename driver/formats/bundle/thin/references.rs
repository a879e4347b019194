//! Makes the symbols, relocations and pointers of an ELF file follow bundles that moved.

use std::collections::BTreeSet;

use object::elf::{self, Rela64, Sym64};
use object::read::elf::{Rela, SectionHeader, Sym};
use object::{Endianness, Pod, SectionIndex, SymbolIndex, U64, bytes_of, slice_from_all_bytes};

use super::row::{Move, Row};
use crate::formats::bundle::sections::RECORDS_SECTION;
use crate::formats::cursor::offset_in;
use crate::formats::elf::{Elf, damaged};
use crate::formats::{Error, Result};

const STRAY: Error = Error::CannotShrink("more than the HIP runtime refers to its device code");

/// New bytes for a place in the old file.
pub struct Patch {
    pub offset: u64,
    pub bytes: Vec<u8>,
}

/// The patches for a file whose section `index` now holds `row`.
pub fn follow(elf: &Elf, index: SectionIndex, row: &Row) -> Result<Vec<Patch>> {
    let section = elf.sections.section(index).map_err(damaged)?;
    let mut follower = Follower {
        elf,
        index,
        base: if elf.is_relocatable() { 0 } else { section.sh_addr(elf.endian) },
        size: section.sh_size(elf.endian),
        moves: &row.moves,
        slots: BTreeSet::new(),
        registered: BTreeSet::new(),
        patches: Vec::new(),
    };
    follower.symbols(elf::SHT_SYMTAB)?;
    follower.symbols(elf::SHT_DYNSYM)?;
    if !elf.is_relocatable() {
        follower.records()?;
    }
    follower.relocations()?;
    // Code may reach an unregistered bundle by an address that no table shows.
    if !elf.is_relocatable() && follower.registered.len() != row.moves.len() {
        return Err(Error::CannotShrink("it holds a bundle that it does not register with HIP"));
    }
    Ok(follower.patches)
}

struct Follower<'a> {
    elf: &'a Elf<'a>,
    /// The section of the bundles, with its address and its old size.
    index: SectionIndex,
    base: u64,
    size: u64,
    moves: &'a [Move],
    /// The addresses of the pointers in the records.
    slots: BTreeSet<u64>,
    /// The old addresses of the bundles that the records point at.
    registered: BTreeSet<u64>,
    patches: Vec<Patch>,
}

impl<'a> Follower<'a> {
    fn holds(&self, address: u64) -> bool {
        address.wrapping_sub(self.base) < self.size
    }

    /// What became of the bundle that started at `address`.
    fn moved(&self, address: u64) -> Result<&'a Move> {
        let from = address.wrapping_sub(self.base);
        let found =
            self.moves.binary_search_by_key(&from, |known| known.from).map_err(|_| STRAY)?;
        Ok(&self.moves[found])
    }

    fn new_address(&self, address: u64) -> Result<u64> {
        Ok(self.base.wrapping_add(self.moved(address)?.to))
    }

    /// Changes `old`, a value in the file.
    fn patch<T: Pod>(&mut self, old: &T, change: impl FnOnce(&mut T)) {
        let mut new = *old;
        change(&mut new);
        let offset = offset_in(self.elf.bytes, bytes_of(old));
        self.patches.push(Patch { offset, bytes: bytes_of(&new).to_vec() });
    }

    fn symbols(&mut self, table_type: u32) -> Result<()> {
        let endian = self.elf.endian;
        let symbols = self.elf.symbols(table_type)?;
        for (number, symbol) in symbols.enumerate() {
            let home = symbols.symbol_section(endian, symbol, number).map_err(damaged)?;
            if home == Some(self.index) && symbol.st_type() != elf::STT_SECTION {
                let address = self.new_address(symbol.st_value(endian))?;
                let size = self.moved(symbol.st_value(endian))?.new_size;
                self.patch(symbol, |new: &mut Sym64<_>| {
                    new.st_value.set(endian, address);
                    new.st_size.set(endian, size.min(symbol.st_size(endian)));
                });
            }
        }
        Ok(())
    }

    /// Patches the pointers that lie in the records themselves, as they do in a program at a fixed
    /// address and with packed relocations.
    fn records(&mut self) -> Result<()> {
        let endian = self.elf.endian;
        let Some((_, section)) = self.elf.named(RECORDS_SECTION).next() else { return Ok(()) };
        let words = slice_from_all_bytes::<U64<Endianness>>(self.elf.data(section)?)
            .map_err(|()| Error::CutShort("the list of registered bundles"))?;
        for (number, pointer) in words.iter().enumerate() {
            self.slots.insert(section.sh_addr(endian).wrapping_add(number as u64 * 8));
            // The first word of a record is the same everywhere, and may look like an address.
            let address = pointer.get(endian);
            if self.holds(address) && self.moved(address).is_ok() {
                let new_address = self.new_address(address)?;
                self.registered.insert(address);
                self.patch(pointer, |new| new.set(endian, new_address));
            }
        }
        Ok(())
    }

    fn relocations(&mut self) -> Result<()> {
        let Elf { endian, bytes, sections, .. } = *self.elf;
        let tables = || sections.iter().filter(|table| table.sh_type(endian) == elf::SHT_RELA);
        self.elf.check_apart(tables().map(|table| table.sh_size(endian)))?;
        let is_object = self.elf.is_relocatable();
        let symbols =
            self.elf.symbols(if is_object { elf::SHT_SYMTAB } else { elf::SHT_DYNSYM })?;

        let applies = |flags: u64| is_object || flags & u64::from(elf::SHF_ALLOC) != 0;
        for table in tables().filter(|table| applies(table.sh_flags(endian))) {
            let relocations: &[Rela64<_>] = table.data_as_array(endian, bytes).map_err(damaged)?;
            for relocation in relocations {
                let place = relocation.r_offset(endian);
                let writes_to_bundles = if is_object {
                    table.info_link(endian) == self.index
                } else {
                    self.holds(place)
                };
                if writes_to_bundles {
                    return Err(Error::CannotShrink("a relocation writes to its device code"));
                }
                let start = match SymbolIndex(relocation.r_sym(endian, false) as usize) {
                    SymbolIndex(0) if is_object => continue,
                    SymbolIndex(0) => None,
                    number => {
                        let symbol = symbols.symbol(number).map_err(damaged)?;
                        let home =
                            symbols.symbol_section(endian, symbol, number).map_err(damaged)?;
                        if home != Some(self.index) {
                            continue;
                        }
                        Some(symbol)
                    }
                };
                self.relocation(relocation, start)?;
            }
        }
        Ok(())
    }

    /// Follows a relocation that adds to `symbol`, which is among the bundles, or to the load address.
    fn relocation(
        &mut self,
        relocation: &Rela64<Endianness>,
        symbol: Option<&Sym64<Endianness>>,
    ) -> Result<()> {
        let endian = self.elf.endian;
        let old_start = symbol.map_or(0, |symbol| symbol.st_value(endian));
        let address = old_start.wrapping_add_signed(relocation.r_addend(endian));
        if symbol.is_none() && !self.holds(address) {
            return Ok(());
        }
        if !self.elf.is_relocatable() && !self.slots.contains(&relocation.r_offset(endian)) {
            return Err(STRAY);
        }
        let new_start = match symbol {
            Some(symbol) if symbol.st_type() != elf::STT_SECTION => self.new_address(old_start)?,
            _ => old_start,
        };
        let addend = self.new_address(address)?.wrapping_sub(new_start) as i64;
        self.registered.insert(address);
        self.patch(relocation, |new| new.r_addend.set(endian, addend));
        Ok(())
    }
}
