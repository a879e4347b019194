//! One run of a tool, in fatcc's working directory.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::cc1::Cc1;
use super::cc1_table::Class;
use super::lld;
use super::word::{FileType, Slot, Word};
use crate::reason::{Cause, Reason};

pub type Variables = Vec<(OsString, OsString)>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Command {
    pub program: PathBuf,
    pub line: CommandLine,
    /// All the variables that the tool sees; `None` is all of fatcc's.
    pub variables: Option<Variables>,
    /// The input that the tool gets as its standard input.
    pub stdin: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CommandLine {
    /// Reads the source and its headers, and does whatever follows in the same process.
    Frontend(Cc1),
    /// A later stage of clang's, which reads only what its command line names.
    Backend(Cc1),
    Tool(Tool, Vec<Word>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Tool {
    /// Links a GPU's code.
    Lld,
    SpirvTranslator,
    /// Clang's driver, linking host objects. It writes `output` in place.
    HostLink {
        output: PathBuf,
    },
    /// Clang's driver, doing what fatcc does not plan, on fatcc's own standard streams.
    Passthrough,
}

impl Command {
    pub fn new(program: PathBuf, line: CommandLine) -> Self {
        Self { program, line, variables: None, stdin: None }
    }

    /// The same program and variables, with another command line.
    pub fn with_line(&self, line: CommandLine) -> Self {
        Self { variables: self.variables.clone(), ..Self::new(self.program.clone(), line) }
    }

    /// What it does, in a word or two.
    pub fn verb(&self) -> &'static str {
        match &self.line {
            CommandLine::Frontend(_) => "compile",
            CommandLine::Backend(_) | CommandLine::Tool(Tool::SpirvTranslator, _) => "generate",
            CommandLine::Tool(Tool::Lld, _) => "device link",
            CommandLine::Tool(Tool::HostLink { .. }, _) => "link",
            CommandLine::Tool(Tool::Passthrough, _) => "clang",
        }
    }

    pub fn frontend(&self) -> Option<&Cc1> {
        if let CommandLine::Frontend(cc1) = &self.line { Some(cc1) } else { None }
    }

    /// The line of a front end or a back end.
    pub fn cc1(&self) -> Option<&Cc1> {
        match &self.line {
            CommandLine::Frontend(cc1) | CommandLine::Backend(cc1) => Some(cc1),
            CommandLine::Tool(..) => None,
        }
    }

    pub fn cc1_mut(&mut self) -> Option<&mut Cc1> {
        match &mut self.line {
            CommandLine::Frontend(cc1) | CommandLine::Backend(cc1) => Some(cc1),
            CommandLine::Tool(..) => None,
        }
    }

    pub fn tool(&self) -> Option<&Tool> {
        if let CommandLine::Tool(tool, _) = &self.line { Some(tool) } else { None }
    }

    /// Whether the program is clang's driver, which runs tools of its own.
    pub fn is_driver(&self) -> bool {
        matches!(self.tool(), Some(Tool::HostLink { .. } | Tool::Passthrough))
    }

    pub fn argv(&self) -> Vec<&Word> {
        match &self.line {
            CommandLine::Frontend(cc1) | CommandLine::Backend(cc1) => cc1.argv().collect(),
            CommandLine::Tool(_, argv) => argv.iter().collect(),
        }
    }

    pub fn argv_mut(&mut self) -> Vec<&mut Word> {
        match &mut self.line {
            CommandLine::Frontend(cc1) | CommandLine::Backend(cc1) => cc1.argv_mut().collect(),
            CommandLine::Tool(_, argv) => argv.iter_mut().collect(),
        }
    }

    pub fn output_types(&self) -> Vec<FileType> {
        let output = |part: &Word| match part {
            Word::Path(Slot::Output(kind)) => Some(*kind),
            _ => None,
        };
        let mut types: Vec<_> =
            self.argv().into_iter().flat_map(Word::parts).filter_map(output).collect();
        types.dedup();
        types
    }

    /// The files that options name for reading, less the job's inputs.
    pub fn files_read(&self) -> impl Iterator<Item = &Path> {
        self.paths(Class::Reads).filter(|path| !path.as_os_str().is_empty())
    }

    /// The files that it may write in place, beside its outputs.
    pub fn side_outputs(&self) -> impl Iterator<Item = &Path> {
        self.paths(Class::Writes)
    }

    /// Whether it must write its side outputs under their own names, since it may record those.
    pub fn writes_in_place(&self) -> bool {
        let mut options = self.cc1().into_iter().flat_map(|cc1| &cc1.options);
        options.any(|option| option.is(Class::Writes) && option.is(Class::Records))
    }

    /// The word that names its output.
    pub fn output_mut(&mut self) -> Option<&mut Word> {
        match &mut self.line {
            CommandLine::Frontend(cc1) | CommandLine::Backend(cc1) => {
                cc1.options.iter_mut().rfind(|option| option.word.is("-o"))?.next.as_mut()
            }
            CommandLine::Tool(_, argv) => argv.iter_mut().skip_while(|word| !word.is("-o")).nth(1),
        }
    }

    fn paths(&self, class: Class) -> impl Iterator<Item = &Path> {
        self.cc1().into_iter().flat_map(move |cc1| cc1.values(class)).map(Path::new)
    }

    /// Fails if it may read or write more than its options are known to name.
    pub fn require_known_effects(&self) -> Result<(), Reason> {
        let unknown = match &self.line {
            CommandLine::Frontend(cc1) | CommandLine::Backend(cc1) => {
                // It tells more than an unknown option, since it often brings those with it.
                if let Some(option) = cc1.options.iter().find(|option| option.is(Class::Opaque)) {
                    return Err(Cause::UnlistedOption.because(format!("it has {}", option.name())));
                }
                cc1.options.iter().find(|option| !option.is_known()).map(|option| option.name())
            }
            CommandLine::Tool(Tool::Lld, argv) => {
                lld::first_unknown(argv).map(|word| word.to_string_lossy())
            }
            // It has only fatcc's own options.
            CommandLine::Tool(Tool::SpirvTranslator, _) => None,
            CommandLine::Tool(Tool::HostLink { .. } | Tool::Passthrough, _) => {
                return Err(Cause::Untrackable.because("it is clang's driver"));
            }
        };
        let Some(name) = unknown else { return Ok(()) };
        Err(Cause::UnknownOption
            .because(format!("fatcc does not know what {name} reads or writes")))
    }
}
