//! Why a file cannot be read or rewritten.

use std::path::PathBuf;
use std::{fmt, io};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The advice for a damaged file.
const REBUILD: &str = "build or copy the file again";

/// A fault in a file. Its message shows names from the file only in escaped form, and ends with
/// what to do next.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The bytes end inside the named part.
    #[error("{0} is cut short; {REBUILD}")]
    CutShort(&'static str),
    /// The bytes break a rule of their format.
    #[error("{0}; {REBUILD}")]
    Malformed(&'static str),
    /// The bytes are sound, but of a kind that fatcc does not handle.
    #[error("{0}; use a file built for a 64-bit ELF host")]
    Unsupported(&'static str),
    /// A tool's output is sound, but has something that fatcc cannot take apart or put together.
    #[error("it has {0}")]
    Unexpected(String),
    /// A format's version or method is not one that fatcc knows.
    #[error("unknown {what} {number}; the file is damaged, or needs a newer fatcc")]
    Unknown { what: &'static str, number: u32 },
    #[error("unknown kpack compression {:.100}; the file is damaged, or needs a newer fatcc", format!("{:?}", .0))]
    UnknownScheme(String),
    #[error(
        "{} is {found}, past the limit of {}; the file is damaged, or must be split",
        .limit.what, .limit.most
    )]
    PastLimit { limit: &'static Limit, found: u64 },
    #[error("entry {id:?} is out of range, or its bundle is cut short; {REBUILD}")]
    OutOfRange { id: String },
    #[error("entries {first:?} and {second:?} overlap; {REBUILD}")]
    Overlap { first: String, second: String },
    #[error("a bundle has two entries with the id {0:?}; {REBUILD}")]
    DuplicateId(String),
    #[error("a compressed bundle has the wrong hash; {REBUILD}")]
    WrongHash,
    /// The device code is a constant in the bitcode of a host object.
    #[error(
        "its device code is packed inside LTO bitcode; link it first, or compile it without -flto"
    )]
    InsideBitcode,
    #[error("no memory for a bundle of {bytes} bytes; allow more memory, if the file is sound")]
    OutOfMemory { bytes: u64 },
    /// A library refused the named part: an ELF file, an archive, a stream or metadata.
    #[error(
        "{what} is damaged or cut short ({:.200}); {REBUILD}",
        .cause.escape_debug().to_string()
    )]
    Refused { what: &'static str, cause: String },
    /// A thin archive names a file that cannot be read.
    #[error(
        "cannot read {path:?}, a member of a thin archive ({cause}); \
         restore that file, or make the archive again"
    )]
    Member { path: PathBuf, cause: io::Error },
    /// The file is sound, but thinning it could break it, for the given reason.
    #[error(
        "cannot shrink it safely, as {0}; nothing was changed: \
         thin the objects that it is made of, or build it for fewer GPUs"
    )]
    CannotShrink(&'static str),
    /// The file is a kpack archive, or has its device code in some.
    #[error(
        "cannot thin device code that lies in kpack archives; nothing was changed: remove the \
         other GPUs' archives, which `fatctl inspect --json` names"
    )]
    InKpack,
    #[error("cannot write the result ({0}); make room, or choose another place")]
    Write(io::Error),
}

/// Written out, since `#[from]` would make the cause a source, and so show it twice.
impl From<io::Error> for Error {
    fn from(cause: io::Error) -> Self {
        Self::Write(cause)
    }
}

impl Error {
    /// Wraps a library's complaint about `what`.
    pub(super) fn in_part<E: fmt::Display>(what: &'static str) -> impl Fn(E) -> Self {
        move |cause| Self::Refused { what, cause: cause.to_string() }
    }
}

/// The most of something that a reader accepts.
#[derive(Debug)]
pub struct Limit {
    pub what: &'static str,
    pub most: u64,
}

impl Limit {
    pub fn check(&'static self, found: u64) -> Result<u64> {
        if found > self.most { Err(Error::PastLimit { limit: self, found }) } else { Ok(found) }
    }
}
