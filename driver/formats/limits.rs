//! What every reader asks of a bundle, whatever its format.
//!
//! The limits lie far above what real libraries hold: some dozens of entries with ids under
//! 100 bytes, and a few gigabytes in one compressed bundle.

use std::collections::HashSet;

use super::{Entry, Error, Result};

/// The most of something that a reader accepts.
#[derive(Debug)]
pub struct Limit {
    pub what: &'static str,
    pub most: u64,
}

pub const ENTRIES: Limit = Limit { what: "the number of entries in a bundle", most: 4096 };
pub const ID_LENGTH: Limit = Limit { what: "the length of an entry id", most: 1024 };
pub const UNPACKED_SIZE: Limit = Limit { what: "the unpacked size of a bundle", most: 16 << 30 };

impl Limit {
    pub fn check(&'static self, found: u64) -> Result<u64> {
        if found > self.most { Err(Error::PastLimit { limit: self, found }) } else { Ok(found) }
    }
}

/// An id, which must be short and must be text.
pub fn entry_id(bytes: &[u8]) -> Result<&str> {
    ID_LENGTH.check(bytes.len() as u64)?;
    str::from_utf8(bytes).map_err(|_| Error::Malformed("an entry id is not UTF-8"))
}

/// Refuses too many entries, and an id that occurs twice, on which other readers disagree.
pub fn check_entries(entries: &[Entry]) -> Result<()> {
    ENTRIES.check(entries.len() as u64)?;
    let mut seen = HashSet::new();
    match entries.iter().find(|entry| !seen.insert(entry.id)) {
        Some(entry) => Err(Error::DuplicateId(entry.id.to_owned())),
        None => Ok(()),
    }
}
