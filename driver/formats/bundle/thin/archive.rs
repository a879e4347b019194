//! Thins the members of an archive.
//!
//! The archive keeps its own index, with new offsets. One made afresh would lack the symbols of
//! members that only a linker plugin can read.

use std::collections::HashMap;
use std::io::{self, Seek, SeekFrom, Write};

use object::archive::{Header, MAGIC};
use object::bytes_of;
use object::read::archive::{ArchiveFile, ArchiveKind};

use super::linked::Thinned;
use super::member::thin_member;
use super::row::Chooser;
use crate::formats::cursor::{Cursor, offset_in};
use crate::formats::{Error, Result};

const BAD_INDEX: Error = Error::Malformed("the index of the archive names no member");

pub fn thin_archive(
    file: &[u8],
    choose: Chooser,
    out: &mut (impl Write + Seek),
) -> Result<Thinned> {
    let refused = Error::in_part("the archive");
    let archive = ArchiveFile::parse(file).map_err(&refused)?;
    if archive.is_thin() {
        return Err(Error::CannotShrink("it is a thin archive, which only names its members"));
    }
    if !matches!(archive.kind(), ArchiveKind::Gnu | ArchiveKind::Gnu64 | ArchiveKind::Unknown) {
        return Err(Error::CannotShrink("it is not a GNU archive"));
    }

    let (mut thinned, mut moves) = (Thinned::default(), HashMap::new());
    // The index and the long names, which come before the first member.
    let mut front = file;
    for member in archive.members() {
        let member = member.map_err(&refused)?;
        let header = member.header().filter(|header| !header.name.starts_with(b"#1/"));
        let header = header.ok_or(Error::CannotShrink("it is not a GNU archive"))?;
        let old_offset = offset_in(file, bytes_of(header));
        if moves.is_empty() {
            front = &file[..old_offset as usize];
            out.seek(SeekFrom::Start(old_offset))?;
        }
        moves.insert(old_offset, out.stream_position()?);

        let mut new = io::Cursor::new(Vec::new());
        let outcome = thin_member(member.data(file).map_err(&refused)?, choose, &mut new)?;
        thinned.lost_note_segment |= outcome.lost_note_segment;
        write_member(out, *header, new.get_ref())?;
    }
    out.rewind()?;
    out.write_all(&with_new_offsets(front, &moves)?)?;
    Ok(thinned)
}

fn write_member(out: &mut impl Write, mut header: Header, bytes: &[u8]) -> io::Result<()> {
    write!(&mut header.size[..], "{:<10}", bytes.len())?;
    out.write_all(bytes_of(&header))?;
    out.write_all(bytes)?;
    out.write_all(&b"\n"[..bytes.len() % 2])
}

/// `front` with each offset in its index replaced. The index is a count, then that many offsets.
fn with_new_offsets(front: &[u8], moves: &HashMap<u64, u64>) -> Result<Vec<u8>> {
    let mut new = front.to_vec();
    let mut old = Cursor::new(&front[MAGIC.len()..], "the index of the archive");
    let width = match old.rest() {
        name if name.starts_with(b"/ ") => 4,
        name if name.starts_with(b"/SYM64/") => 8,
        _ => return Ok(new),
    };
    let number = |bytes: &[u8]| bytes.iter().fold(0, |sum, &byte| (sum << 8) | u64::from(byte));
    old.take(size_of::<Header>() as u64)?;
    for _ in 0..number(old.take(width as u64)?) {
        let field = old.take(width as u64)?;
        let moved = moves.get(&number(field)).ok_or(BAD_INDEX)?.to_be_bytes();
        new[offset_in(front, field) as usize..][..width].copy_from_slice(&moved[8 - width..]);
    }
    Ok(new)
}
