//! An entry of a bundle.

use super::EntryId;

/// What a bundle holds for one target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry<'a> {
    /// The text of its [`EntryId`].
    pub id: &'a str,
    pub payload: &'a [u8],
}

impl<'a> Entry<'a> {
    pub fn is_host(&self) -> bool {
        EntryId(self.id).is_host()
    }

    pub fn target(&self) -> Option<&'a str> {
        EntryId(self.id).target()
    }
}
