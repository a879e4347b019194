//! `ar` archives, normal and thin.

use std::ffi::OsStr;
use std::io::{self, Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use ar_archive_writer::{ArchiveKind, DEFAULT_OBJECT_READER, NewArchiveMember, ObjectReader};
use object::archive::{MAGIC, THIN_MAGIC};
use object::read::archive::ArchiveFile;

use super::{Contents, Error, Result, global_symbols, is_bitcode};

/// Lists a member's symbols for the index. The default reader knows no bitcode, which `-flto`
/// puts into archives.
const INDEXER: ObjectReader = ObjectReader {
    get_symbols: |member, add| {
        if !is_bitcode(member) {
            return (DEFAULT_OBJECT_READER.get_symbols)(member, add);
        }
        let symbols = global_symbols(member).map_err(io::Error::other)?;
        for symbol in symbols.iter().filter(|symbol| symbol.is_defined) {
            add(symbol.name)?;
        }
        Ok(true)
    },
    ..DEFAULT_OBJECT_READER
};

/// One file of an archive.
pub struct Member<'a> {
    pub name: &'a OsStr,
    pub bytes: Contents<'a>,
}

/// Whether `bytes` start as a normal or a thin archive does.
pub fn is_archive(bytes: &[u8]) -> bool {
    bytes.starts_with(&MAGIC) || bytes.starts_with(&THIN_MAGIC)
}

/// The members of the archive `bytes`, which came from `path`. Those of a thin archive are
/// files, named from the directory of `path`.
pub fn archive_members<'a>(
    path: &Path,
    bytes: &'a [u8],
) -> Result<impl Iterator<Item = Result<Member<'a>>>> {
    let refused = Error::in_part("the archive");
    let archive = ArchiveFile::parse(bytes).map_err(&refused)?;
    Ok(archive.members().map(move |member| {
        let member = member.map_err(&refused)?;
        let name = OsStr::from_bytes(member.name());
        let bytes = if member.is_thin() {
            open_member(&path.parent().unwrap_or(path).join(name))?
        } else {
            Contents::Borrowed(member.data(bytes).map_err(&refused)?)
        };
        Ok(Member { name, bytes })
    }))
}

fn open_member(path: &Path) -> Result<Contents<'static>> {
    let opened = match path.metadata() {
        // Opening a pipe would wait for ever.
        Ok(metadata) if !metadata.is_file() => Err(io::Error::other("not a regular file")),
        _ => Contents::open(path),
    };
    opened.map_err(|cause| Error::Member { path: path.to_owned(), cause })
}

/// Writes a reproducible GNU archive, with an index of the symbols of its members.
///
/// A name that is not UTF-8 is stored with replacement characters; linkers only print names.
pub fn write_archive(mut out: impl Write + Seek, members: &[Member]) -> io::Result<()> {
    let members = members.iter().map(|Member { name, bytes }| {
        NewArchiveMember::new(&**bytes, &INDEXER, name.to_string_lossy().into_owned())
    });
    let members: Vec<_> = members.collect();
    ar_archive_writer::write_archive_to_stream(&mut out, &members, ArchiveKind::Gnu, false, None)
}
