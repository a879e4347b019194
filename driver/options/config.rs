//! Config files. fatcc reads those named by `--config`, and clang its default ones.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use bstr::ByteSlice;

use super::response::{self, Expander};
use super::{Args, Opt, Side, parse};

/// Reads a whole command line, with its response files. Each config file's options go ahead of the
/// line's own, and its `$` options after them.
///
/// `clang_dir` tells where clang keeps config files; it is called only if a bare name needs it.
pub fn read(argv: Vec<OsString>, clang_dir: &dyn Fn() -> Option<PathBuf>) -> Result<Args> {
    let args = parse(&response::expand(argv)?)?;
    let (mut head, mut tail) = (Vec::new(), Vec::new());
    for config in args.all(Opt::Config) {
        let path = locate(Path::new(config.value()), &args, clang_dir)?;
        let argv = Expander::new(split, relative_to).argv_of(&path)?;
        let (last, first): (Vec<_>, Vec<_>) =
            argv.into_iter().partition(|word| word.as_bytes().starts_with(b"$-"));
        let last: Vec<_> =
            last.iter().map(|word| OsStr::from_bytes(&word.as_bytes()[1..]).to_owned()).collect();
        let parse = |argv| parse(argv).with_context(|| format!("in '{}'", path.display()));
        let first = parse(&first)?;
        ensure!(!first.has(Opt::Config), "'{}' uses --config; write @FILE there", path.display());
        head.extend(first.into_quiet());
        tail.extend(parse(&last)?.into_quiet());
    }
    tail.retain(|arg| arg.spec.side == Side::Link);
    Ok(head.into_iter().chain(args.into_vec()).chain(tail).collect())
}

/// The options in one of clang's default config files, and each file that they come from.
///
/// `None` if fatcc cannot be sure to have followed them all.
pub fn follow(path: &Path) -> Option<(Args, Vec<PathBuf>)> {
    let mut expander = Expander::new(split, relative_to);
    let mut argv = expander.argv_of(path).ok()?;
    if argv.iter().any(|word| word.as_bytes().starts_with(b"@")) {
        return None;
    }
    argv.retain(|word| !word.as_bytes().starts_with(b"$"));
    let args = parse(&argv).ok().filter(|args| !args.has(Opt::Config))?;
    Some((args, expander.files))
}

fn locate(name: &Path, args: &Args, clang_dir: &dyn Fn() -> Option<PathBuf>) -> Result<PathBuf> {
    if name.as_os_str().as_bytes().contains(&b'/') {
        return Ok(name.to_owned());
    }
    let given = args.all(Opt::ConfigDir).map(|arg| PathBuf::from(arg.value()));
    let dirs: Vec<_> = given.chain(clang_dir()).collect();
    let names = [name.to_owned(), name.with_extension("cfg")];
    let mut paths = dirs.iter().flat_map(|dir| names.iter().map(|name| dir.join(name)));
    paths.find(|path| path.is_file()).with_context(|| {
        let name = name.display();
        format!("configuration file '{name}' is not in {dirs:?}; write ./{name} for this directory")
    })
}

/// As a response file, but `#` starts a comment line, a backslash continues a line, and a quote
/// ends with its line.
pub fn split(text: &[u8]) -> Vec<OsString> {
    let mut argv = Vec::new();
    let mut logical = Vec::new();
    for line in text.split(|&byte| byte == b'\n') {
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        if logical.is_empty() && line.trim_ascii_start().starts_with(b"#") {
            continue;
        }
        logical.extend(line);
        if line.iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1 {
            logical.pop();
        } else {
            argv.extend(response::split(&std::mem::take(&mut logical)));
        }
    }
    argv.extend(response::split(&logical));
    argv
}

/// Both `<CFGDIR>` and a nested `@FILE` start from the including file's directory.
fn relative_to(file: &Path, argv: Vec<OsString>) -> Vec<OsString> {
    let file = std::path::absolute(file).unwrap_or_else(|_| file.to_owned());
    let dir = file.parent().unwrap_or(&file);
    let adjust = |word: OsString| {
        let bytes = word.as_bytes().replace("<CFGDIR>", dir.as_os_str().as_bytes());
        match bytes.strip_prefix(b"@") {
            Some(name) => {
                OsString::from_iter(["@".as_ref(), dir.join(OsStr::from_bytes(name)).as_os_str()])
            }
            None => OsString::from_vec(bytes),
        }
    };
    argv.into_iter().map(adjust).collect()
}
