//! The leading directives of a source, which a preamble can stand for.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use bstr::{BString, ByteSlice};

use crate::deps::scan::{Line, Lookup};
use crate::deps::{Found, locate};
use crate::tools::SearchPath;

/// The most directives that are considered.
const LONGEST: usize = 64;

/// Some leading directives. Each of a source's prefixes reaches all the headers of the one before.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Prefix {
    /// The directives, one on each line.
    pub text: BString,
    pub includes: usize,
    /// How many bytes of the source the compile then skips.
    pub skipped: usize,
    /// The end of `text` that comes from inside a project header. The compile reads it again.
    pub repeated: BString,
    /// Those headers.
    pub lifted_from: Vec<PathBuf>,
    /// The guards of those project headers, which the precompiled part does not see defined.
    pub guards: Vec<BString>,
    /// Whether a name must be looked up from the source's directory.
    pub is_local: bool,
    /// Whether it names a header that is not the toolchain's.
    pub names_project_header: bool,
}

#[derive(Debug, PartialEq)]
enum Directive<'a> {
    Include(Lookup),
    /// `#define` or `#undef`, with its macro's name and all its text.
    Macro(&'a [u8], &'a [u8]),
    /// `#ifndef`, with its macro's name.
    Guard(&'a [u8]),
    Once,
}

/// Where a pass finds its headers, and which of them it may precompile.
pub struct Finder<'a> {
    pub search: &'a SearchPath,
    pub is_own: &'a dyn Fn(&Path) -> bool,
    pub takes_all: bool,
}

impl Finder<'_> {
    /// From the empty one to the longest.
    pub fn prefixes(&self, source: &Path, text: &[u8]) -> Vec<Prefix> {
        let mut all = vec![Prefix::default()];
        let mut prefix = Prefix::default();
        for (directive, end) in directives(text) {
            match directive {
                Directive::Macro(_, line) => prefix.text.extend([line, b"\n"].concat()),
                Directive::Include(lookup) => {
                    match locate(&lookup, source, self.search) {
                        Some(Found::System(header)) if (self.is_own)(&header) => {
                            prefix.add(&lookup.name, false)
                        }
                        Some(place) => {
                            let is_near = matches!(place, Found::Near(_));
                            if !prefix.names_project_header {
                                self.look_into(place.into_path(), prefix.clone(), &mut all);
                            }
                            if !self.takes_all {
                                break;
                            }
                            prefix.names_project_header = true;
                            prefix.add(&lookup.name, is_near)
                        }
                        None => break,
                    };
                    prefix.skipped = end;
                    all.push(prefix.clone());
                }
                Directive::Guard(_) | Directive::Once => break,
            }
            prefix.skipped = end;
        }
        all
    }

    /// Adds the toolchain's headers with which another header starts.
    fn look_into(&self, mut header: PathBuf, mut prefix: Prefix, all: &mut Vec<Prefix>) {
        let mut seen = HashSet::new();
        'headers: while seen.len() < LONGEST && seen.insert(header.canonicalize().ok()) {
            let text = fs::read(&header).unwrap_or_default();
            prefix.lifted_from.push(header.clone());
            let mut directives = directives(&text).map(|(directive, _)| directive);
            while let Some(directive) = directives.next() {
                match directive {
                    Directive::Once => {}
                    Directive::Guard(name) => match directives.next() {
                        Some(Directive::Macro(defined, _))
                            if defined == name && !prefix.guards.contains(&name.into()) =>
                        {
                            prefix.guards.push(name.into());
                        }
                        _ => return,
                    },
                    Directive::Include(lookup) => match locate(&lookup, &header, self.search) {
                        Some(Found::System(inner)) if (self.is_own)(&inner) => {
                            let line = prefix.add(&lookup.name, false);
                            prefix.repeated.extend(line);
                            all.push(prefix.clone());
                        }
                        Some(place) => {
                            header = place.into_path();
                            continue 'headers;
                        }
                        None => return,
                    },
                    Directive::Macro(..) => return,
                }
            }
            return;
        }
    }
}

impl Prefix {
    /// Returns the line that it adds. A quoted name that is not near is the same as an angled one.
    fn add(&mut self, name: &[u8], is_near: bool) -> Vec<u8> {
        let (open, close) = if is_near { (b"\"", b"\"") } else { (b"<", b">") };
        let line = [b"#include ", &open[..], name, close, b"\n"].concat();
        self.text.extend(&line);
        self.includes += 1;
        self.is_local |= is_near;
        line
    }
}

/// The leading directives, each with where its line ends. Anything unusual ends them.
fn directives(text: &[u8]) -> impl Iterator<Item = (Directive<'_>, usize)> {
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
            b"pragma" => (line.identifier() == b"once").then_some(Directive::Once)?,
            b"define" | b"undef" => {
                let name = line.identifier();
                while line.next_identifier().is_some() {}
                Directive::Macro(name, &text[start..position(&line)])
            }
            _ => return None,
        };
        let is_skippable = line.eat_line_end() && is_ordinary(&text[before..position(&line)]);
        is_skippable.then(|| (directive, position(&line)))
    };
    std::iter::from_fn(next).fuse().take(LONGEST)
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
        && !lines.contains_str("R\"")
        && lines.is_utf8()
        && !lines.find_iter("/*").any(opens_twice)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn longest(source: &str, takes_all: bool) -> Prefix {
        let dir = tempfile::tempdir().unwrap();
        let path = |name| dir.path().join(name);
        fs::create_dir(path("system")).unwrap();
        for (name, text) in [
            ("system/a", ""),
            ("system/b", ""),
            ("outer.h", "#pragma once\n#include \"inner.h\"\n#include <a>\n"),
            (
                "inner.h",
                "#ifndef INNER\n#define INNER\n#include <b>\n#define X\n#include <a>\n#endif\n",
            ),
        ] {
            fs::write(path(name), text).unwrap();
        }
        let search = SearchPath { system: vec![path("system")], ..SearchPath::default() };
        let finder = Finder { search: &search, is_own: &|_| true, takes_all };
        finder.prefixes(&path("source"), source.as_bytes()).pop().unwrap()
    }

    #[test]
    fn comments_and_line_ends_do_not_change_the_text() {
        let head =
            "\u{feff}/* a\n#include <b> */\r\n # define N 1\r\n\r\n#include \"a\" // why\r\n";
        let prefix = longest(&format!("{head}#define LATE\nint x;\n#include <b>\n"), false);
        assert_eq!(
            (prefix.text, prefix.skipped),
            ("# define N 1\n#include <a>\n".into(), head.len())
        );
    }

    #[test]
    fn what_might_end_elsewhere_ends_the_prefix() {
        for source in [
            "// a \\\n#include <a>\n",
            "// a \\\r#include <a>\n",
            "#define A \\\n#include <a>\n",
            "#include <a> x\n",
            "#if 0\n#include <a>\n",
            "/* a/*.bin */\n#include <a>\n",
            "#include <a>",
        ] {
            assert_eq!(longest(source, false), Prefix::default(), "{source}");
        }
    }

    #[test]
    fn a_project_header_is_looked_into_or_precompiled_itself() {
        let source = "#include <a>\n#include \"outer.h\"\n";
        let seen_through = longest(source, false);
        assert_eq!(seen_through.text, "#include <a>\n#include <b>\n");
        assert_eq!((seen_through.skipped, seen_through.repeated), (13, "#include <b>\n".into()));
        assert_eq!(seen_through.guards, ["INNER"]);
        let precompiled = longest(source, true);
        assert_eq!(
            (precompiled.text, precompiled.skipped, precompiled.is_local),
            (source.into(), source.len(), true)
        );
    }
}
