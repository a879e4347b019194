//! The leading directives of a source, which a preamble can stand for.

use std::collections::HashSet;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use bstr::BString;

use crate::deps::scan::Lookup;
use crate::deps::{Found, locate};
use crate::speedup::leading::{Directive, LONGEST, directives, include_line};
use crate::tools::SearchPath;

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
        for (directive, Range { end, .. }) in directives(text) {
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
                _ => break,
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
                    _ => return,
                }
            }
            return;
        }
    }
}

impl Prefix {
    /// Returns the line that it adds. A quoted name that is not near is the same as an angled one.
    fn add(&mut self, name: &[u8], is_near: bool) -> Vec<u8> {
        let line = include_line(&Lookup { name: name.into(), is_quoted: is_near });
        self.text.extend(&line);
        self.includes += 1;
        self.is_local |= is_near;
        line
    }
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
