//! Hides from LLVM what it only hands on, so that one result of its serves many texts of a source.
//!
//! Those are the hash of the unit id, each file's checksum under `-g`, and the source's directory.
//! The first two get stand-ins, which give way to the real values in LLVM's output.

use std::sync::OnceLock;

use anyhow::{Result, ensure};
use bstr::ByteSlice;

use crate::formats::{self, Checksum};
use crate::graph::{Artifact, Builtin, Content, Launcher, of_type};
use crate::reason::Cause;
use crate::tools::{Cc1, FileType};

/// As much of it stands in as the real hash is long.
const HASH: &str = "5fa7cc0de4b1d93e";

/// How a checksum's stand-in starts. Its index follows.
const CHECKSUM: [u8; 12] = *b"\x5f\xa7\xcc\x0d\x91\x3e\xb7\x62\x08\xd4\x7a\xc5";

pub struct Mask {
    /// The type of the masked bitcode.
    pub kind: FileType,
    /// The type of LLVM's output.
    code: FileType,
    unit_hash: Option<String>,
    has_checksums: bool,
    /// Each checksum with its stand-in, once the front end has run.
    checksums: OnceLock<Vec<(Checksum, Checksum)>>,
}

impl Mask {
    pub fn new(cc1: &Cc1, code: FileType) -> Self {
        Self {
            kind: if code == FileType::Object { FileType::CodeInput } else { FileType::Bitcode },
            code,
            unit_hash: cc1.unit_id().map(formats::unit_hash),
            has_checksums: cc1.has_debug_info() && !cc1.has_prefix("--compress-debug-sections"),
            checksums: OnceLock::new(),
        }
    }

    /// Masks the front end's bitcode.
    pub fn apply(&self, bitcode: &[u8]) -> Result<Vec<u8>> {
        let found = if self.has_checksums { formats::checksums_in(bitcode)? } else { Vec::new() };
        self.checksums.get_or_init(|| found.into_iter().zip((0..).map(stand_in)).collect());
        let masked = self.cover(bitcode)?;
        // An object keeps only the last name of the source's path, but bitcode keeps it whole.
        let path = formats::source_name(&masked).filter(|_| self.code == FileType::Object);
        let name = path.and_then(|path| path.rsplit_str("/").next());
        Ok(name.and_then(|name| formats::with_source_name(&masked, name)).unwrap_or(masked))
    }

    /// `code` with the stand-ins.
    pub fn cover(&self, code: &[u8]) -> Result<Vec<u8>> {
        let hashes = self.hashes();
        replaced(code, hashes, self.checksums.get().map_or(&[], Vec::as_slice))
    }

    /// The plain pass's output, from what LLVM has made of the masked bitcode.
    pub fn remove(&self, code: &[u8]) -> Result<Vec<u8>> {
        let hashes = self.hashes().map(|(real, stand_in)| (stand_in, real));
        let checksums = self.checksums.get().into_iter().flatten();
        let checksums: Vec<_> = checksums.map(|&(real, stand_in)| (stand_in, real)).collect();
        let mut code = replaced(code, hashes, &checksums)?;
        if self.code == FileType::Bitcode {
            code = formats::without_value_names(&code)?;
        }
        let spelt = formats::to_hex(&stand_in(0));
        let signs = [&CHECKSUM, &spelt.as_bytes()[..2 * CHECKSUM.len()], &HASH.as_bytes()[..8]];
        ensure!(
            !signs.iter().any(|sign| code.contains_str(sign)),
            "the code has a name that was taken for a checksum or for the unit id"
        );
        Ok(code)
    }

    /// The real hash and its stand-in.
    fn hashes(&self) -> Option<(&str, &str)> {
        self.unit_hash.as_deref().map(|real| (real, &HASH[..real.len()]))
    }
}

impl Builtin for Mask {
    fn verb(&self) -> &'static str {
        "mask"
    }

    fn run(&self, inputs: &[Artifact], launcher: &dyn Launcher) -> Result<Vec<Content>> {
        let masked = self.apply(&of_type(inputs, FileType::Bitcode)?.read()?);
        let masked = masked.map_err(|error| Cause::Mismatch.because(error.to_string()))?;
        Ok(vec![launcher.keep(masked)?])
    }
}

fn stand_in(index: u32) -> Checksum {
    let mut checksum = Checksum::default();
    let (start, end) = checksum.split_at_mut(CHECKSUM.len());
    start.copy_from_slice(&CHECKSUM);
    end.copy_from_slice(&index.to_be_bytes());
    checksum
}

/// `code` with the second of each pair in the place of the first.
fn replaced(
    code: &[u8],
    hashes: Option<(&str, &str)>,
    checksums: &[(Checksum, Checksum)],
) -> Result<Vec<u8>> {
    let mut code = match hashes {
        Some((old, new)) => formats::with_unit_hash(code, old, new)?,
        None => code.to_vec(),
    };
    if !checksums.is_empty() {
        formats::replace_checksums(&mut code, checksums)?;
    }
    Ok(code)
}
