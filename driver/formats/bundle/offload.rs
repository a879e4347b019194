//! The offload binary of clang's new driver: images, each with strings that say what it is for.
//!
//! Version 1 holds one image, and version 2 any number.

use std::ffi::CStr;

use super::entry::{ENTRIES, entry_id};
use crate::formats::cursor::{Cursor, slice};
use crate::formats::error::{Error, Limit, Result};

const MAGIC: &[u8] = b"\x10\xff\x10\xad";
const PART: &str = "an offload binary";
const OUT_OF_RANGE: Error = Error::Malformed("a part of an offload binary is out of range");
const STRINGS: Limit = Limit { what: "the number of strings in an offload binary", most: 256 };

/// Each offload binary starts at a multiple of this.
pub const ALIGNMENT: u64 = 8;

const HEADER_SIZE: u64 = 32;
const ENTRY_SIZE: u64 = 40;

/// The bytes of an entry ahead of its image's offset and size.
const DESCRIPTION_SIZE: u64 = 24;

/// In version 2, the flag of an entry that has strings and no image.
const METADATA: u32 = 1;

/// The numbers of the offload kinds. HIP's changed when they became bits.
const KINDS: [(u16, &str); 5] = [(1, "openmp"), (2, "cuda"), (3, "hip"), (4, "hip"), (8, "sycl")];

pub struct OffloadBinary<'a> {
    entries: Vec<OffloadEntry<'a>>,
    /// The whole offload binary.
    pub stored: &'a [u8],
    /// Where the last of the tables and strings ends.
    tables_end: u64,
}

struct OffloadEntry<'a> {
    description: &'a [u8],
    /// The id that the image would have in a bundle. `None` for metadata.
    id: Option<String>,
    image: &'a [u8],
}

/// Whether `bytes` start as an offload binary does.
pub fn is_offload(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC)
}

impl<'a> OffloadBinary<'a> {
    /// Reads the offload binary that starts `bytes`.
    pub fn read(bytes: &'a [u8]) -> Result<Self> {
        let mut header = Cursor::new(bytes, PART);
        header.take(MAGIC.len() as u64)?;
        let version = header.u32()?;
        if !(1..=2).contains(&version) {
            return Err(Error::Unknown { what: "offload binary version", number: version });
        }
        let stored = Cursor::new(bytes, PART).take(header.u64()?)?;
        if (stored.len() as u64) < HEADER_SIZE {
            return Err(Error::CutShort(PART));
        }
        let mut binary = Self { entries: Vec::new(), stored, tables_end: HEADER_SIZE };
        // Version 1 has its one entry's size in place of the count.
        let (offset, count) = (header.u64()?, header.u64()?);
        let count = if version == 1 { 1 } else { ENTRIES.check(count)? };
        for entry in binary.table(offset, count * ENTRY_SIZE)?.chunks(ENTRY_SIZE as usize) {
            binary.add_entry(entry, version)?;
        }
        if binary.entries.iter().map(|entry| entry.image.len()).sum::<usize>() > stored.len() {
            return Err(Error::Malformed("the images of an offload binary overlap"));
        }
        Ok(binary)
    }

    /// Each image, after its id.
    pub fn images(&self) -> impl Iterator<Item = (&str, &'a [u8])> {
        self.entries.iter().filter_map(|entry| Some((entry.id.as_deref()?, entry.image)))
    }

    /// The binary with only the images to `keep`, or nothing if none stays.
    pub fn thinned(&self, keep: &[bool]) -> Vec<u8> {
        if !keep.contains(&false) {
            return self.stored.to_vec();
        } else if !keep.contains(&true) {
            return Vec::new();
        }
        let mut keep = keep.iter();
        let stays = |entry: &&OffloadEntry| entry.id.is_none() || keep.next() == Some(&true);
        let align = |bytes: &mut Vec<u8>| {
            bytes.resize(bytes.len().next_multiple_of(ALIGNMENT as usize), 0);
            bytes.len() as u64
        };
        // The strings keep their offsets, and the images and a new table of entries follow them.
        let (mut new, mut table) = (self.stored[..self.tables_end as usize].to_vec(), Vec::new());
        for entry in self.entries.iter().filter(stays) {
            let place = [align(&mut new), entry.image.len() as u64].map(u64::to_le_bytes);
            table.extend([entry.description, &place.concat()].concat());
            new.extend_from_slice(entry.image);
        }
        let (offset, size) = (align(&mut new), table.len() as u64);
        let fields = [offset + size, offset, size / ENTRY_SIZE].map(u64::to_le_bytes);
        new[8..HEADER_SIZE as usize].copy_from_slice(&fields.concat());
        [new, table].concat()
    }

    fn add_entry(&mut self, bytes: &'a [u8], version: u32) -> Result<()> {
        let mut entry = Cursor::new(bytes, PART);
        let (_image_kind, kind, flags) = (entry.u16()?, entry.u16()?, entry.u32()?);
        let (pairs_offset, pair_count) = (entry.u64()?, STRINGS.check(entry.u64()?)?);
        let image = slice(self.stored, entry.u64()?, entry.u64()?).ok_or(OUT_OF_RANGE)?;

        let pair_size = if version == 1 { 16 } else { 24 };
        let mut pairs = Cursor::new(self.table(pairs_offset, pair_count * pair_size)?, PART);
        let (mut triple, mut arch) = ("", "");
        for _ in 0..pair_count {
            let (key, value) = (self.string(pairs.u64()?)?, pairs.u64()?);
            // Version 2 gives the value's size, since a value may be any bytes.
            let sized = (version > 1).then(|| self.table(value, pairs.u64()?)).transpose()?;
            let mut text = || sized.map_or_else(|| self.string(value), entry_id);
            match key {
                "triple" => triple = text()?,
                "arch" => arch = text()?,
                _ => {}
            }
        }
        let kind = KINDS.iter().find(|known| known.0 == kind).map_or("unknown", |known| known.1);
        let empty_parts = "-".repeat(3_usize.saturating_sub(triple.matches('-').count()));
        let is_image = version == 1 || flags & METADATA == 0;
        let id = is_image.then(|| format!("{kind}-{triple}{empty_parts}-{arch}"));
        let description = &bytes[..DESCRIPTION_SIZE as usize];
        self.entries.push(OffloadEntry { description, id, image });
        Ok(())
    }

    /// A part that is neither the header nor an image.
    fn table(&mut self, offset: u64, len: u64) -> Result<&'a [u8]> {
        let part = slice(self.stored, offset, len).filter(|_| offset >= HEADER_SIZE);
        let part = part.ok_or(OUT_OF_RANGE)?;
        self.tables_end = self.tables_end.max(offset + len);
        Ok(part)
    }

    fn string(&mut self, offset: u64) -> Result<&'a str> {
        let rest = usize::try_from(offset).ok().and_then(|offset| self.stored.get(offset..));
        let text = rest.and_then(|rest| CStr::from_bytes_until_nul(rest).ok());
        let text = text.ok_or(OUT_OF_RANGE)?.to_bytes();
        self.table(offset, text.len() as u64 + 1)?;
        entry_id(text)
    }
}
