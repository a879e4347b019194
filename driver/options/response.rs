//! Response files: `@FILE` stands for the words in FILE.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

const MAX_DEPTH: usize = 64;
const MAX_FILES: usize = 10_000;
const MAX_BYTES: u64 = 64 << 20;

type Splitter = fn(&[u8]) -> Vec<OsString>;

/// Replaces each `@FILE`. A missing file stays as it is, as in clang.
pub fn expand(argv: Vec<OsString>) -> Result<Vec<OsString>> {
    let quoting = argv.iter().rev().find_map(|word| word.to_str()?.strip_prefix("--rsp-quoting="));
    let splitter = match quoting {
        None | Some("posix") => split,
        Some("windows") => split_windows,
        Some(other) => bail!("invalid value '{other}' in '--rsp-quoting='; use posix or windows"),
    };
    Expander::new(splitter, |_, argv| argv).expand(argv)
}

/// The same for a command of cc1's or lld's, which have no `--rsp-quoting=`.
pub fn expand_posix(argv: Vec<OsString>) -> Result<Vec<OsString>> {
    Expander::new(split, |_, argv| argv).expand(argv)
}

/// Follows `@FILE` words, within limits on depth, number and size that no real build reaches.
pub struct Expander {
    split: Splitter,
    /// Adjusts the words of the file at the given path.
    adjust: fn(&Path, Vec<OsString>) -> Vec<OsString>,
    /// The files that are being read, outermost first.
    open: Vec<PathBuf>,
    /// Each file that was read.
    pub files: Vec<PathBuf>,
    bytes: u64,
}

impl Expander {
    pub fn new(split: Splitter, adjust: fn(&Path, Vec<OsString>) -> Vec<OsString>) -> Self {
        Self { split, adjust, open: Vec::new(), files: Vec::new(), bytes: 0 }
    }

    fn expand(&mut self, argv: Vec<OsString>) -> Result<Vec<OsString>> {
        let mut expanded = Vec::with_capacity(argv.len());
        for word in argv {
            let path = word.as_bytes().strip_prefix(b"@").map(OsStr::from_bytes);
            match path.map(Path::new).filter(|path| path.exists()) {
                Some(path) => expanded.extend(self.argv_of(path)?),
                None => expanded.push(word),
            }
        }
        Ok(expanded)
    }

    pub fn argv_of(&mut self, path: &Path) -> Result<Vec<OsString>> {
        let name = path.display();
        let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        ensure!(!self.open.contains(&real), "'{name}' includes itself; remove that @ word");
        self.files.push(path.to_owned());
        ensure!(
            self.open.len() < MAX_DEPTH && self.files.len() <= MAX_FILES,
            "at '{name}', response files pass the limit of {MAX_DEPTH} deep or {MAX_FILES} in all; \
             merge some"
        );
        let text = self.read(path).with_context(|| format!("cannot read options from '{name}'"))?;
        let argv = (self.adjust)(path, (self.split)(&text));
        self.open.push(real);
        let argv = self.expand(argv);
        self.open.pop();
        argv
    }

    fn read(&mut self, path: &Path) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        File::open(path)?.take(MAX_BYTES - self.bytes + 1).read_to_end(&mut bytes)?;
        self.bytes += bytes.len() as u64;
        ensure!(self.bytes <= MAX_BYTES, "response files may hold {} MiB in all", MAX_BYTES >> 20);
        let text = without_byte_order_mark(bytes)?;
        ensure!(!text.contains(&0), "it holds a NUL byte; save it as UTF-8 text");
        Ok(text)
    }
}

fn without_byte_order_mark(bytes: Vec<u8>) -> io::Result<Vec<u8>> {
    let (body, unit): (_, fn([u8; 2]) -> u16) = match &bytes[..] {
        [0xEF, 0xBB, 0xBF, body @ ..] => return Ok(body.to_vec()),
        [0xFF, 0xFE, body @ ..] => (body, u16::from_le_bytes),
        [0xFE, 0xFF, body @ ..] => (body, u16::from_be_bytes),
        _ => return Ok(bytes),
    };
    let units: Vec<_> = body.as_chunks().0.iter().copied().map(unit).collect();
    String::from_utf16(&units).map(String::into_bytes).map_err(io::Error::other)
}

fn is_blank(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\r' | b'\n')
}

/// Clang's rules, which are not a shell's: a backslash escapes inside single quotes too, an open
/// quote runs to the end, and an empty word vanishes.
pub fn split(text: &[u8]) -> Vec<OsString> {
    let mut argv = vec![Vec::new()];
    let mut quote = None;
    let mut bytes = text.iter().copied();
    while let Some(byte) = bytes.next() {
        let last = argv.len() - 1;
        match byte {
            b'\\' => argv[last].push(bytes.next().unwrap_or(byte)),
            _ if quote == Some(byte) => quote = None,
            _ if quote.is_some() => argv[last].push(byte),
            b'"' | b'\'' => quote = Some(byte),
            _ if is_blank(byte) && argv[last].is_empty() => {}
            _ if is_blank(byte) => argv.push(Vec::new()),
            _ => argv[last].push(byte),
        }
    }
    argv.into_iter().filter(|word| !word.is_empty()).map(OsString::from_vec).collect()
}

/// The rules of Windows, where backslashes count only before a double quote.
pub fn split_windows(text: &[u8]) -> Vec<OsString> {
    let mut argv = Vec::new();
    let mut word: Option<Vec<u8>> = None;
    let mut quoted = false;
    let mut rest = text;
    while let [byte, ..] = rest {
        if is_blank(*byte) && !quoted {
            argv.extend(word.take());
            rest = &rest[1..];
            continue;
        }
        let word = word.get_or_insert_default();
        let slashes = rest.iter().take_while(|&&byte| byte == b'\\').count();
        let (kept, taken) = match (slashes, &rest[slashes..]) {
            (0, [b'"', b'"', ..]) if quoted => (&rest[..1], 2),
            (0, [b'"', ..]) => {
                quoted = !quoted;
                (&rest[..0], 1)
            }
            (0, _) => (&rest[..1], 1),
            (_, [b'"', ..]) if slashes % 2 == 1 => {
                (&rest[slashes - slashes / 2..=slashes], slashes + 1)
            }
            (_, [b'"', ..]) => (&rest[..slashes / 2], slashes),
            _ => (&rest[..slashes], slashes),
        };
        word.extend(kept);
        rest = &rest[taken..];
    }
    argv.into_iter().chain(word).map(OsString::from_vec).collect()
}

/// The text that [`split`] reads back as `argv`, none of which may be empty.
pub fn join(argv: &[OsString]) -> Vec<u8> {
    let mut text = Vec::new();
    for word in argv {
        for &byte in word.as_bytes() {
            if is_blank(byte) || b"\\\"'".contains(&byte) {
                text.push(b'\\');
            }
            text.push(byte);
        }
        text.push(b'\n');
    }
    text
}
