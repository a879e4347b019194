//! An entry of a bundle, its id, and what every reader asks of them.

use std::collections::HashSet;

use crate::formats::error::{Error, Limit, Result};

/// Real libraries hold some dozens of entries, with ids under 100 bytes.
pub const ENTRIES: Limit = Limit { what: "the number of entries in a bundle", most: 4096 };
pub const ID_LENGTH: Limit = Limit { what: "the length of an entry id", most: 1024 };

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

/// The id of the empty entry that starts a fat binary. No runtime reads its triple, but clang's
/// bundler expects the entry.
pub const HOST_ID: &str = "host-x86_64-unknown-linux-gnu-";

/// The kind that starts the id of a code object of this version. The runtime tells code objects
/// before version 4 from later ones by it.
pub fn code_object_kind(version: u32) -> &'static str {
    if version < 4 { "hip" } else { "hipv4" }
}

/// A kind, a triple and a target id, such as `hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-`.
#[derive(Clone, Copy, Debug)]
pub struct EntryId<'a>(pub &'a str);

impl<'a> EntryId<'a> {
    pub fn is_host(self) -> bool {
        self.0.starts_with("host-")
    }

    /// The target id that ends a device's id, such as `gfx90a:xnack-`.
    pub fn target(self) -> Option<&'a str> {
        if self.is_host() {
            return None;
        }
        let rest = self.0.splitn(5, '-').nth(4)?;
        // clang 15 leaves the triple's fourth part out of some ids, dash and all.
        let target = match rest.split_once('-') {
            Some((_environment, target)) if !rest.starts_with("gfx") => target,
            _ => rest,
        };
        Some(target).filter(|target| !target.is_empty())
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_gives_its_target() {
        for (id, target) in [
            ("hipv4-amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack-", Some("gfx90a:sramecc+:xnack-")),
            ("hip-amdgcn-amd-amdhsa-gfx906:xnack-", Some("gfx906:xnack-")),
            ("hip-amdgcn-amd-amdhsa-unknown-gfx906", Some("gfx906")),
            ("hip-amdgcn-amd-amdhsa--gfx10-3-generic", Some("gfx10-3-generic")),
            ("hip-spirv64-amd-amdhsa--amdgcnspirv", Some("amdgcnspirv")),
            ("openmp-nvptx64-nvidia-cuda-sm_70", Some("sm_70")),
            ("hip-amdgcn-amd-amdhsa--", None),
            ("host-x86_64-pc-linux-gnu", None),
            ("", None),
        ] {
            assert_eq!(EntryId(id).target(), target, "{id}");
        }
    }
}
