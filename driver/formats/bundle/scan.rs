//! Finds every bundle in a file, whatever holds it.

use std::collections::HashSet;

use memchr::memmem;
use object::elf::EM_AMDGPU;

use super::compressed::{Compression, decompress, is_compressed};
use super::entry::{ENTRIES, Entry};
use super::offload::{OffloadBinary, is_offload};
use super::plain::{is_plain, read_plain};
use super::rdc::rdc_sections;
use super::sections::{FATBIN_SECTION, OFFLOAD_SECTION, rows};
use super::text::{read_text, text_comment};
use crate::formats::cursor::{offset_in, skip_padding};
use crate::formats::elf::{Elf, is_elf};
use crate::formats::{Error, Result, is_bitcode};

/// The device code of one translation unit or of one device link, for all of its GPUs.
pub struct Bundle<'a> {
    pub format: Format,
    pub entries: Vec<Entry<'a>>,
    /// Its bytes in the file. For an rdc object, that is the whole object.
    pub stored: &'a [u8],
    /// The bytes that hold the payloads: `stored`, or its contents if it is compressed.
    pub unpacked: &'a [u8],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Plain,
    Compressed(Compression),
    Text {
        comment: &'static str,
    },
    Rdc,
    /// An offload binary with several images, or a row of those with one until a target repeats.
    Offload,
    /// Code objects from kpack archives. They lie apart, so the bundle has no bytes of its own.
    Kpack {
        is_compressed: bool,
    },
    /// A code object on its own, as one entry with an empty id.
    Bare,
}

impl<'a> Bundle<'a> {
    pub fn new(format: Format, entries: Vec<Entry<'a>>, stored: &'a [u8]) -> Self {
        Self { format, entries, stored, unpacked: stored }
    }
}

/// Takes each bundle in turn.
pub type Visitor<'v, E> = &'v mut dyn FnMut(&Bundle) -> Result<(), E>;

/// Shows `visit` each bundle of a file that is not an archive. A file of another kind has none.
///
/// A compressed bundle is in memory only during its visit.
pub fn for_each_bundle<E: From<Error>>(file: &[u8], visit: Visitor<E>) -> Result<(), E> {
    if is_elf(file) {
        scan_elf(&Elf::parse(file)?, visit)
    } else if let Some(comment) = text_comment(file) {
        visit(&Bundle::new(Format::Text { comment }, read_text(file, comment)?, file))
    } else if is_plain(file) || is_compressed(file) || is_offload(file) {
        scan_row(file, visit)
    } else {
        Ok(())
    }
}

/// Refuses a host object from `-flto` that has device code, since no reader here would find it.
///
/// Bitcode does not keep data on byte boundaries, but its symbol table names the sections.
pub fn check_not_lto(file: &[u8]) -> Result<()> {
    let names = |section: &str| memmem::find(file, section.as_bytes()).is_some();
    let hides_code = is_bitcode(file) && (names(FATBIN_SECTION) || names(OFFLOAD_SECTION));
    if hides_code { Err(Error::InsideBitcode) } else { Ok(()) }
}

fn scan_elf<E: From<Error>>(elf: &Elf, visit: Visitor<E>) -> Result<(), E> {
    if elf.machine() == EM_AMDGPU {
        let entries = vec![Entry { id: "", payload: elf.bytes }];
        return visit(&Bundle::new(Format::Bare, entries, elf.bytes));
    }
    for (_, row) in rows(elf)? {
        scan_row(row, visit)?;
    }
    let (_, entries) = rdc_sections(elf)?;
    if entries.is_empty() { Ok(()) } else { visit(&Bundle::new(Format::Rdc, entries, elf.bytes)) }
}

/// Walks bundles that lie one after another with zeros between them, as a linker leaves them.
pub fn scan_row<E: From<Error>>(row: &[u8], visit: Visitor<E>) -> Result<(), E> {
    let mut rest = skip_padding(row);
    while !rest.is_empty() {
        let stored_size = if is_compressed(rest) {
            visit_compressed(rest, visit)?
        } else if is_offload(rest) {
            visit_offload(rest, visit)?
        } else {
            let (entries, size) = read_plain(rest)?;
            visit(&Bundle::new(Format::Plain, entries, &rest[..size]))?;
            size
        };
        rest = skip_padding(&rest[stored_size..]);
    }
    Ok(())
}

fn visit_compressed<E: From<Error>>(bytes: &[u8], visit: Visitor<E>) -> Result<usize, E> {
    let opened = decompress(bytes)?;
    visit(&Bundle {
        format: Format::Compressed(opened.compression),
        entries: read_plain(&opened.plain)?.0,
        stored: &bytes[..opened.stored_size],
        unpacked: &opened.plain,
    })?;
    Ok(opened.stored_size)
}

fn visit_offload<E: From<Error>>(bytes: &[u8], visit: Visitor<E>) -> Result<usize, E> {
    let (mut binaries, mut ids, mut size) = (Vec::new(), HashSet::new(), 0);
    while is_offload(skip_padding(&bytes[size..])) {
        let binary = OffloadBinary::read(skip_padding(&bytes[size..]))?;
        let stands_alone = binary.images().count() > 1;
        let repeats = binary.images().any(|(id, _)| !ids.insert(id.to_owned()));
        if !binaries.is_empty() && (stands_alone || repeats) {
            break;
        }
        size = offset_in(bytes, binary.stored) as usize + binary.stored.len();
        binaries.push(binary);
        ENTRIES.check(binaries.len() as u64)?;
        if stands_alone {
            break;
        }
    }
    let images = binaries.iter().flat_map(OffloadBinary::images);
    let entries = images.map(|(id, payload)| Entry { id, payload });
    visit(&Bundle::new(Format::Offload, entries.collect(), &bytes[..size]))?;
    Ok(size)
}
