//! A plan as text, for `-###` and `-v`.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use bstr::ByteSlice;

use super::{Action, File, FileId, Job, Plan, Word};
use crate::toolchain::SCRATCH;

const TEMPORARY_FOLDER: &str = "<tmp>";

/// Clang's two ways to print a command, on which build tools rely.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Quoting {
    /// As under `-###`.
    Always,
    /// As under `-v`, which always quotes the program.
    WhereNeeded,
}

pub fn command_line(words: &[OsString], quoting: Quoting) -> Vec<u8> {
    let mut line = Vec::new();
    for (index, word) in words.iter().map(|word| word.as_bytes()).enumerate() {
        let needs_quotes = word.is_empty() || word.iter().any(|byte| b" \"\\$".contains(byte));
        let is_quoted = quoting == Quoting::Always || index == 0 || needs_quotes;
        line.extend(if is_quoted { &b" \""[..] } else { b" " });
        line.extend(escaped(word).replace(SCRATCH, TEMPORARY_FOLDER));
        line.extend(is_quoted.then_some(b'"'));
    }
    line.push(b'\n');
    line
}

/// A word as it stands between clang's quotes.
pub fn escaped(word: &[u8]) -> Vec<u8> {
    word.replace("\\", "\\\\").replace("\"", "\\\"").replace("$", "\\$")
}

impl Plan {
    /// A job as a command line. One that fatcc does itself is shown as `fatcc (VERB)`.
    pub fn words_of(&self, job: &Job) -> Vec<OsString> {
        let Action::Run(command) = &job.action else {
            let mut words = vec!["fatcc".into(), format!("({})", job.verb()).into()];
            if let Action::Bundle { ids, .. } = &job.action {
                words.push(format!("-targets={}", ids.join(",")).into());
            }
            words.extend(job.inputs.iter().map(|&file| self.name_of(file)));
            words.extend(job.outputs.iter().flat_map(|&file| ["-o".into(), self.name_of(file)]));
            return words;
        };
        let args = command.args.iter().map(|word| match word {
            Word::Text(text) => text.clone(),
            Word::Input(index) => self.name_of(job.inputs[*index]),
            Word::Output(index) => self.name_of(job.outputs[*index]),
        });
        [command.tool.clone().into()].into_iter().chain(args).collect()
    }

    fn name_of(&self, file: FileId) -> OsString {
        match self.file(file) {
            File::Temporary(name) | File::Constant(name, _) => {
                format!("{TEMPORARY_FOLDER}/{name}").into()
            }
            File::Output(path) | File::Held(path) | File::Existing(path) => path.into(),
            File::Stdin => OsStr::new("-").into(),
        }
    }
}
