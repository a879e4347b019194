//! Depfiles: rules for Make, as clang writes them.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

/// The target in the list that each pass writes for fatcc.
pub const TARGET: &str = "x";

/// Clang lists a file without its leading `./`.
pub fn as_listed(path: &Path) -> &Path {
    path.strip_prefix(".").unwrap_or(path)
}

/// The list of `files` in the form in which a front end writes it for fatcc.
pub fn header_list<'a>(files: impl IntoIterator<Item = &'a Path>) -> Vec<u8> {
    rule(TARGET.as_bytes(), files)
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

pub fn escape(path: &Path) -> Vec<u8> {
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
            let text = header_list(names.iter().map(PathBuf::as_path));
            prop_assert_eq!(parse(&text), names);
        }
    }
}
