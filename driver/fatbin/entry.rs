//! An entry of a bundle, and what its id says.

/// What a bundle holds for one target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry<'a> {
    /// A kind, a triple and a target id, such as `hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-`.
    pub id: &'a str,
    pub payload: &'a [u8],
}

impl<'a> Entry<'a> {
    pub fn is_host(&self) -> bool {
        self.id.starts_with("host-")
    }

    /// The target id that ends a device's id, such as `gfx90a:xnack-`.
    pub fn target(&self) -> Option<&'a str> {
        let rest = self.id.splitn(5, '-').nth(4).filter(|_| !self.is_host())?;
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
            assert_eq!(Entry { id, payload: b"" }.target(), target, "{id}");
        }
    }
}
