//! The unit id (`-cuid`), which tells one file's private device symbols from every other's.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use bstr::ByteSlice;

use crate::formats::unit_hash;
use crate::invocation::{Input, Invocation};
use crate::options::Opt;
use crate::reduced::Reduced;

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
    let portable = [(&input.path, absolute(invocation, &input.path)), (&output, output.clone())]
        .map(|(path, full)| mapped(invocation, path).or_else(|| based(invocation, &full)));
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
    for arg in args.options().filter(|arg| arg.starts_with_any(VARIANTS)) {
        match Some(Path::new(arg.value())).filter(|path| is_portable && path.is_absolute()) {
            // A build directory outside the map must not count.
            Some(path) => add(&mapped(invocation, path)
                .or_else(|| based(invocation, path))
                .unwrap_or_default()),
            None => arg.render().iter().for_each(|word| add(word.as_bytes())),
        }
    }
    if is_portable && input.path.is_file() {
        // Two files may come to one path, and then only their text tells them apart.
        let text = std::fs::read(&input.path)
            .with_context(|| format!("cannot read '{}'", input.path.display()))?;
        let reduced = Reduced::of(&text);
        add(reduced.as_ref().map_or(&text, |reduced| &reduced.text));
        // A stub is told from its like by the files beside it that it includes.
        let stub = reduced.filter(|reduced| reduced.has_only_directives);
        for directive in stub.iter().flat_map(|stub| &stub.directives) {
            let name = OsStr::from_bytes(directive.split_str("\"").nth(1).unwrap_or_default());
            let path = input.path.parent().unwrap_or(&input.path).join(name);
            if let Some(text) = path.is_file().then(|| std::fs::read(path).ok()).flatten() {
                add(&Reduced::of(&text).map_or(text, |reduced| reduced.text));
            }
        }
    }
    // With hashes of one length, the bitcode of any two ids differs in nothing else.
    let ids = (0u32..).map(|salt| hasher.clone().update(&salt.to_le_bytes()).finalize().to_hex());
    let mut ids = ids.map(|digits| OsString::from(&digits[..16]));
    Ok(ids.find(|id| unit_hash(id.as_bytes()).len() == 16))
}

/// What follows the base directory in `path`.
fn based(invocation: &Invocation, path: &Path) -> Option<Vec<u8>> {
    Some(path.strip_prefix(invocation.base_dir.as_ref()?).ok()?.as_os_str().as_bytes().into())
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
