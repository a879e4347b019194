//! Fuzzes the readers of fat binaries.

pub use crate::formats::exercise::{file, metadata, payload};

/// Reads `bytes` as a file if they start with `magic`, which keeps a fuzzer on one reader.
pub fn file_with_magic(magic: &[u8], bytes: &[u8]) {
    if bytes.starts_with(magic) {
        file(bytes);
    }
}
