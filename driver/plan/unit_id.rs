//! The unit id (`-cuid`), which tells one file's private device symbols from every other's.

use std::ffi::OsString;
use std::hash::{BuildHasher, RandomState};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::invocation::{Input, Invocation};
use crate::options::Opt;

/// Unique to the source, the output and the macros. Edits and the GPU list leave it alone, so
/// that they redo only the passes that they touch.
pub fn of(invocation: &Invocation, input: &Input) -> Result<Option<OsString>> {
    let args = &invocation.args;
    if let Some(given) = args.value(Opt::UnitId) {
        return Ok(Some(given.to_owned()));
    }
    match args.value(Opt::UnitIdMethod).and_then(|method| method.to_str()) {
        None | Some("hash") => {}
        Some("random") => {
            return Ok(Some(format!("random-{:x}", RandomState::new().hash_one(0)).into()));
        }
        Some(_) => return Ok(None),
    }
    let mut hasher = blake3::Hasher::new();
    let mut add = |bytes: &[u8]| {
        hasher.update(&(bytes.len() as u64).to_le_bytes()).update(bytes);
    };
    let output = invocation.output().map_or_else(|| input.renamed("o"), Path::to_owned);
    let mut is_mapped = false;
    for path in [&input.path, &output] {
        let absolute: PathBuf = invocation.environment.folder.join(path).components().collect();
        let mapped = mapped(invocation, &absolute);
        is_mapped |= mapped.is_some();
        add(mapped.as_deref().unwrap_or(absolute.as_os_str().as_bytes()));
    }
    for arg in args.iter().filter(|arg| matches!(arg.id(), Opt::Define | Opt::Undefine)) {
        add(&[&[u8::from(arg.id() == Opt::Define)], arg.value().as_bytes()].concat());
    }
    // Two files may map to one path, and then only their text tells them apart.
    if is_mapped && input.path.is_file() {
        add(&std::fs::read(&input.path)
            .with_context(|| format!("cannot read '{}'", input.path.display()))?);
    }
    Ok(Some(hasher.finalize().to_hex()[..16].into()))
}

/// `path` under the last `-ffile-prefix-map` that covers it.
fn mapped(invocation: &Invocation, path: &Path) -> Option<Vec<u8>> {
    invocation.args.all(Opt::FilePrefixMap).rev().find_map(|arg| {
        let mut halves = arg.value().as_bytes().splitn(2, |&byte| byte == b'=');
        let rest = path.as_os_str().as_bytes().strip_prefix(halves.next()?)?;
        Some([halves.next()?, rest].concat())
    })
}
