//! The id of a bundle's entry: what one says, and the parts of those that fatcc writes.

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
