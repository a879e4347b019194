//! Finds in a source or header each name that it may look up, whatever its conditions say.
//!
//! Finding too much is harmless, so a directive inside a comment counts too.

use bstr::{BString, ByteSlice};
use memchr::memmem;

use crate::lexer::{BLANKS, spliced};

/// The operators that ask whether a file exists.
const PROBES: &[&[u8]] = &[b"__has_include", b"__has_include_next", b"__has_embed"];

const CLOCK_MACROS: &[&str] = &["__DATE__", "__TIME__", "__TIMESTAMP__"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lookup {
    pub name: BString,
    /// Whether the includer's directory is tried first.
    pub is_quoted: bool,
}

#[derive(Debug, Default, PartialEq)]
pub struct Scan {
    pub lookups: Vec<Lookup>,
    /// Quoted names in a macro's probe, which start from whichever file expands it.
    pub macro_probes: Vec<BString>,
    /// Macros that hand their argument to a probe, and so are probes too.
    pub wrappers: Vec<BString>,
    /// Whether it has `#include MACRO`.
    pub computes_includes: bool,
    pub names_clock: bool,
    /// Whether it may embed a file, comments and all, or turn on warnings about comments.
    pub reads_comments: bool,
    /// Something by which the result depends on files that no scan can name.
    pub untrackable: Option<&'static str>,
}

impl Scan {
    pub fn of(text: &[u8], wrappers: &[BString]) -> Self {
        let text = spliced(text);
        let mut scan = Self {
            names_clock: names_clock(&text),
            reads_comments: reads_comments(&text),
            untrackable: untrackable(&text),
            ..Self::default()
        };
        let hashes = memchr::memchr_iter(b'#', &text).map(|at| (at, 1));
        for (at, len) in hashes.chain(memmem::find_iter(&text, "%:").map(|at| (at, 2))) {
            let blanks = text[..at].iter().rev().take_while(|byte| BLANKS.contains(byte)).count();
            if matches!(text[..at - blanks], [] | [.., b'\n' | b'\r'] | [.., b'*', b'/']) {
                scan.directive(Line(&text[at + len..]), wrappers);
            }
        }
        scan
    }

    /// Whether its lookups can only be worked out together with the other files'.
    pub fn needs_cross_file_scan(&self) -> bool {
        self.computes_includes || !self.wrappers.is_empty() || !self.macro_probes.is_empty()
    }

    fn directive(&mut self, mut line: Line, wrappers: &[BString]) {
        let directive = line.identifier();
        self.reads_comments |= directive == b"embed";
        match directive {
            b"include" | b"include_next" | b"import" | b"embed" => match line.header_name() {
                Some(lookup) => self.lookups.push(lookup),
                None => self.computes_includes |= !line.identifier().is_empty(),
            },
            b"if" | b"elif" => self.probes(line, None, wrappers),
            b"define" => {
                let name = line.identifier();
                let mut parameters = Vec::new();
                if line.0.starts_with(b"(") {
                    while line.eat(b'(') || line.eat(b',') {
                        parameters.push(line.identifier());
                    }
                }
                self.probes(line, Some((name, &parameters)), wrappers);
            }
            _ => {}
        }
    }

    /// Reads the rest of a condition, or of the definition of a macro with these parameters.
    fn probes(
        &mut self,
        mut line: Line,
        definition: Option<(&[u8], &[&[u8]])>,
        wrappers: &[BString],
    ) {
        let mut previous: &[u8] = b"";
        while let Some(word) = line.next_identifier() {
            let is_probe = PROBES.contains(&word) || wrappers.iter().any(|wrapper| wrapper == word);
            if std::mem::replace(&mut previous, word) == b"defined" || !is_probe {
                continue;
            }
            let is_call = line.eat(b'(');
            if let Some(lookup) = line.header_name().filter(|_| is_call) {
                self.macro_probes.extend(
                    (lookup.is_quoted && definition.is_some()).then(|| lookup.name.clone()),
                );
                self.lookups.push(lookup);
                continue;
            }
            let operand = line.identifier();
            let is_passed_on = |parameters: &[&[u8]]| {
                parameters.first() == Some(&operand) || operand == b"__VA_ARGS__"
            };
            match definition {
                Some((name, parameters))
                    if !is_call || (is_passed_on(parameters) && line.eat(b')')) =>
                {
                    self.wrappers.push(name.into());
                }
                _ => self.untrackable = Some("asks __has_include about a macro"),
            }
        }
    }
}

pub fn names_clock(text: &[u8]) -> bool {
    CLOCK_MACROS.iter().any(|name| memmem::find(text, name.as_bytes()).is_some())
}

/// Whether `text`, an option or a file, may turn on warnings about comments or look into a file.
pub fn reads_comments(text: &[u8]) -> bool {
    let is_ignored =
        |at: usize| ["ignored \"", "ignored \\\""].iter().any(|it| text[..at].ends_with_str(it));
    let is_on = |name: &str| text.find_iter(name).any(|at| !is_ignored(at));
    ["-Wdocumentation", "=documentation", "-Weverything", "__has_embed"].into_iter().any(is_on)
}

pub fn untrackable(text: &[u8]) -> Option<&'static str> {
    // The assembler takes its directives in either case.
    let reads_a_file = |at: usize| {
        let after = |word: &str| {
            text[at..]
                .split_at_checked(word.len())
                .filter(|(head, _)| head.eq_ignore_ascii_case(word.as_bytes()))
        };
        let starts_a_word = matches!(
            text[..at],
            [.., b'"' | b'(' | b';' | b' ' | b'\t' | b'\n' | b'\r'] | [.., b'\\', _] | []
        );
        after(".incbin").is_some()
            || starts_a_word
                && matches!(after(".include"), Some((_, [b' ' | b'\t' | b'\\' | b'"', ..])))
    };
    if memchr::memchr_iter(b'.', text).any(reads_a_file) {
        return Some("has assembly that reads a file");
    }
    memmem::find(text, b"GCC dependency").map(|_| "compares the times of files")
}

/// The rest of a directive's line, and the text after it.
pub struct Line<'a>(pub &'a [u8]);

impl<'a> Line<'a> {
    /// Skips blanks and comments, up to the line's end at most.
    pub fn skip_blanks(&mut self) {
        loop {
            let end = match self.0 {
                [b'/', b'*', rest @ ..] => rest.find("*/").map_or(self.0.len(), |at| at + 4),
                [b'/', b'/', ..] => self.0.find_byteset("\r\n").unwrap_or(self.0.len()),
                [byte, ..] if BLANKS.contains(byte) => 1,
                _ => return,
            };
            self.0 = &self.0[end..];
        }
    }

    pub fn is_at_end(&mut self) -> bool {
        self.skip_blanks();
        matches!(self.0, [] | [b'\n' | b'\r', ..])
    }

    pub fn eat(&mut self, wanted: u8) -> bool {
        self.skip_blanks();
        self.0.strip_prefix(&[wanted]).map(|rest| self.0 = rest).is_some()
    }

    pub fn eat_line_end(&mut self) -> bool {
        self.skip_blanks();
        let rest = ["\r\n", "\r", "\n"].iter().find_map(|end| self.0.strip_prefix(end.as_bytes()));
        rest.map(|rest| self.0 = rest).is_some()
    }

    /// Empty if something else comes next.
    pub fn identifier(&mut self) -> &'a [u8] {
        self.skip_blanks();
        let len = self
            .0
            .iter()
            .take_while(|byte| byte.is_ascii_alphanumeric() || b"_$".contains(byte))
            .count();
        self.0.split_off(..len).unwrap_or_default()
    }

    /// Skips to the next word on the line that is not inside a literal.
    pub fn next_identifier(&mut self) -> Option<&'a [u8]> {
        while !self.is_at_end() {
            match self.identifier() {
                [] => self.0 = &self.0[literal_len(self.0).unwrap_or(1)..],
                // In a number, an apostrophe parts digits and starts no literal.
                [b'0'..=b'9', ..] => {
                    while self.0.starts_with(b"'") && self.eat(b'\'') {
                        self.identifier();
                    }
                }
                word => return Some(word),
            }
        }
        None
    }

    pub fn header_name(&mut self) -> Option<Lookup> {
        self.skip_blanks();
        let (is_quoted, close) = match self.0.first()? {
            b'"' => (true, b'"'),
            b'<' => (false, b'>'),
            _ => return None,
        };
        let len = memchr::memchr3(close, b'\n', b'\r', &self.0[1..])
            .filter(|&len| self.0[len + 1] == close)?;
        let name = self.0.split_off(..len + 2)?[1..=len].into();
        Some(Lookup { name, is_quoted })
    }
}

/// The length of the string or character literal that `text` starts with, if it ends on its line.
fn literal_len(text: &[u8]) -> Option<usize> {
    let quote = text.first().filter(|byte| b"\"'".contains(byte))?;
    let mut at = 1;
    loop {
        match text.get(at).filter(|byte| !b"\r\n".contains(byte))? {
            b'\\' => at += 2,
            byte if byte == quote => return Some(at + 1),
            _ => at += 1,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(text: &str, wrappers: &[BString]) -> String {
        let lookups = Scan::of(text.as_bytes(), wrappers).lookups;
        lookups
            .iter()
            .map(|found| format!("{}{} ", if found.is_quoted { "q:" } else { "" }, found.name))
            .collect()
    }

    #[test]
    fn names_are_found_however_they_are_written() {
        let text = "\u{feff}#include <a//b>\r\n /**/ # /* x\n*/ inc\\\r\nlude \"c\"\nx #include <no>\n\
                    #if defined(__has_include) && 1'0 && __has_include ( <d> ) && 0xA'B'C // __has_include(<no>)\n\
                    #define S \"/*\" __has_include_next(\"e\")\n%:import <f>";
        assert_eq!(names(text, &[]), "a//b q:c d q:e f ");
        let scan = Scan::of(text.as_bytes(), &[]);
        assert_eq!((scan.macro_probes, scan.untrackable), (vec!["e".into()], None));
    }

    #[test]
    fn a_wrapper_is_a_probe_and_a_macro_operand_is_untrackable() {
        let text = "#define __has_include(x) 0\n#define HAS(x) __has_include(x)\n#if HAS(<g>)\n";
        let wrappers = Scan::of(text.as_bytes(), &[]).wrappers;
        assert_eq!(wrappers, ["HAS"]);
        assert_eq!(names(text, &wrappers), "g ");
        for text in ["#if HAS(NAME)", "#if __has_include(NAME)", "#define H(x) __has_include(#x)"] {
            assert!(Scan::of(text.as_bytes(), &wrappers).untrackable.is_some(), "{text}");
        }
    }

    proptest::proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn a_plain_include_is_found_after_any_text(text in r#"(#|if|define|include|__has_include|/\*|\*/|//|[ "'<>(),\\\r\nx]){0,24}"#) {
            assert!(names(&format!("{text}x\n#include <last>"), &[]).contains("last "));
        }
    }

    #[test]
    fn assembly_that_reads_a_file_is_told_from_a_method() {
        assert!(untrackable(br#"asm("nop\n.INCLUDE \"x\"");"#).is_some());
        assert!(untrackable(b"set.include (x); // see a.include or .includes").is_none());
    }
}
