//! What a manifest keeps of a file beside its content's digest, to tell which edits count.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use md5::{Digest, Md5};
use serde::{Deserialize, Serialize};

use crate::formats::Checksum;
use crate::reduced::Reduced;
use crate::store::Key;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Code {
    /// Of the two parts of its [`Reduced`] form.
    pub digest: Key,
    pub directives: Key,
    /// Of the whole text, as debug information has it.
    pub checksum: Checksum,
    /// Then no macro expands in it, and so nothing can ask for its path.
    pub has_only_directives: bool,
}

impl Code {
    pub fn of(text: &[u8]) -> Option<Self> {
        let reduced = Reduced::of(text)?;
        let directives = reduced.directives.iter().map(|text| OsStr::from_bytes(text));
        Some(Self {
            digest: Key::of_content(&reduced.text),
            directives: Key::of("directives").list(directives).finish(),
            checksum: Md5::digest(text).into(),
            has_only_directives: reduced.has_only_directives,
        })
    }
}
