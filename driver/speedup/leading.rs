//! The directives with which a file starts, as far as they can be told without a preprocessor.

use std::ops::Range;

use bstr::ByteSlice;

use crate::deps::scan::{Line, Lookup};

/// The most directives that are considered.
pub const LONGEST: usize = 64;

#[derive(Debug, PartialEq)]
pub enum Directive<'a> {
    Include(Lookup),
    /// `#define` or `#undef`, with its macro's name and all its text.
    Macro(&'a [u8], &'a [u8]),
    /// `#ifndef`, with its macro's name.
    Guard(&'a [u8]),
    /// Any other start of a group. Its condition only asks which macros are defined.
    If,
    /// `#else`, or `#elif` with such a condition.
    Else,
    EndIf,
    Error,
    Once,
}

/// The leading directives, each with its place up to the end of its line. Anything unusual ends them.
pub fn directives(text: &[u8]) -> impl Iterator<Item = (Directive<'_>, Range<usize>)> {
    let mut line = Line(text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(text));
    let position = |line: &Line| text.len() - line.0.len();
    let next = move || {
        let before = position(&line);
        while line.eat(b'\n') || line.eat(b'\r') {}
        let start = position(&line);
        if !line.eat(b'#') {
            return None;
        }
        let directive = match line.identifier() {
            b"include" => Directive::Include(
                line.header_name().filter(|lookup| !lookup.name.contains(&b'>'))?,
            ),
            b"ifndef" => Directive::Guard(line.identifier()),
            b"ifdef" => (!line.identifier().is_empty()).then_some(Directive::If)?,
            b"if" => expands_nothing(&mut line).then_some(Directive::If)?,
            b"elif" => expands_nothing(&mut line).then_some(Directive::Else)?,
            b"else" => Directive::Else,
            b"endif" => Directive::EndIf,
            b"error" => {
                while line.next_identifier().is_some() {}
                Directive::Error
            }
            b"pragma" => (line.identifier() == b"once").then_some(Directive::Once)?,
            b"define" | b"undef" => {
                let name = line.identifier();
                while line.next_identifier().is_some() {}
                Directive::Macro(name, &text[start..position(&line)])
            }
            _ => return None,
        };
        let is_skippable = line.eat_line_end() && is_ordinary(&text[before..position(&line)]);
        is_skippable.then(|| (directive, start..position(&line)))
    };
    std::iter::from_fn(next).fuse().take(LONGEST)
}

pub fn include_line(lookup: &Lookup) -> Vec<u8> {
    let (open, close) = if lookup.is_quoted { (b"\"", b"\"") } else { (b"<", b">") };
    [b"#include ", &open[..], &lookup.name, close, b"\n"].concat()
}

/// Reads a condition. A macro's value may depend on its place, as that of `__LINE__` does.
fn expands_nothing(line: &mut Line) -> bool {
    while let Some(word) = line.next_identifier() {
        if word != b"defined" || line.next_identifier().is_none() {
            return false;
        }
    }
    true
}

/// Whether clang may skip `lines` unread: they end where they seem to, and earn no warning.
fn is_ordinary(lines: &[u8]) -> bool {
    let is_continued = lines
        .split(|byte| b"\r\n".contains(byte))
        .any(|line| line.trim_end_with(char::is_whitespace).ends_with(b"\\"));
    let opens_twice = |start: usize| {
        let comment = &lines[start + 2..];
        comment.find("/*").is_some_and(|inner| comment.find("*/").is_some_and(|end| inner < end))
    };
    !is_continued
        && !lines.contains_str("??")
        && !lines.contains_str("//<")
        && !lines.contains_str("/*<")
        && !lines.contains_str("R\"")
        && lines.is_utf8()
        && !lines.find_iter("/*").any(opens_twice)
}
