//! The unit id (`-cuid`), which tells one file's private device symbols from every other's.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use bstr::ByteSlice;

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
        Some("random") => return Ok(Some(format!("random-{:x}", fastrand::u64(..)).into())),
        Some(_) => return Ok(None),
    }
    let mut hasher = blake3::Hasher::new();
    let mut add = |bytes: &[u8]| {
        hasher.update(&(bytes.len() as u64).to_le_bytes()).update(bytes);
    };
    let output = invocation.output().map_or_else(|| input.renamed("o"), Path::to_owned);
    let is_mapped = [&input.path, &output].iter().any(|path| mapped(invocation, path).is_some());
    for path in [&input.path, &output] {
        // Once one path is mapped, the place of a build directory outside the map must not count.
        let unmapped = if is_mapped { path.clone() } else { absolute(invocation, path) };
        add(&mapped(invocation, path).unwrap_or_else(|| unmapped.into_os_string().into_vec()));
    }
    // Build systems put the source directory into macros, used or not.
    let dirs: Vec<_> = maps(invocation).filter(|(old, _)| old.len() > 1).collect();
    for arg in args.options().filter(|arg| matches!(arg.id(), Opt::Define | Opt::Undefine)) {
        let text = arg.value().as_bytes().to_vec();
        let text = dirs.iter().fold(text, |text, (old, new)| text.replace(old, new));
        add(&[&[u8::from(arg.id() == Opt::Define)], &text[..]].concat());
    }
    // Two files may map to one path, and then only their text tells them apart.
    if is_mapped && input.path.is_file() {
        add(&std::fs::read(&input.path)
            .with_context(|| format!("cannot read '{}'", input.path.display()))?);
    }
    Ok(Some(hasher.finalize().to_hex()[..16].into()))
}

fn absolute(invocation: &Invocation, path: &Path) -> PathBuf {
    invocation.environment.cwd.join(path).components().collect()
}

/// The old and the new prefix of each `-ffile-prefix-map`, last first.
fn maps(invocation: &Invocation) -> impl Iterator<Item = (&[u8], &[u8])> {
    let args = invocation.args.all(Opt::FilePrefixMap).rev();
    args.filter_map(|arg| arg.value().as_bytes().split_once_str("="))
}

/// `path` under the last map that covers it: as typed, from the root, or with links followed.
pub fn mapped(invocation: &Invocation, path: &Path) -> Option<Vec<u8>> {
    maps(invocation).find_map(|(old, new)| {
        let under =
            |path: &Path| Some([new, path.as_os_str().as_bytes().strip_prefix(old)?].concat());
        let absolute = absolute(invocation, path);
        let real = || Some(absolute.parent()?.canonicalize().ok()?.join(absolute.file_name()?));
        under(path).or_else(|| under(&absolute)).or_else(|| under(&real()?))
    })
}
