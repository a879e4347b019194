//! A view of a 64-bit ELF file, over the `object` crate.

use object::elf::{self, FileHeader64, SectionHeader64};
use object::read::elf::{FileHeader, SectionHeader, SectionTable, SymbolTable};
use object::{Endianness, SectionIndex};

use super::{Error, Result};

pub type Header = FileHeader64<Endianness>;
pub type Section = SectionHeader64<Endianness>;

/// Whether `bytes` start as a 64-bit ELF file does. HIP has no 32-bit hosts.
pub fn is_elf(bytes: &[u8]) -> bool {
    bytes.starts_with(b"\x7fELF\x02")
}

pub fn damaged(cause: object::Error) -> Error {
    Error::in_part("the ELF file")(cause)
}

pub struct Elf<'a> {
    pub bytes: &'a [u8],
    pub endian: Endianness,
    pub header: &'a Header,
    pub sections: SectionTable<'a, Header>,
}

impl<'a> Elf<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        if !is_elf(bytes) {
            return Err(Error::Unsupported("the file is not a 64-bit ELF file"));
        }
        let header = Header::parse(bytes).map_err(damaged)?;
        let endian = header.endian().map_err(damaged)?;
        let sections = header.sections(endian, bytes).map_err(damaged)?;
        Ok(Self { bytes, endian, header, sections })
    }

    pub fn machine(&self) -> u16 {
        self.header.e_machine(self.endian)
    }

    pub fn is_relocatable(&self) -> bool {
        self.header.e_type(self.endian) == elf::ET_REL
    }

    pub fn name(&self, section: &Section) -> Result<&'a [u8]> {
        self.sections.section_name(self.endian, section).map_err(damaged)
    }

    pub fn data(&self, section: &Section) -> Result<&'a [u8]> {
        section.data(self.endian, self.bytes).map_err(damaged)
    }

    /// Every section called `name`.
    pub fn named(&self, name: &str) -> impl Iterator<Item = (SectionIndex, &'a Section)> {
        self.sections
            .enumerate()
            .filter(|(_, section)| self.name(section).ok() == Some(name.as_bytes()))
    }

    /// Refuses parts whose sizes add up to more than the file. With overlapping parts, a small
    /// file could cause endless work.
    pub fn check_apart(&self, sizes: impl Iterator<Item = u64>) -> Result<()> {
        if sizes.fold(0, u64::saturating_add) > self.bytes.len() as u64 {
            return Err(Error::Malformed("sections of the ELF file overlap"));
        }
        Ok(())
    }

    /// The table of the type `SHT_SYMTAB` or `SHT_DYNSYM`; empty if there is none.
    pub fn symbols(&self, table_type: u32) -> Result<SymbolTable<'a, Header>> {
        self.sections.symbols(self.endian, self.bytes, table_type).map_err(damaged)
    }
}
