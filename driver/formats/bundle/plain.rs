//! The plain bundle: a magic string, a table of entries, then their payloads.

use std::io::{self, Read, Write};

use super::entry::{ENTRIES, Entry, ID_LENGTH, check_entries, entry_id};
use crate::formats::cursor::{Cursor, slice};
use crate::formats::{Error, Result};

/// Starts a plain bundle, the name of an rdc section, and the markers of a text bundle.
pub const MAGIC: &str = "__CLANG_OFFLOAD_BUNDLE__";

/// The alignment of a fat binary, and of each code object in it.
pub const FATBIN_ALIGNMENT: u64 = 4096;

/// Writes what `clang-offload-bundler -bundle-align=ALIGNMENT` would.
pub fn write_plain(mut out: impl Write, entries: &[Entry], alignment: u64) -> io::Result<()> {
    let table = table(entries, alignment);
    out.write_all(&table)?;
    let mut end = table.len() as u64;
    for (entry, offset) in entries.iter().zip(offsets(entries, alignment)) {
        io::copy(&mut io::repeat(0).take(offset - end), &mut out)?;
        out.write_all(entry.payload)?;
        end = offset + entry.payload.len() as u64;
    }
    Ok(())
}

/// [`write_plain`], into memory.
pub fn plain_bundle(entries: &[Entry], alignment: u64) -> Vec<u8> {
    let size = entries.iter().map(|entry| entry.payload.len() + alignment as usize).sum::<usize>();
    let mut bundle = Vec::with_capacity(table_size(entries) + size);
    write_plain(&mut bundle, entries, alignment).expect("a Vec takes every write");
    bundle
}

/// The bytes before the first payload, less padding.
pub fn table_size(entries: &[Entry]) -> usize {
    MAGIC.len() + 8 + entries.iter().map(|entry| 24 + entry.id.len()).sum::<usize>()
}

fn offsets(entries: &[Entry], alignment: u64) -> impl Iterator<Item = u64> {
    entries.iter().scan(table_size(entries) as u64, move |end, entry| {
        let offset = end.next_multiple_of(alignment.max(1));
        *end = offset + entry.payload.len() as u64;
        Some(offset)
    })
}

fn table(entries: &[Entry], alignment: u64) -> Vec<u8> {
    let mut table = Vec::from(MAGIC);
    table.extend((entries.len() as u64).to_le_bytes());
    for (entry, offset) in entries.iter().zip(offsets(entries, alignment)) {
        for field in [offset, entry.payload.len() as u64, entry.id.len() as u64] {
            table.extend(field.to_le_bytes());
        }
        table.extend(entry.id.as_bytes());
    }
    table
}

/// Whether `bytes` start as a plain bundle does.
pub fn is_plain(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC.as_bytes())
}

/// The entries of the plain bundle that starts `bytes`, and its length. No payload is touched.
pub fn read_plain(bytes: &[u8]) -> Result<(Vec<Entry<'_>>, usize)> {
    let mut table = Cursor::new(bytes, "the table of a bundle");
    if table.take(MAGIC.len() as u64)? != MAGIC.as_bytes() {
        return Err(Error::Malformed("there are stray bytes where a bundle should start"));
    }
    let mut rows = Vec::new();
    for _ in 0..ENTRIES.check(table.u64()?)? {
        let (offset, size, id_length) = (table.u64()?, table.u64()?, table.u64()?);
        let id = entry_id(table.take(ID_LENGTH.check(id_length)?)?)?;
        // The bundler does not pad its output up to an empty last entry.
        let payload = if size == 0 { Some(&[][..]) } else { slice(bytes, offset, size) };
        rows.push((offset, id, payload));
    }

    let entries = rows.iter().map(|&(_, id, payload)| {
        Ok(Entry { id, payload: payload.ok_or_else(|| Error::OutOfRange { id: id.to_owned() })? })
    });
    let entries = entries.collect::<Result<Vec<_>>>()?;
    check_entries(&entries)?;
    let placed = rows.iter().map(|row| row.0).zip(&entries).collect();
    let end = end_of_payloads(placed, bytes.len() - table.rest().len())?;
    Ok((entries, end))
}

/// Where the last payload ends. Each must start after the table and after the one before it.
fn end_of_payloads(mut placed: Vec<(u64, &Entry)>, table_end: usize) -> Result<usize> {
    placed.retain(|(_, entry)| !entry.payload.is_empty());
    placed.sort_by_key(|&(offset, _)| offset);
    let (mut end, mut previous) = (table_end, None::<&str>);
    for (offset, entry) in placed {
        if offset < end as u64 {
            return Err(match previous {
                Some(first) => Error::Overlap { first: first.into(), second: entry.id.into() },
                None => Error::Malformed("an entry overlaps the table of its bundle"),
            });
        }
        (end, previous) = (offset as usize + entry.payload.len(), Some(entry.id));
    }
    Ok(end)
}
