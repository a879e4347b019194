//! Checks a clang once: a small source must give the same object from a fork as from a plain run.

use anyhow::{Context, Result, ensure};

use super::chain;
use super::pass::{Pass, failure};
use super::shared::Shared;
use crate::cache::Cache;
use crate::formats::depfile;
use crate::graph::Launcher;
use crate::reason::{Cause, Reason};
use crate::store::Key;
use crate::tools::{Cc1, CommandLine, FileType, Word};

const HEADER: &str = "inline int first() { return __COUNTER__; }\nint start(const char*, int);\n";

/// Its name, its unit id and its lines all reach the object.
const SOURCE: &str = "// A comment.\n#include \"canary.h\"\n\
    int value = start(__FILE__, __LINE__ + __COUNTER__ + first());\n#warning it has a warning\n";

/// `None` if it has yet to run for the clang of `state`.
pub fn verdict(cache: &Cache, state: Key) -> Option<Result<(), Reason>> {
    cache.store.get(key(state))
}

fn key(state: Key) -> Key {
    Key::of("canary").key(state).finish()
}

pub fn require_passed(pass: &Pass, launcher: &dyn Launcher) -> Result<(), Reason> {
    if let Some(verdict) = verdict(&pass.cache, pass.state) {
        return verdict;
    }
    let verdict = check(pass, launcher).map_err(failure)?.map_err(|fault| {
        Cause::Unavailable.because(format!("this clang fails the canary: {fault}"))
    });
    if launcher.is_cancelled() {
        return Err(failure("it was cancelled"));
    }
    pass.cache.store.put(key(pass.state), &verdict);
    verdict
}

/// The outer error says nothing of the clang.
fn check(real: &Pass, launcher: &dyn Launcher) -> Result<Result<()>> {
    let directory = tempfile::tempdir()?;
    let source = directory.path().join("canary.hip");
    std::fs::write(&source, SOURCE)?;
    std::fs::write(directory.path().join("canary.h"), HEADER)?;
    let words = ["-cc1", "-emit-obj", "-main-file-name", "canary.hip", "-cuid=canary", "-o"];
    let words = words.into_iter().map(Word::from).chain([Word::output(FileType::Object)]);
    let words = words.chain(["-x".into(), "hip".into(), source.clone().into()]);
    let mut cc1 = Cc1::parse(words).context("the canary has no input")?;
    cc1.list_headers(depfile::TARGET);
    let command = real.command.with_line(CommandLine::Frontend(cc1.clone()));
    let plain = launcher.launch(&command, &[])?;
    ensure!(plain.status.code().is_some(), "its canary was killed");

    let pass = Pass {
        cache: real.cache.clone(),
        state: real.state,
        text: SOURCE.into(),
        input: Vec::new(),
        output: FileType::Object,
        code: FileType::Object,
        target: String::new(),
        command,
        cc1,
        source,
    };
    let form = Shared::as_written(&pass)?.context("TMPDIR has an unusual name")?;
    let compare = || {
        let mut made = chain::run(&pass, form.script(), None, launcher)?;
        launcher.add_loss(plain.cost + made.cost);
        form.repair(&mut made, &pass)?;
        ensure!(made.output == *plain.read(FileType::Object)?, "its object differs");
        ensure!(made.stderr == plain.stderr, "its diagnostics differ");
        ensure!(made.read == plain.files_read()?, "its list of headers differs");
        Ok(())
    };
    Ok(compare())
}
