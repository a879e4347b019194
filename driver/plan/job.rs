//! The plan's plain values: files, commands and jobs.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::sync::Arc;

use super::depfile::DepfileAction;
use super::{Sides, opencl, rdc};
use crate::formats::Compression;
use crate::toolchain::backend;
use crate::toolchain::frontend::{self, Class};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FileId(pub usize);

#[derive(Clone, Debug)]
pub enum File {
    /// Lives only as long as the command; the name is for people.
    Temporary(String),
    /// Made for the user, and put in place whole. `-` is standard output.
    Output(PathBuf),
    /// An output that a later job puts in place.
    Held(PathBuf),
    /// Was there before the command.
    Existing(PathBuf),
    /// Known when the plan is made.
    Constant(String, Arc<[u8]>),
    Stdin,
}

/// A word of a command. Paths stay symbolic until launch, so that equal work has an equal key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Word {
    Text(OsString),
    /// The path of the job's input with this index.
    Input(usize),
    Output(usize),
}

impl<T: Into<OsString>> From<T> for Word {
    fn from(text: T) -> Self {
        Self::Text(text.into())
    }
}

impl Word {
    pub fn is(&self, text: &str) -> bool {
        self.text() == text
    }

    /// Empty for a symbolic path.
    pub fn text(&self) -> &OsStr {
        match self {
            Self::Text(text) => text,
            _ => OsStr::new(""),
        }
    }
}

impl AsRef<OsStr> for Word {
    fn as_ref(&self) -> &OsStr {
        self.text()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The front end, which reads the source and its headers, and whatever follows in its process.
    Compile,
    /// A later stage, which reads only what the command names.
    Generate,
    DeviceLink,
    /// Clang's driver, linking host objects.
    Link,
    /// Clang's driver, doing what fatcc does not plan, on fatcc's own standard streams.
    Whole,
}

/// One run of a tool, in the command's working directory.
#[derive(Clone, Debug)]
pub struct Command {
    pub kind: Kind,
    pub tool: PathBuf,
    pub args: Vec<Word>,
    /// All the variables that the tool sees; `None` is all of fatcc's.
    pub environment: Option<Vec<(OsString, OsString)>>,
    /// The source that a [`Kind::Compile`] reads, which is also its last word.
    pub source: Option<PathBuf>,
    /// Whether the user asked for the forced includes to be precompiled.
    pub precompiles_includes: bool,
    /// For a HIP pass that makes an object, what its preamble must know of the whole source.
    pub sides: Option<Arc<Sides>>,
    /// The input that the tool gets as its standard input.
    pub stdin: Option<usize>,
    /// A file that the tool must write in place, to be removed if it is cut short.
    pub in_place: Option<PathBuf>,
}

impl Command {
    pub fn new(kind: Kind, tool: PathBuf, args: Vec<Word>) -> Self {
        Self {
            kind,
            tool,
            args,
            environment: None,
            source: None,
            precompiles_includes: false,
            sides: None,
            stdin: None,
            in_place: None,
        }
    }

    /// Whether the tool is clang's driver, which runs tools of its own.
    pub fn is_driver(&self) -> bool {
        matches!(self.kind, Kind::Link | Kind::Whole)
    }

    /// Why the job may read or write more than its options are known to name, if it may.
    pub fn hidden_effects(&self) -> Option<String> {
        let unknown = |name| format!("fatcc does not know what {name} reads or writes");
        match (self.kind, self.args.first()) {
            (Kind::Link | Kind::Whole, _) => Some("it is clang's driver".into()),
            (Kind::DeviceLink, _) => backend::first_unknown_for_lld(&self.args)
                .map(|word| unknown(word.to_string_lossy())),
            // The translator to SPIR-V takes its bitcode first, and only fatcc's own options.
            (Kind::Generate, Some(Word::Input(_))) => None,
            (Kind::Compile | Kind::Generate, _) => {
                let mut first_unknown = None;
                for item in frontend::items(self.options()) {
                    // It tells more, since it often brings unknown options with it.
                    if item.is(Class::Opaque) {
                        return Some(format!("it has {}", item.name()));
                    }
                    if !item.is_known() {
                        first_unknown.get_or_insert(item.name());
                    }
                }
                first_unknown.map(unknown)
            }
        }
    }

    pub fn is_for_device(&self) -> bool {
        self.has("-fcuda-is-device")
    }

    pub fn has(&self, word: &str) -> bool {
        self.args.iter().any(|arg| arg.is(word))
    }

    /// The word after the last `option`.
    pub fn value(&self, option: &str) -> Option<&Word> {
        self.args.windows(2).rfind(|pair| pair[0].is(option)).map(|pair| &pair[1])
    }

    /// The index of the output that follows `option`.
    pub fn output_of(&self, option: &str) -> Option<usize> {
        match self.value(option)? {
            Word::Output(index) => Some(*index),
            _ => None,
        }
    }

    /// The index of the output in which a front end lists the files that it read.
    pub fn header_list(&self) -> Option<usize> {
        self.output_of("-dependency-file")
    }

    pub fn output_count(&self) -> usize {
        self.args.iter().filter(|word| matches!(word, Word::Output(_))).count()
    }

    /// The words ahead of `-x LANGUAGE INPUT`, with which a front-end command ends.
    pub fn options(&self) -> &[Word] {
        &self.args[..self.args.len().saturating_sub(3)]
    }

    pub fn add_options(&mut self, words: impl IntoIterator<Item = Word>) {
        let end = self.options().len();
        self.args.splice(end..end, words);
    }

    /// Puts `words` in the place of each `word`.
    pub fn replace(&mut self, word: &str, words: &[&str]) {
        let replaced = |arg: Word| match arg.is(word) {
            true => words.iter().map(Word::from).collect(),
            false => vec![arg],
        };
        self.args = std::mem::take(&mut self.args).into_iter().flat_map(replaced).collect();
    }
}

#[derive(Clone, Debug)]
pub enum BundleFormat {
    Binary {
        alignment: u64,
        compression: Option<Compression>,
    },
    Text {
        comment: &'static str,
    },
    /// An `-fgpu-rdc` object: the host's object, with a section for each GPU.
    Sections,
}

#[derive(Clone, Debug)]
pub enum Action {
    Run(Command),
    /// Bundles the inputs, one for each id.
    Bundle {
        format: BundleFormat,
        ids: Vec<String>,
    },
    /// Puts the bundle (input 1) in place of the placeholder in the host's object (input 0).
    /// Should that be unsafe after all, the host's command runs again with the real bundle.
    Embed {
        host: Command,
    },
    /// Merges the passes' lists of headers.
    Depfile(DepfileAction),
    /// A part of the device link that needs no tool.
    Rdc(rdc::Step),
    OpenCl(opencl::Step),
    /// Copies the input.
    Copy,
}

#[derive(Clone, Debug)]
pub struct Job {
    pub action: Action,
    pub inputs: Vec<FileId>,
    pub outputs: Vec<FileId>,
    /// Jobs to wait for, beside those that make the inputs.
    pub after: Vec<usize>,
    /// The index of the unit that the job is part of.
    pub unit: usize,
    /// `host`, a GPU, or nothing where there is only one pass.
    pub pass: Option<String>,
    /// Adds what fatcc knows to the diagnostics of an OpenCL compile.
    pub review: Option<opencl::Review>,
}

impl Job {
    /// What the job does, in a word or two.
    pub fn verb(&self) -> &'static str {
        match &self.action {
            Action::Run(command) => match command.kind {
                Kind::Compile => "compile",
                Kind::Generate => "generate",
                Kind::DeviceLink => "device link",
                Kind::Link => "link",
                Kind::Whole => "clang",
            },
            Action::Bundle { .. } => "bundle",
            Action::Embed { .. } => "embed",
            Action::Depfile(_) => "depfile",
            Action::Rdc(step) => step.verb(),
            Action::OpenCl(step) => step.verb(),
            Action::Copy => "copy",
        }
    }
}
