//! Asking clang what it would run (`-###`), and reading what it says.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use memchr::memmem;

use super::Clang;

/// Stands for the temporary folder inside a word. No real word can hold it.
pub const SCRATCH: &str = "\0";

/// An empty file that an [`DriverProbe`] provides, to be lowered in place of a real source.
pub const DUMMY_SOURCE: &str = "\0/fatcc-stand-in";

/// The lines that `-###` and `-v` print about clang itself.
const BANNER_LINES: &[&str] = &[
    "Target: ",
    "Thread model: ",
    "InstalledDir: ",
    "Build config: ",
    "Configuration file: ",
    "System configuration file",
    "User configuration file",
    "Found ",
    "Selected ",
    "Candidate ",
];

pub struct ProbeRequest<'a> {
    pub clang: &'a Clang,
    pub words: Vec<OsString>,
    /// Paths on whose presence or content the answer depends.
    pub watched: Vec<PathBuf>,
}

#[derive(Clone)]
pub struct ProbeOutput {
    pub succeeded: bool,
    /// What clang printed, with [`SCRATCH`] for the temporary folder.
    pub text: Vec<u8>,
}

/// The one way in which planning reaches a tool: by running it, or by remembering its answer.
pub trait DriverProbe {
    fn ask(&self, question: &ProbeRequest) -> Result<ProbeOutput>;

    /// What `program --version` prints.
    fn banner(&self, program: &Path) -> Option<String>;
}

/// An answer, sorted by kind of line.
#[derive(Debug, Default, PartialEq)]
pub struct Transcript {
    pub banner: Vec<u8>,
    pub messages: Vec<u8>,
    pub commands: Vec<Vec<OsString>>,
}

impl Transcript {
    pub fn parse(mut text: &[u8]) -> Self {
        let mut transcript = Self::default();
        while !text.is_empty() {
            if text.starts_with(b" \"") {
                let mut command = Vec::new();
                while let Some((word, rest)) = text.strip_prefix(b" \"").map(quoted) {
                    command.push(word);
                    text = rest;
                }
                transcript.commands.push(command);
                continue;
            }
            let line;
            (line, text) =
                text.split_at(memchr::memchr(b'\n', text).map_or(text.len(), |end| end + 1));
            let is_banner = memmem::find(line, b"clang version ").is_some()
                || BANNER_LINES.iter().any(|start| line.starts_with(start.as_bytes()));
            match line.trim_ascii() {
                b"" | b"(in-process)" => {}
                _ if is_banner => transcript.banner.extend(line),
                _ => transcript.messages.extend(line),
            }
        }
        transcript
    }

    /// Clang 15 reports some errors and still exits with 0.
    pub fn has_error(&self) -> bool {
        memmem::find(&self.messages, b": error: ").is_some()
    }
}

/// The word up to the closing quote, which may span lines, and the text after it.
fn quoted(mut text: &[u8]) -> (OsString, &[u8]) {
    let mut word = Vec::new();
    while let Some(at) = memchr::memchr2(b'"', b'\\', text) {
        word.extend(&text[..at]);
        match text[at..] {
            [b'\\', escaped, ..] => word.push(escaped),
            _ => return (OsString::from_vec(word), &text[at + 1..]),
        }
        text = &text[at + 2..];
    }
    (OsString::from_vec(word), &[])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_are_unquoted_and_kept_apart_from_messages() {
        let text = b"Debian clang version 19\nTarget: x\nclang: warning: w\n (in-process)\n \
                     \"cc\" \"a \\\"\\$\\\\\" \"two\nlines\"\n \"ld\" \"\"\n";
        let transcript = Transcript::parse(text);
        assert_eq!(transcript.banner, b"Debian clang version 19\nTarget: x\n");
        assert_eq!(transcript.messages, b"clang: warning: w\n");
        assert_eq!(transcript.commands, [vec!["cc", "a \"$\\", "two\nlines"], vec!["ld", ""]]);
    }
}
