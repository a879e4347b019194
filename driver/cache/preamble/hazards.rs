//! Text that makes a header unfit for a preamble in a way that the audit cannot see.

use std::path::Path;

use memchr::memmem;

use super::prefix::Prefix;

/// Their meaning depends on the source, or a precompiled header loses them.
const ALWAYS: &[&str] =
    &["__BASE_FILE__", "clang deprecated", "clang restrict_expansion", "clang final"];

/// A precompiled header makes a relative path absolute.
const IF_RELATIVE: &[&str] = &["__builtin_FILE", "source_location"];

/// A header that is taken out of a project header is nested less deeply.
const IF_LIFTED: &[&str] = &["__INCLUDE_LEVEL__"];

/// What the header at `path` has that a preamble of `prefix` would get wrong.
pub fn find(path: &Path, text: &[u8], prefix: &Prefix, resources: &Path) -> Option<String> {
    let count = |word: &[u8]| memmem::find_iter(text, word).count();
    // One of clang's own headers leaves a macro pushed, and nothing pops it.
    if !path.starts_with(resources) && count(b"push_macro") != count(b"pop_macro") {
        return Some("push_macro without pop_macro".into());
    }
    let relative = IF_RELATIVE.iter().filter(|_| path.is_relative());
    let lifted = IF_LIFTED.iter().filter(|_| !prefix.repeated.is_empty());
    let words = ALWAYS.iter().chain(relative).chain(lifted).map(|word| word.as_bytes());
    let found =
        words.chain(prefix.guards.iter().map(|guard| &guard[..])).find(|word| count(word) > 0);
    found.map(|word| String::from_utf8_lossy(word).into_owned())
}
