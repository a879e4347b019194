//! Builds and prints the words of a command line.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use bstr::ByteSlice;

/// One word made of several parts.
pub fn word<const N: usize>(parts: [&dyn AsRef<OsStr>; N]) -> OsString {
    parts.into_iter().map(|part| part.as_ref()).collect()
}

/// The words as a line that a shell splits into the same words. It is only ever printed.
pub fn shell_line(argv: &[OsString]) -> OsString {
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"%+,-./:=@_".contains(byte);
    let quoted = |word: &OsString| match word.as_bytes() {
        bytes if !bytes.is_empty() && bytes.iter().all(is_plain) => word.clone(),
        bytes => OsString::from_vec([b"'", &bytes.replace("'", r"'\''")[..], b"'"].concat()),
    };
    argv.iter().map(quoted).collect::<Vec<_>>().join(OsStr::new(" "))
}

/// The same words, of which clang will not say that they are unused.
pub fn quietly(mut argv: Vec<OsString>) -> Vec<OsString> {
    if !argv.is_empty() {
        argv.insert(0, "--start-no-unused-arguments".into());
        argv.push("--end-no-unused-arguments".into());
    }
    argv
}
