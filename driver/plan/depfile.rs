//! Depfiles. Clang's lack the headers that only a GPU's pass reads, so fatcc merges the passes'.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use crate::invocation::DepfileRequest;
use crate::toolchain::frontend::SearchPath;

/// The target in the list that each pass writes for fatcc.
pub const TARGET: &str = "x";

/// Writes the depfile, and then puts in place the outputs that were held back for it.
#[derive(Clone, Debug)]
pub struct DepfileAction {
    /// How many inputs are lists of headers. The rest are those outputs.
    pub lists: usize,
    pub request: DepfileRequest,
    pub source: PathBuf,
    pub search: SearchPath,
}

impl DepfileAction {
    /// The rule: the source, then the headers by name, since a preamble changes their order.
    pub fn render<'a>(&self, lists: impl Iterator<Item = &'a [u8]>) -> Vec<u8> {
        let source = as_listed(&self.source);
        let mut headers: BTreeSet<_> = lists.flat_map(parse).map(PathBuf::into_os_string).collect();
        headers.retain(|header| {
            let header = Path::new(header);
            header != source && (self.request.system_headers || !self.search.is_system(header))
        });
        let targets =
            self.request.targets.iter().map(|(target, needs_escape)| match needs_escape {
                true => escape(target),
                false => target.as_os_str().as_bytes().to_vec(),
            });
        let source = (source != Path::new("-")).then_some(source);
        let files = source.into_iter().chain(headers.iter().map(Path::new));
        let mut text = rule(&targets.collect::<Vec<_>>().join(&b' '), files);
        for header in headers.iter().filter(|_| self.request.phony_headers) {
            text.extend(rule(&escape(header.as_ref()), []));
        }
        text
    }
}

/// Clang lists a file without its leading `./`.
pub fn as_listed(path: &Path) -> &Path {
    path.strip_prefix(".").unwrap_or(path)
}

pub fn rule<'a>(target: &[u8], files: impl IntoIterator<Item = &'a Path>) -> Vec<u8> {
    let mut text = [target, b":"].concat();
    for (index, file) in files.into_iter().enumerate() {
        text.extend(if index == 0 { &b" "[..] } else { b" \\\n  " });
        text.extend(escape(file));
    }
    text.push(b'\n');
    text
}

fn escape(path: &Path) -> Vec<u8> {
    let mut text = Vec::new();
    for &byte in path.as_os_str().as_bytes() {
        match byte {
            b' ' | b'\t' => {
                let slashes = text.iter().rev().take_while(|&&byte| byte == b'\\').count();
                text.extend(std::iter::repeat_n(b'\\', slashes + 1));
            }
            b'#' => text.push(b'\\'),
            b'$' => text.push(b'$'),
            _ => {}
        }
        text.push(byte);
    }
    text
}

/// The files of the first rule in `text`, whose target is [`TARGET`].
pub fn parse(text: &[u8]) -> Vec<PathBuf> {
    let mut rest = &text[memchr::memchr(b':', text).map_or(text.len(), |colon| colon + 1)..];
    let mut files = Vec::new();
    let mut name = Vec::new();
    loop {
        let plain = rest.iter().position(|byte| b" \n\\$".contains(byte)).unwrap_or(rest.len());
        name.extend(&rest[..plain]);
        rest = &rest[plain..];
        let slashes = rest.iter().take_while(|&&byte| byte == b'\\').count();
        let (kept, taken) = match (slashes, &rest[slashes..]) {
            (0, [b'$', b'$', ..]) => (&rest[..1], 2),
            (0, [b'$', ..]) => (&rest[..1], 1),
            (0, _) | (1, [b'\n', ..]) => {
                if !name.is_empty() {
                    files.push(OsString::from_vec(std::mem::take(&mut name)).into());
                }
                if matches!(rest, [] | [b'\n', ..]) {
                    return files;
                }
                (&rest[..0], slashes + 1)
            }
            (_, [b' ' | b'\t', ..]) => (&rest[slashes - slashes / 2..=slashes], slashes + 1),
            (_, [b'#', ..]) => (&rest[1..=slashes], slashes + 1),
            _ => (&rest[..slashes], slashes),
        };
        name.extend(kept);
        rest = &rest[taken..];
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn written_names_are_read_back(names in prop::collection::vec(r"[a-c $#:\\é]{0,6}[a-c]", 0..5)) {
            let names: Vec<_> = names.iter().map(PathBuf::from).collect();
            let text = rule(TARGET.as_bytes(), names.iter().map(PathBuf::as_path));
            prop_assert_eq!(parse(&text), names);
        }
    }
}
