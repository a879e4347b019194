//! The files that a linker script adds to a link.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

#[derive(Debug, PartialEq, Eq)]
pub enum Mention {
    /// A file or a `-lNAME`, from `INPUT`, `GROUP`, `STARTUP` or `INCLUDE`.
    Input(OsString),
    /// From `SEARCH_DIR`.
    Dir(OsString),
    /// From `EXTERN` or `ENTRY`.
    Symbol(Vec<u8>),
}

/// What `script` names, in order. Its other commands, and any faults, are left to the linker.
pub fn mentions(script: &[u8]) -> Vec<Mention> {
    let mut found = Vec::new();
    // The command before each open bracket.
    let mut commands: Vec<&[u8]> = Vec::new();
    let mut previous: &[u8] = b"";
    let mut rest = script;
    while let Some(token) = next_token(&mut rest) {
        let name = || OsString::from_vec(token.to_vec());
        match (token, commands.first().copied().unwrap_or_default()) {
            (b"(", _) => commands.push(previous),
            (b")", _) => _ = commands.pop(),
            (b"AS_NEEDED", _) => {}
            (_, b"INPUT" | b"GROUP" | b"STARTUP") => found.push(Mention::Input(name())),
            (_, b"SEARCH_DIR") => found.push(Mention::Dir(name())),
            (_, b"EXTERN" | b"ENTRY") => found.push(Mention::Symbol(token.to_vec())),
            _ if previous == b"INCLUDE" => found.push(Mention::Input(name())),
            _ => {}
        }
        previous = token;
    }
    found
}

/// Takes a bracket or a name, without its quotes, from the start of `rest`.
fn next_token<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let is_gap = |byte: &u8| byte.is_ascii_whitespace() || b",;".contains(byte);
    loop {
        let text = *rest;
        match text {
            [] => return None,
            [byte, after @ ..] if is_gap(byte) => *rest = after,
            [b'/', b'*', after @ ..] => *rest = &after[memchr::memmem::find(after, b"*/")? + 2..],
            [b'#', after @ ..] => *rest = &after[memchr::memchr(b'\n', after)?..],
            [b'"', after @ ..] => {
                let end = memchr::memchr(b'"', after)?;
                *rest = &after[end + 1..];
                return Some(&after[..end]);
            }
            _ => {
                let end = text.iter().position(|byte| is_gap(byte) || b"()".contains(byte));
                let (token, after) = text.split_at(end.unwrap_or(text.len()).max(1));
                *rest = after;
                return Some(token);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_commands_that_name_files_and_symbols_count() {
        let script = b"/* INPUT(no.o) */ OUTPUT_FORMAT(elf64-x86-64) # INPUT(no.o)\n\
                       SEARCH_DIR(\"a b\"); GROUP ( x.o,AS_NEEDED(-lm) y.a ) EXTERN(go)\n\
                       SECTIONS { .text : { *(.text) } } INCLUDE more.ld INPUT(\"open";
        let input = |name: &str| Mention::Input(name.into());
        let expected = [
            Mention::Dir("a b".into()),
            input("x.o"),
            input("-lm"),
            input("y.a"),
            Mention::Symbol(b"go".into()),
            input("more.ld"),
        ];
        assert_eq!(mentions(script), expected);
    }
}
