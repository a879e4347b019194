//! Holds a preamble's pragmas to the list of those that survive in it.

use std::collections::{BTreeMap, BTreeSet};

use super::table::{MACROS_LEFT_PUSHED, PAIRED_PRAGMAS, PRAGMAS, PRINTED_PRAGMAS};
use crate::lexer::{self, is_word};

/// The pragmas that the preprocessor printed, in their order.
#[derive(Default)]
pub struct Printed<'a> {
    /// For each kind of paired pragma, the headers that have an open push.
    open: BTreeMap<&'a str, Vec<&'a str>>,
}

impl<'a> Printed<'a> {
    /// `words` follow `#pragma`.
    pub fn add(&mut self, words: &[&'a str], header: &'a str) -> Result<(), String> {
        let is_paired = is_listed(PAIRED_PRAGMAS, words);
        let survives = match words {
            [_, kind, "push", ..] if is_paired => {
                self.open.entry(kind).or_default().push(header);
                true
            }
            [_, kind, "pop", ..] if is_paired => self.open.entry(kind).or_default().pop().is_some(),
            _ => is_listed(PRAGMAS, words),
        };
        if survives { Ok(()) } else { Err(format!("'{header}' has #pragma {}", words.join(" "))) }
    }

    pub fn require_closed(&self) -> Result<(), String> {
        match self.open.iter().find_map(|(kind, headers)| Some((kind, headers.first()?))) {
            Some((kind, header)) => Err(format!("'{header}' leaves #pragma {kind} push open")),
            None => Ok(()),
        }
    }
}

/// Checks a file for the pragmas that the preprocessor would not print, whatever its conditions
/// say. Adds the macros that it pushes or deprecates to `watched`. The error is what the file has.
pub fn scan_text(text: &str, watched: &mut BTreeSet<String>) -> Result<(), String> {
    let tokens: Vec<_> = lexer::tokens(text).collect();
    for at in 0..tokens.len() {
        match tokens[at..] {
            ["pragma", "clang", "deprecated", "(", name, ..] if is_word(name) => {
                watched.insert(name.to_owned());
            }
            // In parentheses, it may be on its way to `_Pragma`.
            ["pragma" | "(", space @ ("GCC" | "clang"), name, ..] if is_word(name) => {
                let mut known = PRAGMAS.iter().chain(PAIRED_PRAGMAS).chain(PRINTED_PRAGMAS);
                if !known.any(|pragma| pragma.split(' ').take(2).eq([space, name])) {
                    return Err(format!("#pragma {space} {name}"));
                }
            }
            ["_Pragma", "(", literal, ..] if literal.len() > 1 && literal.starts_with('"') => {
                let inside = literal[1..literal.len() - 1].replace("\\\"", "\"");
                scan_text(&format!("pragma {inside}"), watched)?;
            }
            ["push_macro", "(", literal, ..] if is_quoted_name(literal) => {
                let name = literal.trim_matches('"');
                watched.extend((!MACROS_LEFT_PUSHED.contains(&name)).then(|| name.to_owned()));
            }
            ["push_macro", ..] => return Err("a push_macro of a computed name".into()),
            _ => {}
        }
    }
    Ok(())
}

fn is_quoted_name(literal: &str) -> bool {
    let name = literal.trim_matches('"');
    literal.starts_with('"') && is_word(name) && lexer::tokens(name).eq([name])
}

fn is_listed(list: &[&str], words: &[&str]) -> bool {
    list.iter().any(|pragma| words.starts_with(&pragma.split(' ').collect::<Vec<_>>()))
}
