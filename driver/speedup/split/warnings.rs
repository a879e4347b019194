//! LLVM's warnings. Only a compile from source can place them, so they are stored with its code.

use std::path::Path;

use anyhow::Result;
use bstr::ByteSlice;

use super::pass::Pass;
use crate::deps::{Disk, Stamp};
use crate::diagnostics::is_tally;
use crate::graph::Outcome;
use crate::store::Key;
use crate::tools::{Cc1Option, Class, SearchPath};

/// What a pragma needs in order to hide one.
const HIDING: &[&str] = &[
    "-Wattribute-warning",
    "-Wbackend-plugin",
    "-Weverything",
    "-Wframe-larger-than",
    "-Winline-asm",
    "-Wmisexpect",
    "-Wpass-failed",
    "-Wsource-mgr",
    "-Wunsupported",
    "system_header",
];

/// The most lines that a diagnostic quotes, from the one that it names on.
const QUOTED_LINES: usize = 16;

/// Notes that LLVM has a warning, shown or hidden, for this pass. Its neighbours may well have too.
pub fn remember(pass: &Pass) {
    for key in [pass.source.as_path(), pass.source.parent().unwrap_or(&pass.source)] {
        pass.cache.store.put(key_of(pass, key), &());
    }
}

/// Makes the pass keep to the bitcode as a key, under which its code is now stored.
pub fn keep_to_key(pass: &Pass) {
    pass.cache.store.put(key_of(pass, &pass.source), &());
}

/// Whether a back end would probably warn, and so run in vain. A new pass goes by its directory.
pub fn are_expected(pass: &Pass, is_new: bool) -> bool {
    let dir = pass.source.parent().filter(|_| is_new);
    let mut keys = [pass.source.as_path()].into_iter().chain(dir).map(|path| key_of(pass, path));
    keys.any(|key| pass.cache.store.get::<()>(key).is_some())
}

fn key_of(pass: &Pass, path: &Path) -> Key {
    Key::of("LLVM warns").text(path).text(&*pass.cc1.text("-target-cpu")).finish()
}

/// Whether a back end has only warned of loops that it left alone, which the optimiser alone does.
pub fn are_the_optimisers(stderr: &[u8]) -> bool {
    stderr.lines().all(|line| line.contains_str(" [-Wpass-failed") || is_tally(line))
}

/// Whether `whole` says all that the `front` end does, and then perhaps more.
pub fn extends(whole: &[u8], front: &[u8]) -> bool {
    let tally = front.lines_with_terminator().next_back().filter(|line| is_tally(line));
    whole.starts_with(&front[..front.len() - tally.map_or(0, <[u8]>::len)])
}

/// A digest of all beside the bitcode that makes the whole pass print `stderr`, now that its `front`
/// end has run.
///
/// A warning may be hidden by an option or a pragma. One that shows has the place of its function,
/// the lines there, and the includes that led there, which only directives decide.
pub fn evidence(pass: &Pass, front: &Outcome, stderr: &[u8]) -> Result<Key> {
    let (search, disk) = (SearchPath::of(&pass.cc1), &pass.cache.tracker.disk);
    let is_silent = stderr == front.stderr;
    let counts =
        |option: &&Cc1Option| option.is(Class::Warning) || !is_silent && !option.is(Class::UnitId);
    let options = pass.cc1.options.iter().filter(counts).flat_map(Cc1Option::argv);
    let mut hasher = Key::of("warnings").argv(options).bytes(&front.stderr);
    for path in pass.files_read(front)? {
        let is_own = !search.is_system(&path);
        if is_silent && !is_own {
            continue;
        }
        let text = std::fs::read(&path)?;
        if HIDING.iter().any(|name| is_own && text.contains_str(name)) {
            hasher = hasher.bytes(&text);
        }
        if !is_silent {
            let directives = if is_own { directives(&path, disk) } else { None };
            hasher = hasher.text(&path).key(directives.unwrap_or_else(|| Key::of_content(&text)));
            hasher = hasher.bytes(named_part(&path, &text, stderr));
        }
    }
    Ok(hasher.finish())
}

fn directives(path: &Path, disk: &Disk) -> Option<Key> {
    Some(disk.code(path, Stamp::of_file(path)?)?.directives)
}

/// The start of a file's `text`, up to the last line that `stderr` names or may quote.
fn named_part<'a>(path: &Path, text: &'a [u8], stderr: &[u8]) -> &'a [u8] {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    let line_at = |at: usize| {
        let digits = stderr[at + name.len()..].strip_prefix(b":")?.split_str(":").next()?;
        digits.to_str().ok()?.parse::<usize>().ok()?.checked_add(QUOTED_LINES)
    };
    let lines = stderr.find_iter(name).map(|at| line_at(at).unwrap_or(usize::MAX)).max();
    &text[..text.lines_with_terminator().take(lines.unwrap_or(0)).map(<[u8]>::len).sum()]
}
