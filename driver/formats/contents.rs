//! The bytes of a file, read only where they are touched.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Deref;
use std::path::Path;

use memmap2::{Advice, Mmap, UncheckedAdvice};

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

    /// Gives back the pages read so far, so that a walk through a large file stays small.
    pub fn release(&self) {
        if let Self::Mapped(map) = self {
            // SAFETY: the map is shared and read-only, so a page comes back as it was.
            let _ = unsafe { map.unchecked_advise(UncheckedAdvice::DontNeed) };
        }
    }

    /// Turns off read-ahead, for a reader that wants only a few scattered pages.
    pub fn expect_skips(&self) {
        if let Self::Mapped(map) = self {
            let _ = map.advise(Advice::Random);
        }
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

impl AsRef<[u8]> for Contents<'_> {
    fn as_ref(&self) -> &[u8] {
        self
    }
}
