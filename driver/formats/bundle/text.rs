//! The text bundle, for preprocessed source, IR and assembly: payloads between comment lines.

use std::io::{self, Write};

use memchr::memmem;

use super::entry::{ENTRIES, Entry, check_entries, entry_id};
use super::plain::MAGIC;
use crate::formats::{Error, Result};

/// The comment prefixes of the languages that clang bundles as text.
const COMMENTS: [&str; 3] = ["//", ";", "#"];

/// A marker line up to its id, with the newline before it.
fn marker(comment: &str, edge: &str) -> String {
    format!("\n{comment} {MAGIC}__{edge}__ ")
}

/// Writes what `clang-offload-bundler` would for a language whose comments start with `comment`.
pub fn write_text(mut out: impl Write, entries: &[Entry], comment: &str) -> io::Result<()> {
    for Entry { id, payload } in entries {
        writeln!(out, "{}{id}", marker(comment, "START"))?;
        out.write_all(payload)?;
        writeln!(out, "{}{id}", marker(comment, "END"))?;
    }
    Ok(())
}

/// The comment prefix of the text bundle in `bytes`, if they start as one does.
pub fn text_comment(bytes: &[u8]) -> Option<&'static str> {
    COMMENTS.into_iter().find(|comment| bytes.starts_with(marker(comment, "START").as_bytes()))
}

/// The entries of a text bundle. Text that is not a bundle has none.
pub fn read_text<'a>(mut bytes: &'a [u8], comment: &str) -> Result<Vec<Entry<'a>>> {
    let (start, end) = (marker(comment, "START"), marker(comment, "END"));
    let mut entries = Vec::new();
    while let Ok((_, rest)) = split(bytes, &start) {
        let (id, rest) = split(rest, "\n")?;
        let (payload, rest) = split(rest, &end)?;
        let (end_id, rest) = split(rest, "\n")?;
        if id != end_id {
            return Err(Error::Malformed("an entry of a text bundle ends with another's id"));
        }
        entries.push(Entry { id: entry_id(id)?, payload });
        ENTRIES.check(entries.len() as u64)?;
        bytes = rest;
    }
    if !entries.is_empty() && !bytes.trim_ascii().is_empty() {
        return Err(Error::CutShort("a text bundle"));
    }
    check_entries(&entries)?;
    Ok(entries)
}

/// What lies before and after the first `separator`.
fn split<'a>(bytes: &'a [u8], separator: &str) -> Result<(&'a [u8], &'a [u8])> {
    let at = memmem::find(bytes, separator.as_bytes()).ok_or(Error::CutShort("a text bundle"))?;
    Ok((&bytes[..at], &bytes[at + separator.len()..]))
}
