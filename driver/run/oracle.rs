//! Asks clang what it would run, unless this process or the cache has the answer.

use std::collections::HashMap;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use anyhow::Result;
use bstr::ByteSlice;

use super::{Context, interrupt, process};
use crate::plan::escaped;
use crate::toolchain::{DUMMY_SOURCE, DriverProbe, ProbeOutput, ProbeRequest, SCRATCH};

/// Set for a program that is asked whether it is clang. If it is fatcc, it must not ask in turn.
pub const PROBING: &str = "FATCC_PROBING";

pub type Answers = Mutex<HashMap<Vec<OsString>, ProbeOutput>>;

impl DriverProbe for Context {
    fn ask(&self, question: &ProbeRequest) -> Result<ProbeOutput> {
        let answers = || self.answers.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(answer) = answers().get(&question.words) {
            return Ok(answer.clone());
        }
        let answer = match &self.cache {
            Some(cache) => cache.answer(question, |question| self.ask_clang(question))?,
            None => self.ask_clang(question)?,
        };
        answers().insert(question.words.clone(), answer.clone());
        Ok(answer)
    }

    fn banner(&self, program: &Path) -> Option<String> {
        let call = process::tool(program, vec!["--version".into()], None, &self.scratch).ok()?;
        let call = call.env(PROBING, "1").stdin_null().stderr_null().stdout_capture();
        String::from_utf8(process::wait_for(&call, program).ok()?.stdout).ok()
    }
}

impl Context {
    fn ask_clang(&self, question: &ProbeRequest) -> Result<ProbeOutput> {
        let folder = self.scratch.folder()?.as_os_str().as_bytes();

        {
            let _postponed = interrupt::postpone();
            std::fs::File::create(self.scratch.resolve(DUMMY_SOURCE.as_ref())?)?;
        }
        let words = question.words.iter().map(|word| self.scratch.resolve(word));
        let words = [Ok("-###".into())].into_iter().chain(words).collect::<Result<_>>()?;
        let program = &question.clang.path;
        let call = process::tool(program, words, None, &self.scratch)?;
        let output = process::wait_for(&call.stdin_null().stdout_null().stderr_capture(), program)?;
        anyhow::ensure!(
            output.status.code().is_some_and(|code| code <= 1),
            "'{}' cannot plan a compile ({}); `fatctl doctor` checks it\n{}",
            program.display(),
            output.status,
            output.stderr.trim_ascii_end().as_bstr()
        );
        let text = output.stderr.replace(escaped(folder), SCRATCH).replace(folder, SCRATCH);
        Ok(ProbeOutput { succeeded: output.status.success(), text })
    }
}
