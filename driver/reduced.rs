//! What a source or header is to the compiler once the comments that can move nothing are gone.
//!
//! Those are the comments that end their line: every token then keeps its line and its column. Text
//! that two dialects, or an active and a skipped branch, might lex otherwise has no such form.

use bstr::ByteSlice;

use crate::lexer::{BLANKS, tokens};

/// Trigraphs for `\`, `^` and `#`, the digraph for `#`, and what ends a file early.
const OBSTACLES: &[&str] = &["??/", "??'", "??=", "%:", "\0"];

pub struct Reduced {
    pub text: Vec<u8>,
    /// What follows the `#` of each, less the conditionals that hold no others.
    pub directives: Vec<Vec<u8>>,
    pub has_only_directives: bool,
}

impl Reduced {
    pub fn of(text: &[u8]) -> Option<Self> {
        let has_lone_return = text.find_iter("\r").any(|at| text.get(at + 1) != Some(&b'\n'));
        if !text.is_utf8() || has_lone_return || OBSTACLES.iter().any(|it| text.contains_str(it)) {
            return None;
        }
        let mut reader = Reader { rest: text, has_only_directives: true, ..Reader::default() };
        while !reader.rest.is_empty() {
            reader.step()?;
        }
        reader.end_line();
        let Reader { kept, directives, has_only_directives, .. } = reader;
        Some(Self { text: kept, directives, has_only_directives })
    }
}

#[derive(Default)]
struct Reader<'a> {
    rest: &'a [u8],
    kept: Vec<u8>,
    /// Where `kept` has the first `#` of the line, with those that it continues.
    directive: Option<usize>,
    /// The text after each such `#`.
    directives: Vec<Vec<u8>>,
    may_name_header: bool,
    /// Whether such a directive has had a `<` since its last `>`, as inside a header's name.
    is_in_brackets: bool,
    has_only_directives: bool,
}

impl<'a> Reader<'a> {
    fn step(&mut self) -> Option<()> {
        let last = self.kept.last().copied().unwrap_or(b'\n');
        let len = match *self.rest {
            [b'/', b'/' | b'*', ..] => return self.comment(),
            [b'\n', ..] => {
                self.end_line();
                1
            }
            [b'\\', ..] => self.splice(last)?,
            [b'#', ..] if self.directive.is_none() => {
                let name = first_token(&self.line()[1..]);
                // It would give the file another name, by which diagnostics quote it.
                if matches!(name, b"line" | [b'0'..=b'9' | b'\\', ..]) {
                    return None;
                }
                (self.directive, self.may_name_header) = (Some(self.kept.len()), name != b"define");
                1
            }
            [b'"', ..] if last == b'R' => return None,
            // It may part the digits of a number, or lie in a header's name.
            [b'\'', ..] if last.is_ascii_alphanumeric() || b"_.".contains(&last) => {
                self.plain_line()?
            }
            [b'"' | b'\'', ..] if self.is_in_brackets => self.plain_line()?,
            [b'"' | b'\'', ..] => self.literal().or_else(|| self.plain_line())?,
            [bracket @ (b'<' | b'>'), ..] => {
                self.is_in_brackets = self.may_name_header && bracket == b'<';
                1
            }
            _ => 1,
        };
        let taken = self.rest.split_off(..len)?;
        self.has_only_directives &= self.directive.is_some() || taken.trim_ascii().is_empty();
        self.kept.extend(taken);
        Some(())
    }

    fn end_line(&mut self) {
        (self.may_name_header, self.is_in_brackets) = (false, false);
        let Some(start) = self.directive.take() else { return };
        let text = &self.kept[start + 1..];
        let opener =
            self.directives.iter().rposition(|other| !first_token(other).starts_with(b"el"));
        match opener.filter(|&at| {
            first_token(text) == b"endif" && first_token(&self.directives[at]).starts_with(b"if")
        }) {
            Some(at) => self.directives.truncate(at),
            None => self.directives.push(text.to_vec()),
        }
    }

    fn comment(&mut self) -> Option<()> {
        let len = match self.rest {
            [_, b'*', body @ ..] => body.find("*/")? + 4,
            _ => self.line().len(),
        };
        let (comment, lines) = (&self.rest[..len], self.rest[..len].find_iter("\n").count());
        let is_nested = comment[1] == b'*' && comment[2..].contains_str("/*");
        let is_spliced = comment
            .lines()
            .any(|line| line.iter().rfind(|byte| !BLANKS.contains(byte)) == Some(&b'\\'));
        let may_be_name = self.is_in_brackets && self.line().contains(&b'>');
        if is_nested || is_spliced || may_be_name || self.directive.is_some() && lines > 0 {
            return None;
        }
        self.rest = &self.rest[len..];
        let after = self.line();
        if after.len() == self.rest.len() || !after.iter().all(|byte| BLANKS.contains(byte)) {
            self.kept.extend(comment);
            return Some(());
        }
        self.rest = &self.rest[after.len()..];
        while self.kept.pop_if(|byte| BLANKS.contains(byte)).is_some() {}
        if lines > 0 {
            self.kept.extend(format!("/*{lines}*/").bytes());
        }
        Some(())
    }

    /// The length of a backslash and the line's end after it, if they part no token.
    fn splice(&self, last: u8) -> Option<usize> {
        let next = self.rest.strip_prefix(b"\\\n").or(self.rest.strip_prefix(b"\\\r\n"))?;
        let is_apart =
            b" \t;,(){}".contains(&last) || next.first().is_some_and(|byte| BLANKS.contains(byte));
        is_apart.then_some(self.rest.len() - next.len())
    }

    /// The length of a string or a character that ends on its line, or on one that continues it.
    fn literal(&self) -> Option<usize> {
        let mut at = 1;
        loop {
            at += match self.rest.get(at..)? {
                // The second backslash continues the line, and the first escapes what follows.
                [] | [b'\r' | b'\n', ..] | [b'\\', b'\\', b'\r' | b'\n', ..] => return None,
                [b'\\', b'\r', b'\n', ..] => 3,
                [b'\\', ..] => 2,
                [quote, ..] if *quote == self.rest[0] => return Some(at + 1),
                _ => 1,
            };
        }
    }

    /// The length of the rest of the line, if the next one starts afresh however this one is lexed.
    fn plain_line(&self) -> Option<usize> {
        let line = self.line();
        (!["/*", "\\", "R\""].iter().any(|it| line.contains_str(it))).then_some(line.len())
    }

    /// The rest of the line, without its end.
    fn line(&self) -> &'a [u8] {
        &self.rest[..self.rest.find_byteset("\r\n").unwrap_or(self.rest.len())]
    }
}

fn first_token(line: &[u8]) -> &[u8] {
    line.to_str().ok().and_then(|line| tokens(line).next()).unwrap_or_default().as_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reduced(text: &str) -> Option<Vec<u8>> {
        Reduced::of(text.as_bytes()).map(|reduced| reduced.text)
    }

    #[test]
    fn a_comment_that_ends_its_line_counts_for_nothing() {
        for (one, other) in [
            ("a; // it's\nb;\n", "a;\nb; /* \"x */ \n"),
            ("/* a\n b */\r\nx", "/**\n*/\r\nx"),
            ("#define A a##0 << \"b\\\n>\" // a\n", "#define A a##0 << \"b\\\n>\"\n"),
            ("#define A (1 << 2) // a\n", "#define A (1 << 2) // b\n"),
            ("#define A \\\n  '\"' // a\n", "#define A \\\n  '\"'\n"),
        ] {
            assert!(reduced(one).is_some() && reduced(one) == reduced(other), "{one}");
        }
    }

    #[test]
    fn all_else_counts() {
        for text in [
            "/* @ */ x\n",
            "\"// @\"\n",
            "\"\\\" // @\"\n",
            "'\"' \" // @\"\n",
            "1'0 \"' // @\"\n",
            "0x1e+f'0 \"' // @\"\n",
            "R\"(\" // @\n)\"\n",
            "#include <a//@>\n",
            "#warning /*\nint @; // */\n",
            "don't /*\nint @; // */\n",
            "/\\\n* \" */ \" // @\"\n",
            "/* *\\\n/ int @; // */\n",
            "\"a\\\n// @\"\n",
            "\"??/\" // @\"\n",
            "\"a\\\\\n\" // @\"\n",
            "x\n// @",
        ] {
            let [one, other] = ["a", "b"].map(|word| reduced(&text.replace('@', word)));
            assert!(one.is_none() || one != other, "{text}");
        }
        for warned in
            ["/* /* */\n", "// a \\\nb\n", "// a \\\x0b\nb\n", "#line 3\n", "#\\\n line 3\n"]
        {
            assert_eq!(reduced(warned), None);
        }
        assert_ne!(reduced("/*\n*/\nx"), reduced("/*\n\n*/\nx"));
    }

    #[test]
    fn directives_count_unless_they_only_choose_code() {
        let of = |text: &str| Reduced::of(text.as_bytes()).unwrap().directives;
        let choice = "#if A\n#ifdef B\na\n#endif\n#else\nb\n#endif\n";
        assert_eq!(of("#include <a>\n"), of(&format!("c\n{choice}#include <a> // d\n")));
        assert_ne!(of("#if A\n#include <a>\n#endif"), of("#if B\n#include <a>\n#endif"));
    }

    #[test]
    fn a_file_of_directives_is_told_from_one_with_code() {
        let only = |text: &str| Reduced::of(text.as_bytes()).unwrap().has_only_directives;
        assert!(only("/* a */\n #define A \\\n __FILE__\n\n#include \"b\" // c\n"));
        assert!(!only("#define A\nA\n") && !only("A #\n") && !only("\"a\"\n"));
    }
}
