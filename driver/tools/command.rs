//! One run of a tool, in fatcc's working directory.

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::backend;
use super::cc1::Cc1;
use super::cc1_table::Class;
use super::word::{FileType, Slot, Word};
use crate::atomic;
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
    /// Where the time trace belongs that an older front end writes beside its output.
    pub unnamed_trace: Option<PathBuf>,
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
    /// A stage on the way from bitcode to SPIR-V.
    Spirv,
    /// Writes a compressed fat binary, whose bytes depend on the compressor that clang has.
    Bundler,
    /// Joins the GPUs' code into the new offload driver's package.
    Packager,
    /// Turns a package into a fat binary, where fatcc cannot do so in its own jobs.
    LinkerWrapper,
    /// Clang's driver, linking host objects. It writes `output` in place.
    HostLink {
        output: PathBuf,
        /// Whether fatcc runs again inside it, for the GPUs' links.
        runs_fatcc: bool,
    },
    /// Clang's driver, writing a file of its own and running nothing.
    DriverOnly,
    /// Clang's driver, doing what fatcc does not plan, on fatcc's own standard streams.
    Passthrough,
}

impl Command {
    pub fn new(program: PathBuf, line: CommandLine) -> Self {
        Self { program, line, variables: None, stdin: None, unnamed_trace: None }
    }

    /// The same program and variables, with another command line.
    pub fn with_line(&self, line: CommandLine) -> Self {
        Self { variables: self.variables.clone(), ..Self::new(self.program.clone(), line) }
    }

    /// What it does, in a word or two.
    pub fn verb(&self) -> &'static str {
        match &self.line {
            CommandLine::Frontend(_) => "compile",
            CommandLine::Backend(_) if self.output_types() == [FileType::PrintedIr] => "optimise",
            CommandLine::Backend(_) | CommandLine::Tool(Tool::Spirv, _) => "generate",
            CommandLine::Tool(Tool::Packager, _) => "package",
            CommandLine::Tool(Tool::Bundler, _) => "bundle",
            CommandLine::Tool(Tool::Lld | Tool::LinkerWrapper, _) => "device link",
            CommandLine::Tool(Tool::HostLink { .. }, _) => "link",
            CommandLine::Tool(Tool::DriverOnly | Tool::Passthrough, _) => "clang",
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
        matches!(self.tool(), Some(Tool::HostLink { .. } | Tool::DriverOnly | Tool::Passthrough))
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
        self.paths(Class::Writes).chain(self.unnamed_trace.as_deref())
    }

    /// Where its file of `-ftime-trace` belongs.
    pub fn time_trace(&self) -> Option<&Path> {
        self.paths(Class::TimeTrace).next().or(self.unnamed_trace.as_deref())
    }

    /// Whether it must write its side outputs under their own names, since it may record those.
    pub fn writes_in_place(&self) -> bool {
        let mut options = self.cc1().into_iter().flat_map(|cc1| &cc1.options);
        let embeds_argv = self.cc1().is_some_and(|cc1| cc1.has_class(Class::EmbedsArgv));
        options.any(|option| option.is(Class::Writes) && (embeds_argv || option.is(Class::Records)))
    }

    /// Whether it may wait for another fatcc, and so must hold no core and no memory meanwhile.
    pub fn may_wait_for_fatcc(&self) -> bool {
        matches!(self.tool(), Some(Tool::HostLink { runs_fatcc: true, .. }))
            || self.frontend().and_then(Cc1::source).is_some_and(atomic::is_special)
    }

    /// Makes the path of its output symbolic, and returns that. Standard output has none.
    pub fn bind_output(&mut self, kind: FileType) -> Option<OsString> {
        let (word, prefix) = self.output_word()?;
        let path = OsStr::from_bytes(word.text()?.as_bytes().get(prefix.len()..)?).to_owned();
        let parts = [prefix.into(), Word::output(kind)];
        (path != "-").then(|| {
            *word = if prefix.is_empty() { Word::output(kind) } else { Word::Joined(parts.into()) };
            path
        })
    }

    /// The word that names its output, and what comes before the path in that word.
    fn output_word(&mut self) -> Option<(&mut Word, &'static str)> {
        const JOINED: &str = "-output=";
        let is_joined = |word: &&mut Word| {
            word.text().is_some_and(|text| text.as_bytes().starts_with(JOINED.as_bytes()))
        };
        Some(match &mut self.line {
            CommandLine::Frontend(cc1) | CommandLine::Backend(cc1) => {
                (cc1.options.iter_mut().rfind(|option| option.word.is("-o"))?.next.as_mut()?, "")
            }
            CommandLine::Tool(Tool::Bundler, argv) => (argv.iter_mut().find(is_joined)?, JOINED),
            CommandLine::Tool(_, argv) => {
                (argv.iter_mut().skip_while(|word| !word.is("-o")).nth(1)?, "")
            }
        })
    }

    fn paths(&self, class: Class) -> impl Iterator<Item = &Path> {
        self.cc1().into_iter().flat_map(move |cc1| cc1.values(class)).map(Path::new)
    }

    /// Fails if it may read or write more than its options are known to name.
    pub fn require_known_effects(&self) -> Result<(), Reason> {
        fn name(word: Option<&OsStr>) -> Option<Cow<'_, str>> {
            word.map(OsStr::to_string_lossy)
        }
        let unknown = match &self.line {
            CommandLine::Frontend(cc1) | CommandLine::Backend(cc1) => {
                // It tells more than an unknown option, since it often brings those with it.
                if let Some(option) = cc1.options.iter().find(|option| option.is(Class::Opaque)) {
                    return Err(option.unlisted());
                }
                cc1.options.iter().find(|option| !option.is_known()).map(|option| option.name())
            }
            CommandLine::Tool(Tool::Lld, argv) => name(backend::first_unknown(argv)),
            CommandLine::Tool(Tool::Spirv | Tool::Bundler | Tool::Packager, argv) => {
                name(backend::first_unknown_to_others(argv))
            }
            CommandLine::Tool(Tool::LinkerWrapper, _) => {
                return Err(Cause::Untrackable.because("it is clang's linker wrapper"));
            }
            CommandLine::Tool(Tool::HostLink { .. } | Tool::DriverOnly | Tool::Passthrough, _) => {
                return Err(Cause::Untrackable.because("it is clang's driver"));
            }
        };
        let Some(name) = unknown else { return Ok(()) };
        Err(Cause::UnknownOption
            .because(format!("fatcc does not know what {name} reads or writes")))
    }
}
