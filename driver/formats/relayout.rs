//! Changes the sections of a relocatable object, and keeps every index and symbol as it is.
//!
//! Sections stay in their order in the file and are packed by LLVM's rule: each at the next
//! multiple of its alignment, then the section table. So an object from LLVM comes out as if
//! LLVM had written the new contents itself.

use std::borrow::Cow;

use object::read::elf::{CompressionHeader, FileHeader, SectionHeader};
use object::{SectionIndex, bytes_of, elf};

use super::elf::{Elf, Header, Section, damaged};
use super::{Error, Result};

/// Padding in the file serves only readers that map it, so a page of any host is enough.
const MOST_PADDING: u64 = 64 << 10;

/// A relocatable object, taken apart.
pub struct Relayout<'a> {
    elf: &'a Elf<'a>,
    parts: Vec<Part<'a>>,
    /// The indices of the parts, in the order of the file.
    order: Vec<usize>,
}

struct Part<'a> {
    header: Section,
    alignment: u64,
    /// The contents, in pieces, so that joining them takes no extra copy.
    pieces: Vec<Cow<'a, [u8]>>,
}

impl Part<'_> {
    fn len(&self) -> u64 {
        self.pieces.iter().map(|piece| piece.len() as u64).sum()
    }
}

impl<'a> Relayout<'a> {
    pub fn new(elf: &'a Elf<'a>) -> Result<Self> {
        let endian = elf.endian;
        if !elf.is_relocatable() || elf.header.e_phnum(endian) != 0 || elf.sections.is_empty() {
            return Err(Error::Malformed("the ELF file is not a relocatable object"));
        }
        let mut parts = Vec::new();
        for header in elf.sections.iter() {
            // LLVM places a section before it compresses it and raises its alignment.
            let alignment = match header.compression(endian, elf.bytes).map_err(damaged)? {
                Some((compression, ..)) => compression.ch_addralign(endian),
                None => header.sh_addralign(endian),
            };
            let is_null = header.sh_type(endian) == elf::SHT_NULL;
            let pieces = if is_null { vec![] } else { vec![elf.data(header)?.into()] };
            let alignment = alignment.clamp(1, MOST_PADDING);
            parts.push(Part { header: *header, alignment, pieces });
        }
        elf.check_apart(parts.iter().map(Part::len))?;
        let mut order: Vec<_> = (1..parts.len()).collect();
        order.retain(|&index| !parts[index].pieces.is_empty());
        order.sort_by_key(|&index| (parts[index].header.sh_offset(endian), parts[index].len() > 0));
        Ok(Self { elf, parts, order })
    }

    /// Whether every section lies where LLVM's rule puts it.
    pub fn is_packed(&self) -> bool {
        let endian = self.elf.endian;
        let (offsets, table) = self.offsets();
        let stored = self.order.iter().map(|&index| self.parts[index].header.sh_offset(endian));
        stored.eq(offsets) && table == self.elf.header.e_shoff(endian)
    }

    /// Gives a section new contents.
    pub fn replace(&mut self, index: SectionIndex, pieces: Vec<Cow<'a, [u8]>>) {
        let part = &mut self.parts[index.0];
        part.pieces = pieces;
        let size = part.len();
        part.header.sh_size.set(self.elf.endian, size);
    }

    /// Gives a section the name that lies at `offset` in the table of names.
    pub fn set_name(&mut self, index: SectionIndex, offset: u32) {
        self.parts[index.0].header.sh_name.set(self.elf.endian, offset);
    }

    /// Leaves a section empty and nameless. Taking it out would renumber those after it.
    pub fn blank(&mut self, index: SectionIndex) {
        self.replace(index, Vec::new());
        self.set_name(index, 0);
    }

    /// Adds an unaligned section of data after all others.
    pub fn append(&mut self, name: &str, flags: u32, data: &'a [u8]) -> Result<()> {
        let endian = self.elf.endian;
        let names =
            self.elf.header.section_strings_index(endian, self.elf.bytes).map_err(damaged)?;
        let name_offset = u32::try_from(self.parts[names.0].len())
            .map_err(|_| Error::Malformed("the names of the ELF file fill 4 GiB"))?;
        let mut pieces = std::mem::take(&mut self.parts[names.0].pieces);
        pieces.push([name.as_bytes(), b"\0"].concat().into());
        self.replace(names, pieces);

        let mut header = null_section();
        header.sh_name.set(endian, name_offset);
        header.sh_type.set(endian, elf::SHT_PROGBITS);
        header.sh_flags.set(endian, flags.into());
        header.sh_size.set(endian, data.len() as u64);
        header.sh_addralign.set(endian, 1);
        self.order.push(self.parts.len());
        self.parts.push(Part { header, alignment: 1, pieces: vec![data.into()] });
        Ok(())
    }

    /// The offset of each part in `order`, and that of the section table.
    fn offsets(&self) -> (Vec<u64>, u64) {
        let mut end = size_of::<Header>() as u64;
        let offsets = self.order.iter().map(|&index| {
            let offset = end.next_multiple_of(self.parts[index].alignment);
            end = offset + self.parts[index].len();
            offset
        });
        (offsets.collect(), end.next_multiple_of(8))
    }

    /// Writes the object.
    pub fn finish(mut self) -> Result<Vec<u8>> {
        let endian = self.elf.endian;
        let (offsets, table) = self.offsets();
        let count = self.parts.len();
        let mut header = *self.elf.header;
        header.e_shoff.set(endian, table);
        // A count too large for the file header goes into the first section header.
        let narrow = u16::try_from(count).ok().filter(|&count| count < elf::SHN_LORESERVE);
        header.e_shnum.set(endian, narrow.unwrap_or(0));
        self.parts[0].header.sh_size.set(endian, if narrow.is_some() { 0 } else { count as u64 });

        let size = table as usize + count * size_of::<Section>();
        let mut out = Vec::new();
        out.try_reserve_exact(size).map_err(|_| Error::OutOfMemory { bytes: size as u64 })?;
        out.extend_from_slice(bytes_of(&header));
        for (&index, offset) in self.order.iter().zip(offsets) {
            let part = &mut self.parts[index];
            part.header.sh_offset.set(endian, offset);
            out.resize(offset as usize, 0);
            part.pieces.iter().for_each(|piece| out.extend_from_slice(piece));
        }
        out.resize(table as usize, 0);
        self.parts.iter().for_each(|part| out.extend_from_slice(bytes_of(&part.header)));
        Ok(out)
    }
}

fn null_section() -> Section {
    *object::from_bytes(&[0; size_of::<Section>()]).expect("the size of a section header").0
}
