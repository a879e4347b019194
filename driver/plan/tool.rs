//! Puts together a tool's command: its arguments, its input files and its environment.

use std::ffi::OsString;
use std::path::PathBuf;

use crate::graph::{File, Job};
use crate::invocation::{Environment, Invocation};
use crate::tools::{Command, CommandLine, Tool, Variables, Word};

/// The variables that reach a compiler or lld, by how their names start. The rest cannot matter.
const VARIABLES: &[&str] =
    &["AMD_", "CC_", "CLANG_", "LD_", "LLD_", "LLVM_", "PWD", "SOURCE_DATE_EPOCH", "TZ"];

const BUNDLER_VARIABLES: &[&str] = &["COMPRESSED_BUNDLE_", "LD_", "OFFLOAD_BUNDLER_"];

/// A tool's arguments, with the files of the plan that they name.
#[derive(Default)]
pub struct Line {
    pub argv: Vec<Word>,
    pub inputs: Vec<File>,
}

impl Line {
    pub fn add_words(&mut self, argv: impl IntoIterator<Item: Into<Word>>) {
        self.argv.extend(argv.into_iter().map(Into::into));
    }

    pub fn add_inputs(&mut self, files: impl IntoIterator<Item = File>) {
        for file in files {
            self.argv.push(Word::input(self.inputs.len()));
            self.inputs.push(file);
        }
    }

    /// The words, less those that name a file of the plan.
    pub fn texts(&self) -> Vec<OsString> {
        self.argv.iter().filter_map(Word::text).map(Into::into).collect()
    }

    /// The job that runs `program` with this line.
    pub fn into_job(
        self,
        invocation: &Invocation,
        program: PathBuf,
        tool: Tool,
        output: Option<File>,
    ) -> Job {
        let mut command = Command::new(program, CommandLine::Tool(tool, self.argv));
        command.variables = variables(&invocation.environment, &command);
        Job::run(command, self.inputs, Vec::from_iter(output))
    }
}

/// The variables that `command` sees, or `None` for all, since a plug-in may read any.
pub fn variables(environment: &Environment, command: &Command) -> Option<Variables> {
    let names = if command.tool() == Some(&Tool::Bundler) { BUNDLER_VARIABLES } else { VARIABLES };
    command.require_known_effects().ok().map(|()| environment.starting_with(names))
}
