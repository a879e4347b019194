//! Thins a program or a shared library.
//!
//! Code and data must keep their addresses. So the bundles move to the start of their section,
//! the freed pages are cut out of the file, and the segment is split around the gap that they
//! leave in memory.

use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;

use object::elf::{self, ProgramHeader64};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader};
use object::{Endianness, SectionIndex, U64, bytes_of, bytes_of_slice};

use super::references::{self, Patch};
use super::row::{self, Chooser};
use crate::formats::bundle::scan::scan_row;
use crate::formats::bundle::sections::rows;
use crate::formats::cursor::offset_in;
use crate::formats::elf::{Elf, Section, damaged};
use crate::formats::{Error, Result};

type Segment = ProgramHeader64<Endianness>;

const ODD_LAYOUT: Error = Error::CannotShrink("its device code lies in no segment, or in several");

/// What thinning cost a file, beyond the entries.
#[derive(Debug, Default)]
pub struct Thinned {
    /// A linked file gave up the program header of its notes, which their sections still hold.
    pub lost_note_segment: bool,
}

/// What changes in the layout of the file.
struct Cut {
    /// Where the section of the bundles lay.
    old: Range<u64>,
    new_end: u64,
    /// How far everything after the section moves: a whole number of pages.
    shift: u64,
}

impl Cut {
    fn new_offset(&self, offset: u64) -> u64 {
        if offset >= self.old.end { offset - self.shift } else { offset }
    }

    fn adjust(&self, endian: Endianness, offset: &mut U64<Endianness>) {
        offset.set(endian, self.new_offset(offset.get(endian)));
    }

    fn touches(&self, offset: u64, size: u64) -> bool {
        size > 0 && offset < self.old.end && offset.saturating_add(size) > self.old.start
    }
}

pub fn thin_linked(elf: &Elf, choose: Chooser, out: &mut (impl Write + Seek)) -> Result<Thinned> {
    let (index, bundles) = match rows(elf)?[..] {
        [] => return Ok(out.write_all(elf.bytes).map(|()| Thinned::default())?),
        [only] => only,
        _ => return Err(Error::CannotShrink("its device code lies in several sections")),
    };
    let start = offset_in(elf.bytes, bundles);
    let old = start..start + bundles.len() as u64;
    let after = &elf.bytes[old.end as usize..];

    out.write_all(&elf.bytes[..start as usize])?;
    let row = row::thin_row(bundles, scan_row, choose, out)?;
    if !row.changed {
        out.write_all(after)?;
        return Ok(Thinned::default());
    }
    let segments = elf.header.program_headers(elf.endian, elf.bytes).map_err(damaged)?;
    check_no_trailer(elf, segments)?;
    let page = segments.iter().map(|segment| segment.p_align(elf.endian)).fold(4096, u64::max);
    let freed = (bundles.len() as u64).saturating_sub(row.new_size);
    if freed < page {
        return Err(Error::CannotShrink("less than one of its pages would come free"));
    }
    let cut = Cut { old, new_end: start + row.new_size, shift: freed - freed % page };
    io::copy(&mut io::repeat(0).take(freed % page), out)?;
    out.write_all(after)?;

    let mut patches = references::follow(elf, index, &row)?;
    let (new_segments, thinned) = split_segment(elf, segments, &cut)?;
    patches.extend(header_patches(elf, index, &new_segments, &cut));
    for Patch { offset, bytes } in patches {
        if cut.touches(offset, bytes.len() as u64) {
            return Err(Error::Malformed("a table of the ELF file overlaps its device code"));
        }
        out.seek(SeekFrom::Start(cut.new_offset(offset)))?;
        out.write_all(&bytes)?;
    }
    Ok(thinned)
}

/// Refuses a file with appended data, such as a signature, since that depends on the layout.
fn check_no_trailer(elf: &Elf, segments: &[Segment]) -> Result<()> {
    let endian = elf.endian;
    let table = (elf.header.e_shoff(endian), (elf.sections.len() * size_of::<Section>()) as u64);
    let sections = elf.sections.iter().filter_map(|section| section.file_range(endian));
    let parts = segments.iter().map(|segment| segment.file_range(endian)).chain(sections);
    let end = parts.chain([table]).map(|(offset, size)| offset.saturating_add(size)).max();
    match end.and_then(|end| elf.bytes.get(usize::try_from(end).ok()?..)) {
        Some(trailer) if trailer.iter().all(|&byte| byte == 0) => Ok(()),
        Some(_) => Err(Error::CannotShrink("something, such as a signature, is appended to it")),
        None => Err(Error::CutShort("the ELF file")),
    }
}

/// The new program headers, as many as the old.
fn split_segment(elf: &Elf, old: &[Segment], cut: &Cut) -> Result<(Vec<Segment>, Thinned)> {
    let endian = elf.endian;
    let touches = |&at: &usize| cut.touches(old[at].p_offset(endian), old[at].p_filesz(endian));
    let touched: Vec<_> = (0..old.len()).filter(touches).collect();
    let [home] = touched[..] else { return Err(ODD_LAYOUT) };
    let (offset, file_size) = old[home].file_range(endian);
    let is_around = offset <= cut.old.start && cut.old.end <= offset + file_size;
    let is_loaded = old[home].p_type(endian) == elf::PT_LOAD;
    if !is_loaded || !is_around || old[home].p_memsz(endian) < file_size {
        return Err(ODD_LAYOUT);
    }

    let skipped = cut.old.end - offset;
    let mut tail = old[home];
    for field in [&mut tail.p_offset, &mut tail.p_vaddr, &mut tail.p_paddr] {
        field.set(endian, field.get(endian).wrapping_add(skipped));
    }
    for field in [&mut tail.p_filesz, &mut tail.p_memsz] {
        field.set(endian, field.get(endian) - skipped);
    }
    let (mut new, mut thinned) = (old.to_vec(), Thinned::default());
    new[home].p_filesz.set(endian, cut.new_end - offset);
    new[home].p_memsz.set(endian, cut.new_end - offset);
    if tail.p_memsz(endian) > 0 {
        new.insert(home + 1, tail);
        let spare = redundant_segment(elf, &new);
        thinned.lost_note_segment = spare.is_none();
        let note = || new.iter().rposition(|segment| segment.p_type(endian) == elf::PT_NOTE);
        let spare =
            spare.or_else(note).ok_or(Error::CannotShrink("it has no program header to spare"))?;
        new.remove(spare);
    }
    new.iter_mut().for_each(|segment| cut.adjust(endian, &mut segment.p_offset));
    Ok((new, thinned))
}

/// A program header that nothing needs. The table has no room to grow, and `strip` would break
/// a file in which it had moved.
fn redundant_segment(elf: &Elf, segments: &[Segment]) -> Option<usize> {
    let endian = elf.endian;
    let of_type = |kind| segments.iter().find(|segment| segment.p_type(endian) == kind);
    let properties = of_type(elf::PT_GNU_PROPERTY).map(|segment| segment.file_range(endian));
    let is_library = of_type(elf::PT_INTERP).is_none() && elf.header.e_entry(endian) == 0;
    segments.iter().position(|segment| match segment.p_type(endian) {
        elf::PT_NULL => true,
        elf::PT_NOTE => Some(segment.file_range(endian)) == properties,
        elf::PT_PHDR => is_library,
        _ => false,
    })
}

/// The file header and its two tables, brought in line with the cut.
fn header_patches(elf: &Elf, index: SectionIndex, segments: &[Segment], cut: &Cut) -> [Patch; 3] {
    let endian = elf.endian;
    let mut sections: Vec<Section> = elf.sections.iter().copied().collect();
    sections.iter_mut().for_each(|section| cut.adjust(endian, &mut section.sh_offset));
    sections[index.0].sh_size.set(endian, cut.new_end - cut.old.start);
    let mut header = *elf.header;
    cut.adjust(endian, &mut header.e_phoff);
    cut.adjust(endian, &mut header.e_shoff);
    [
        (0, bytes_of(&header)),
        (elf.header.e_phoff(endian), bytes_of_slice(segments)),
        (elf.header.e_shoff(endian), bytes_of_slice(&sections)),
    ]
    .map(|(offset, bytes)| Patch { offset, bytes: bytes.to_vec() })
}
