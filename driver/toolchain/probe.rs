//! Asking clang what it would run (`-###`), and reading what it says.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use bstr::ByteSlice;

use super::Clang;
use crate::invocation::word;
use crate::options::{Args, FileRole, Opt};

/// Stands for the temporary directory inside a word. It is a NUL, which no real word can hold.
pub const SCRATCH: &str = "\0";

/// An empty file that a [`DriverProbe`] provides, to be lowered in place of a real source.
pub const DUMMY_SOURCE: &str = "\0/fatcc-dummy";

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

/// Whom a probe asks what it would run.
#[derive(Clone)]
pub enum Question {
    Driver,
    /// `packaging` is the command that makes its input, from [`DUMMY_SOURCE`] with `.bc` added. That
    /// holds only the magic number of bitcode.
    LinkerWrapper {
        program: PathBuf,
        packaging: Vec<OsString>,
    },
}

impl Question {
    /// What tells it from any other.
    pub fn argv(&self) -> Vec<OsString> {
        match self {
            Self::Driver => Vec::new(),
            Self::LinkerWrapper { program, packaging } => {
                [std::slice::from_ref(&program.into()), &packaging[..]].concat()
            }
        }
    }
}

pub struct ProbeRequest<'a> {
    pub clang: &'a Clang,
    pub question: Question,
    pub argv: Vec<OsString>,
    /// Paths on whose presence or content the output depends.
    pub watched: Vec<PathBuf>,
}

/// The paths that clang's driver looks at for these options.
pub fn watched(args: &Args) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for arg in args.options() {
        match arg.spec.file {
            // Clang's driver takes a precompiled header beside the file in its place.
            _ if arg.id() == Opt::Include => {
                paths.extend([".gch", ".pch"].map(|suffix| word([&arg.value(), &suffix]).into()));
            }
            Some(FileRole::Input | FileRole::Dir) => paths.push(arg.value().into()),
            _ => {}
        }
    }
    paths
}

#[derive(Clone)]
pub struct ProbeOutput {
    pub succeeded: bool,
    /// What clang printed, with [`SCRATCH`] for the temporary directory.
    pub text: Vec<u8>,
}

/// The planner's only access to clang, so that it can be given a cache or a recording.
pub trait DriverProbe {
    fn ask(&self, request: &ProbeRequest) -> Result<ProbeOutput>;

    /// What `program --version` prints.
    fn banner(&self, program: &Path) -> Option<String>;
}

/// Whether clang's driver takes the words of a probe request.
pub enum Probed {
    Accepted(Transcript),
    /// With the driver's messages.
    Rejected(Vec<u8>),
}

impl Probed {
    pub(super) fn new(output: &ProbeOutput) -> Self {
        let transcript = Transcript::parse(&output.text);
        let is_accepted = output.succeeded && !transcript.has_error();
        if is_accepted { Self::Accepted(transcript) } else { Self::Rejected(transcript.messages) }
    }

    pub fn accepted(self) -> Option<Transcript> {
        if let Self::Accepted(transcript) = self { Some(transcript) } else { None }
    }
}

/// A probe's output, sorted by kind of line.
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
                // The linker wrapper quotes only the program.
                let (rest, after) = text.split_once_str("\n").unwrap_or((text, b""));
                command.extend(
                    rest.fields_with(|c| c == ' ').map(|word| OsString::from_vec(word.into())),
                );
                text = after;
                transcript.commands.push(command);
                continue;
            }
            let line = text.lines_with_terminator().next().unwrap_or(text);
            text = &text[line.len()..];
            let is_banner = line.contains_str("clang version ")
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
        self.messages.contains_str(": error: ")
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
