//! The unit id (`-cuid`), which tells one file's private device symbols from every other's.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use bstr::ByteSlice;

use crate::deps::Code;
use crate::formats::unit_hash;
use crate::invocation::{Input, Invocation};
use crate::options::{Arg, Opt};
use crate::store::Key;

/// How the options start that may make two units of one source, beside the macros.
const VARIANTS: &[&str] = &["-I", "-i", "--include", "-m"];

/// Unique to the source, the output and the macros. The GPU list and the working directory leave it
/// alone, and so do edits unless the source's directory may not count.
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
    let portable = [&input.path, &output]
        .map(|path| mapped(invocation, path).or_else(|| based(invocation, path)));
    let is_portable = portable.iter().any(Option::is_some);
    let source = if is_portable { input.path.clone() } else { absolute(invocation, &input.path) };
    for (portable, path) in portable.into_iter().zip([source, output]) {
        add(&portable.unwrap_or_else(|| path.into_os_string().into_vec()));
    }
    // Build systems put the source directory into macros, used or not.
    let dirs: Vec<_> = maps(invocation).filter(|(old, _)| old.len() > 1).collect();
    for arg in args.options().filter(|arg| matches!(arg.id(), Opt::Define | Opt::Undefine)) {
        let text = arg.value().as_bytes().to_vec();
        let text = dirs.iter().fold(text, |text, (old, new)| text.replace(old, new));
        add(&[&[u8::from(arg.id() == Opt::Define)], &text[..]].concat());
    }
    if !is_portable {
        let variants = args.options().filter(|arg| arg.starts_with_any(VARIANTS));
        variants.flat_map(Arg::render).for_each(|word| add(word.as_bytes()));
    } else if input.path.is_file() {
        // Two files may come to one path, and then only their text tells them apart.
        let text = std::fs::read(&input.path)
            .with_context(|| format!("cannot read '{}'", input.path.display()))?;
        add(&Code::of(&text).map_or_else(|| Key::of_content(&text), |code| code.digest).0);
    }
    // With hashes of one length, the bitcode of any two ids differs in nothing else.
    let ids = (0u32..).map(|salt| hasher.clone().update(&salt.to_le_bytes()).finalize().to_hex());
    let mut ids = ids.map(|digits| OsString::from(&digits[..16]));
    Ok(ids.find(|id| unit_hash(id.as_bytes()).len() == 16))
}

/// The way to a `path` below the base directory: from the working directory if that is below it too.
fn based(invocation: &Invocation, path: &Path) -> Option<Vec<u8>> {
    let (base, path) = (invocation.base_dir.as_deref()?, absolute(invocation, path));
    let starts = invocation.environment.cwd.ancestors().filter(|dir| dir.starts_with(base));
    let (ups, rest) = starts
        .chain([base])
        .enumerate()
        .find_map(|(ups, dir)| Some((ups, path.strip_prefix(dir).ok()?)))?;
    Some(["../".repeat(ups).as_bytes(), rest.as_os_str().as_bytes()].concat())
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
