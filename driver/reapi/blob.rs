//! Content, and the digest by which a server knows it.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use super::{Failure, Result, api};
use crate::formats::Contents;
use crate::graph::Content;

/// The most that is taken from a server as one blob, which must fit in memory.
const LARGEST_DOWNLOAD: u64 = 2 << 30;

/// Content in a form that a stream can own.
pub type Bytes = Arc<dyn AsRef<[u8]> + Send + Sync>;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Digest {
    hash: String,
    pub size: u64,
}

impl Digest {
    pub fn of(bytes: &[u8]) -> Self {
        let hash = Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect();
        Self { hash, size: bytes.len() as u64 }
    }

    /// Takes a digest from a server, which may send anything.
    pub(super) fn parse(digest: Option<&api::Digest>) -> Result<Self> {
        let is_hex = |byte: u8| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
        let malformed = || Failure::damaged("it sent a digest that is malformed or too large");
        let api::Digest { hash, size_bytes } = digest.ok_or_else(malformed)?;
        let size = u64::try_from(*size_bytes).map_err(|_| malformed())?;
        let is_sound = hash.len() == 64 && hash.bytes().all(is_hex) && size <= LARGEST_DOWNLOAD;
        if is_sound { Ok(Self { hash: hash.clone(), size }) } else { Err(malformed()) }
    }

    pub(super) fn message(&self) -> api::Digest {
        api::Digest { hash: self.hash.clone(), size_bytes: self.size as i64 }
    }

    /// Passes on `bytes` only if they are what the digest names.
    pub(super) fn check(&self, bytes: Vec<u8>) -> Result<Vec<u8>> {
        if Self::of(&bytes) == *self { Ok(bytes) } else { Err(self.mismatch()) }
    }

    pub(super) fn mismatch(&self) -> Failure {
        Failure::damaged(format!("it sent damaged data for blob {self}"))
    }
}

/// As in a resource name.
impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.hash, self.size)
    }
}

#[derive(Clone)]
pub struct Blob {
    pub digest: Digest,
    content: Content,
}

impl Blob {
    pub fn new(content: Content) -> anyhow::Result<Self> {
        let digest = Digest::of(&content.read()?);
        Ok(Self { digest, content })
    }

    /// A file that is read only if the server lacks it.
    pub fn file(path: PathBuf, digest: Digest) -> Self {
        Self { digest, content: Content::Disk(path) }
    }

    pub(super) fn bytes(bytes: Vec<u8>) -> Self {
        Self { digest: Digest::of(&bytes), content: Content::Memory(bytes.into()) }
    }

    pub(super) fn message(message: &impl prost::Message) -> Self {
        Self::bytes(message.encode_to_vec())
    }

    pub(super) fn open(&self) -> Result<Bytes> {
        let path = match &self.content {
            Content::Unwritten => return Ok(Arc::new([])),
            Content::Memory(bytes) => return Ok(Arc::new(Arc::clone(bytes))),
            Content::Disk(path) => path,
        };
        match Contents::open(path) {
            Ok(contents) if contents.len() as u64 == self.digest.size => Ok(Arc::new(contents)),
            _ => {
                let cause = format!("'{}' changed before it was sent", path.display());
                Err(Failure::refused(cause, "try again"))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_well_formed_digest_is_taken() {
        let good = Digest::of(b"");
        assert!(good.to_string().starts_with("e3b0c44298fc1c14"));
        assert_eq!(Digest::parse(Some(&good.message())).ok(), Some(good.clone()));
        let with = |hash: &str, size_bytes| api::Digest { hash: hash.into(), size_bytes };
        let path = format!("../{}", &good.hash[3..]);
        for bad in [with(&good.hash, -1), with(&good.hash, i64::MAX), with(&path, 1), with("", 0)] {
            assert!(Digest::parse(Some(&bad)).is_err(), "{bad:?}");
        }
    }
}
