//! The user's own precompiled headers.
//!
//! Clang's format holds one pass, and HIP has several. So for HIP, the "precompiled" file is text
//! that includes the header, each pass includes that, and preambles do the precompiling.

use std::fs;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::anyhow;

use super::steps::Destination;
use super::{Action, Command, File, Halt, Planner, Word};
use crate::invocation::{Input, Language, Phase, word};
use crate::toolchain::frontend::{self, Class, Item};

/// The first line of such a file.
const MARK: &[u8] = b"// A precompiled header for fatcc, which precompiles it for each pass.\n";

/// The forced include that clang's driver adds, which a precompiled header would hold.
const HIP_WRAPPER: &str = "__clang_hip_runtime_wrapper.h";

impl Planner<'_> {
    pub(super) fn makes_precompiled_header(&self, input: &Input) -> bool {
        input.language == Language::Hip && input.is_header
    }

    /// Checks the header on every pass, which also gives its depfile, and then writes the text.
    pub(super) fn plan_precompiled_header(&mut self, input: &Input) -> Result<(), Halt> {
        let invocation = self.invocation;
        let mut words = self.hip_words(Language::Hip)?;
        words.extend(invocation.compile_words(Language::Hip));
        if let Some(at) = words.windows(2).position(|pair| pair == ["-Xclang", "-emit-pch"]) {
            words.drain(at..at + 2);
        }
        words.extend(
            [
                "-Wno-pragma-once-outside-header",
                "-Wno-unused",
                "-Wno-pragma-system-header-outside-header",
            ]
            .map(Into::into),
        );
        let first = self.plan.jobs.len();
        let lowering = self.lower(input, words, Phase::Syntax, Some("-".into()))?;
        self.plan_steps(input, lowering, &Destination { name: None, is_kept: false })?;

        let header = invocation.environment.cwd.join(&input.path);
        if input.is_stdin() || header.as_os_str().as_bytes().iter().any(|it| b"\"\n".contains(it)) {
            let name = input.path.display();
            return Err(anyhow!("#include cannot name the header '{name}'; rename it").into());
        }
        let text = [MARK, b"#include \"", header.as_os_str().as_bytes(), b"\"\n"].concat();
        let text = self.add_file(File::Constant("header".into(), text.into()));
        let default = || word([&input.path, &".pch"]).into();
        let output =
            self.add_file(File::Output(invocation.output().map_or_else(default, Path::to_owned)));
        let after = (first..self.plan.jobs.len()).collect();
        self.add_job(Action::Copy, vec![text], vec![output]).after = after;
        Ok(())
    }
}

/// Whether `path` is a precompiled header that fatcc wrote.
pub fn is_own(path: &Path) -> bool {
    let mut start = [0; MARK.len()];
    fs::File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == MARK
}

/// Includes as text each precompiled header that cannot serve this pass as it is.
pub(super) fn include_as_text(command: &mut Command, language: Language) {
    if !command.has("-include-pch") {
        return;
    }
    let (mut items, mut headers) = (Vec::new(), Vec::new());
    for item in frontend::items(&command.args) {
        let path = Path::new(item.value);
        // One that clang made for plain C++ lies beside its header, by custom.
        let header = path.with_extension("");
        if item.is(Class::Precompiled) && is_own(path) {
            headers.push(path.to_owned());
        } else if item.is(Class::Precompiled) && language == Language::Hip && header.is_file() {
            headers.push(header);
        } else {
            items.push(item);
        }
    }
    if headers.is_empty() {
        return;
    }
    // Clang reads a precompiled header before the user's forced includes, and it may be one of them.
    let is_forced = |item: &Item<Word>| item.is(Class::ForcedInclude) && item.value != HIP_WRAPPER;
    let place = items.iter().position(|item| is_forced(item) || item.words[0].is("-x"));
    let (before, after) = items.split_at(place.unwrap_or(items.len()));
    let is_repeat =
        |item: &&Item<Word>| is_forced(item) && headers.iter().any(|header| header == item.value);
    let mut args: Vec<_> = before.iter().flat_map(|item| item.words).cloned().collect();
    args.extend(headers.iter().flat_map(|header| ["-include".into(), header.into()]));
    args.extend(after.iter().filter(|item| !is_repeat(item)).flat_map(|item| item.words).cloned());
    command.args = args;
    command.precompiles_includes = true;
}
