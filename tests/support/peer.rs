//! The real clang as a peer for HIP, and ways to compare its output with fatcc's.

use std::collections::BTreeMap;

use object::{Object, ObjectSection};

use super::{Cmd, Sandbox, holds};

impl Sandbox {
    /// `clang-VERSION`, with the flags that it needs for Debian's ROCm.
    pub fn hip_clang(&self, version: u32, line: &str) -> Cmd {
        self.clang(version, &format!("{} {line}", rocm_flags(version, line)))
    }

    /// Each id of the first plain bundle in a file, with its payload. The host's is left out.
    #[track_caller]
    pub fn code_objects(&self, name: &str) -> BTreeMap<String, Vec<u8>> {
        const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
        let file = self.read(name);
        let section = object::File::parse(&*file)
            .ok()
            .and_then(|elf| elf.section_by_name(".hip_fatbin")?.data().ok());
        let bundle = section.unwrap_or(&file);
        assert!(bundle.starts_with(MAGIC), "{name} holds no plain bundle");
        let number =
            |at: usize| u64::from_le_bytes(bundle[at..at + 8].try_into().unwrap()) as usize;
        let mut at = MAGIC.len() + 8;
        let mut entries = BTreeMap::new();
        for _ in 0..number(MAGIC.len()) {
            let (offset, size, id_size) = (number(at), number(at + 8), number(at + 16));
            let id = String::from_utf8(bundle[at + 24..][..id_size].to_vec()).unwrap();
            entries.insert(id, bundle[offset..][..size].to_vec());
            at += 24 + id_size;
        }
        entries.retain(|id, _| !id.starts_with("host-"));
        entries
    }

    /// Requires equal bytes, and `kernel` among them, since two empty objects are equal too.
    #[track_caller]
    pub fn assert_same(&self, ours: &str, theirs: &str, kernel: &str) {
        let (our_bytes, their_bytes) = (self.read(ours), self.read(theirs));
        assert!(holds(&our_bytes, kernel), "{ours} lacks {kernel}");
        assert!(our_bytes == their_bytes, "{ours} differs from {theirs}");
    }
}

/// Spelled out here, so that a slip in `toolchains/quirks.toml` shows as a difference.
fn rocm_flags(version: u32, line: &str) -> String {
    let libraries = format!("/usr/lib/{}-linux-gnu/amdgcn/bitcode", std::env::consts::ARCH);
    let (has_headers, has_libraries) = (!line.contains("-nogpuinc"), !line.contains("-nogpulib"));
    let mut flags = "--start-no-unused-arguments".to_owned();
    if has_headers || has_libraries {
        flags += &format!(
            " --rocm-path=/usr --hip-version=5.2.21153 --rocm-device-lib-path={libraries}"
        );
    }
    if version >= 17 && has_libraries {
        flags += " -mcode-object-version=4";
    }
    if version >= 22 && has_headers {
        let lists = line.split(' ').filter_map(|word| word.strip_prefix("--offload-arch="));
        for pass in lists.flat_map(|list| list.split(',')).chain(["host"]) {
            let lanes = if pass.starts_with("gfx1") { 32 } else { 64 };
            flags += &format!(" -Xarch_{pass} -D__AMDGCN_WAVEFRONT_SIZE={lanes}");
        }
    }
    if version >= 22 && has_libraries {
        let flushes = if line.contains("flush-denormals") { "on" } else { "off" };
        for library in ["hip", &format!("oclc_daz_opt_{flushes}")] {
            flags += &format!(" -Xarch_device -Wp,-mlink-builtin-bitcode,{libraries}/{library}.bc");
        }
    }
    if version >= 23 && has_headers {
        for name in ["floor", "rint", "ceil"] {
            flags += &format!(" -D__ocml_{name}_f64=__builtin_{name}");
        }
    }
    flags + " --end-no-unused-arguments"
}
