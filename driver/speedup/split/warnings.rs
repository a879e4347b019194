//! LLVM's warnings. Only a compile from source can place them, so they are stored with its code.

use std::ffi::OsStr;
use std::path::Path;

use anyhow::Result;
use bstr::ByteSlice;

use super::pass::Pass;
use crate::deps::scan::{Line, Scan};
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
];

/// The most lines that a diagnostic quotes, from the one that it names on.
const QUOTED_LINES: usize = 16;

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
/// A warning that shows has the place of its function, the lines there, and the includes that led
/// there, which only directives decide. One may also be hidden, by an option or a pragma.
pub fn evidence(pass: &Pass, front: &Outcome, stderr: &[u8]) -> Result<Key> {
    let (search, disk) = (SearchPath::of(&pass.cc1), &pass.cache.tracker.disk);
    let read = pass.files_read(front)?.into_iter().map(|path| Ok((std::fs::read(&path)?, path)));
    let files = read.collect::<Result<Vec<_>>>()?;
    let macros = pass.cc1.values(Class::Macro).map(OsStr::as_encoded_bytes);
    let texts = files.iter().map(|(text, _)| &text[..]).chain(macros);
    let may_hide_anywhere = texts.into_iter().any(|text| !hides_only_its_own(text));
    let may_hide =
        |text: &[u8]| hiding_places(text).next().is_some() || text.contains_str("system_header");
    let is_plain = stderr == front.stderr
        && !may_hide_anywhere
        && !files.iter().any(|(text, path)| !search.is_system(path) && may_hide(text));

    let counts =
        |option: &&Cc1Option| option.is(Class::Warning) || !is_plain && !option.is(Class::UnitId);
    let options = pass.cc1.options.iter().filter(counts).flat_map(Cc1Option::argv);
    let mut hasher = Key::of("warnings").argv(options).bytes(&front.stderr);
    // That option has diagnostics name a link's target.
    let counts_all = may_hide_anywhere || pass.cc1.has("-fdiagnostics-absolute-paths");
    for (text, path) in files.iter().filter(|_| !is_plain) {
        let counts_whole = counts_all || search.is_system(path) || may_hide(text);
        hasher = match directives(path, disk).filter(|_| !counts_whole) {
            Some(directives) => hasher.key(directives).bytes(named_part(path, text, stderr)),
            None => hasher.bytes(text),
        };
        hasher = hasher.text(path);
    }
    Ok(hasher.finish())
}

fn hiding_places(text: &[u8]) -> impl Iterator<Item = usize> {
    HIDING.iter().flat_map(|name| text.find_iter(name))
}

/// Whether each such pragma in `text` is a directive between a push and a pop, with no include after.
fn hides_only_its_own(text: &[u8]) -> bool {
    let [pushes, pops] = ["diagnostic push", "diagnostic pop"];
    hiding_places(text).all(|at| {
        let (before, after) = text.split_at(at);
        let mut line = Line(&before[before.rfind_byte(b'\n').map_or(0, |end| end + 1)..]);
        let open = before.find_iter(pushes).count().saturating_sub(before.find_iter(pops).count());
        let closes = after.find_iter(pops).count() == open + after.find_iter(pushes).count();
        let region = &after[..after.rfind(pops).unwrap_or(0)];
        let includes = !Scan::of(region, &[]).lookups.is_empty();
        line.eat(b'#') && line.identifier() == b"pragma" && open > 0 && closes && !includes
    })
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
