//! Why a fat binary cannot be read or rewritten.

use std::path::PathBuf;
use std::{fmt, io};

use super::limits::Limit;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A fault in a file. Its message shows names from the file only in escaped form.
#[derive(Debug)]
pub enum Error {
    /// The bytes end inside the named part.
    CutShort(&'static str),
    /// The bytes break a rule of their format.
    Malformed(&'static str),
    /// The bytes are sound, but of a kind that fatcc does not handle.
    Unsupported(&'static str),
    /// A format's version or method is not one that fatcc knows.
    Unknown {
        what: &'static str,
        number: u32,
    },
    PastLimit {
        limit: &'static Limit,
        found: u64,
    },
    OutOfRange {
        id: String,
    },
    Overlap {
        first: String,
        second: String,
    },
    DuplicateId(String),
    WrongHash,
    /// The device code is a constant in the bitcode of a host object.
    InsideBitcode,
    OutOfMemory {
        bytes: u64,
    },
    /// A library refused the named part: an ELF file, an archive, a stream or metadata.
    Refused {
        what: &'static str,
        cause: String,
    },
    /// A thin archive names a file that cannot be read.
    Member {
        path: PathBuf,
        cause: io::Error,
    },
    /// The file is sound, but thinning it could break it, for the given reason.
    CannotShrink(&'static str),
    Write(io::Error),
}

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

    fn next_step(&self) -> &'static str {
        match self {
            Self::Unsupported(_) => "use a file built for a 64-bit ELF host",
            Self::Unknown { .. } => "the file is damaged, or needs a newer fatcc",
            Self::PastLimit { .. } => "the file is damaged, or must be split",
            Self::OutOfMemory { .. } => "allow more memory, if the file is sound",
            Self::InsideBitcode => "link it first, or compile it without -flto",
            Self::Member { .. } => "restore that file, or make the archive again",
            Self::CannotShrink(_) => {
                "nothing was changed: thin the objects that it is made of, or build it for fewer GPUs"
            }
            Self::Write(_) => "make room, or choose another place",
            _ => "build or copy the file again",
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CutShort(part) => write!(f, "{part} is cut short"),
            Self::Malformed(fault) | Self::Unsupported(fault) => f.write_str(fault),
            Self::Unknown { what, number } => write!(f, "unknown {what} {number}"),
            Self::PastLimit { limit, found } => {
                write!(f, "{} is {found}, past the limit of {}", limit.what, limit.most)
            }
            Self::OutOfRange { id } => {
                write!(f, "entry {id:?} is out of range, or its bundle is cut short")
            }
            Self::Overlap { first, second } => {
                write!(f, "entries {first:?} and {second:?} overlap")
            }
            Self::DuplicateId(id) => write!(f, "a bundle has two entries with the id {id:?}"),
            Self::CannotShrink(reason) => write!(f, "cannot shrink it safely, as {reason}"),
            Self::Write(cause) => write!(f, "cannot write the result ({cause})"),
            Self::WrongHash => f.write_str("a compressed bundle has the wrong hash"),
            Self::InsideBitcode => f.write_str("its device code is packed inside LTO bitcode"),
            Self::OutOfMemory { bytes } => write!(f, "no memory for a bundle of {bytes} bytes"),
            Self::Refused { what, cause } => {
                write!(
                    f,
                    "{what} is damaged or cut short ({:.200})",
                    cause.escape_debug().to_string()
                )
            }
            Self::Member { path, cause } => {
                write!(f, "cannot read {path:?}, a member of a thin archive ({cause})")
            }
        }?;
        write!(f, "; {}", self.next_step())
    }
}

impl std::error::Error for Error {}
