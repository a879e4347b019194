//! The bytes of a file, read only where they are touched.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Deref;
use std::path::Path;

use memmap2::Mmap;

/// The most that is taken from a pipe or a device, which may never end.
const STREAM_LIMIT: u64 = 512 << 20;

/// A whole file, or a part of one.
pub enum Contents<'a> {
    Mapped(Mmap),
    Owned(Vec<u8>),
    Borrowed(&'a [u8]),
}

impl Contents<'_> {
    /// Maps a regular file, and reads anything else.
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        if file.metadata()?.is_file() {
            // SAFETY: as in any linker, an input must not be rewritten in place while it is read.
            return Ok(Self::Mapped(unsafe { Mmap::map(&file) }?));
        }
        let mut bytes = Vec::new();
        if file.take(STREAM_LIMIT).read_to_end(&mut bytes)? as u64 == STREAM_LIMIT {
            let limit = STREAM_LIMIT >> 20;
            let message = format!("a stream is past the limit of {limit} MiB; save it to a file");
            return Err(io::Error::other(message));
        }
        Ok(Self::Owned(bytes))
    }
}

impl Deref for Contents<'_> {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Mapped(map) => map,
            Self::Owned(bytes) => bytes,
            Self::Borrowed(bytes) => bytes,
        }
    }
}
