//! Jobs as text, for `-###` and `-v`.

use std::convert::Infallible;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

use bstr::ByteSlice;

use super::file::{File, Place};
use super::job::{Job, Op};
use crate::tools::Slot;

const TEMPORARY_DIR: &str = "<tmp>";

/// Clang's two ways to print a command, on which build tools rely.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Quoting {
    /// As under `-###`.
    Always,
    /// As under `-v`, which always quotes the program.
    WhereNeeded,
}

pub fn command_line(argv: &[OsString], quoting: Quoting) -> Vec<u8> {
    let mut line = Vec::new();
    for (index, word) in argv.iter().map(|word| word.as_bytes()).enumerate() {
        let needs_quotes = word.is_empty() || word.iter().any(|byte| b" \"\\$".contains(byte));
        let is_quoted = quoting == Quoting::Always || index == 0 || needs_quotes;
        line.extend(if is_quoted { &b" \""[..] } else { b" " });
        line.extend(escaped(word));
        line.extend(is_quoted.then_some(b'"'));
    }
    line.push(b'\n');
    line
}

/// A word as it stands between clang's quotes.
pub fn escaped(word: &[u8]) -> Vec<u8> {
    word.replace("\\", "\\\\").replace("\"", "\\\"").replace("$", "\\$")
}

/// A job as a command line. One that fatcc does itself is shown as `fatcc (VERB)`.
pub fn argv_of(job: &Job) -> Vec<OsString> {
    let path_of = |slot| {
        Ok::<_, Infallible>(match slot {
            Slot::Input(index) => name_of(&job.inputs[index]),
            Slot::Output(kind) => job.output(kind).map(name_of).unwrap_or_default(),
            Slot::ScratchDir => TEMPORARY_DIR.into(),
        })
    };
    match &job.op {
        Op::Run(command) => {
            let args = command.argv().into_iter().flat_map(|word| word.resolve(&path_of));
            [command.program.clone().into()].into_iter().chain(args).collect()
        }
        Op::Builtin(builtin) => {
            let mut argv = vec!["fatcc".into(), format!("({})", builtin.verb()).into()];
            argv.extend(builtin.argv());
            argv.extend(job.inputs.iter().map(name_of));
            argv.extend(job.outputs.iter().flat_map(|file| ["-o".into(), name_of(file)]));
            argv
        }
    }
}

pub fn name_of(file: &File) -> OsString {
    match &file.place {
        Place::Temporary(_) | Place::Constant(..) => {
            format!("{TEMPORARY_DIR}/{}", file.name()).into()
        }
        Place::Output(path) | Place::Held(path) | Place::Existing(path) => path.into(),
        Place::Stdin => "-".into(),
    }
}
