//! Lifts the includes at the top of a source's first header ahead of that header.
//!
//! Real sources start with a header of their own, which starts with the one that all share. A lifted
//! header must be one that is read only once, so that its include in its true place does nothing.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::{BString, ByteSlice};

use super::pass::{Made, Pass};
use super::script::{self, SIGN};
use crate::deps::scan::Lookup;
use crate::deps::{Found, Stamp, as_path, locate};
use crate::formats::depfile;
use crate::lexer;
use crate::reason::{Cause, Reason};
use crate::speedup::leading::{self, Directive};
use crate::tools::{Class, SearchPath};
use crate::warm::Slot;

const MOST_STEPS: usize = 24;

#[derive(Default)]
pub struct Lift {
    /// Each lifted include, after the directives that must come ahead of it.
    pub steps: Vec<(Vec<u8>, Lookup)>,
    /// What must come ahead of the source's own include.
    pub last_check: Vec<u8>,
    /// The headers that they were lifted from, outermost first.
    from: Vec<Outer>,
}

struct Outer {
    path: PathBuf,
    stamp: Option<Stamp>,
    guard: Option<BString>,
}

struct Header {
    /// By which the source finds it under the same path.
    lookup: Lookup,
    path: PathBuf,
    text: Vec<u8>,
    /// Whether clang finds it beside its includer, and each of those beside the source.
    is_beside: bool,
    is_system: bool,
}

impl Lift {
    /// `None` if the header that `lookup` names has nothing to lift.
    pub fn of(lookup: &Lookup, source: &Path, search: &SearchPath) -> Option<Self> {
        let mut lift = Self::default();
        let header = Header::find(lookup, source, search)?;
        lift.last_check = lift.add_includes_of(&header, source, search);
        (!lift.steps.is_empty()).then_some(lift)
    }

    /// Returns the lines that must come ahead of `header` itself.
    fn add_includes_of(&mut self, header: &Header, source: &Path, search: &SearchPath) -> Vec<u8> {
        if header.is_system || self.from.len() == MOST_STEPS {
            return Vec::new();
        }
        let mut directives = leading::directives(&header.text).map(|it| it.0).peekable();
        directives.next_if_eq(&Directive::Once);
        let guard = guard_of(&header.text);
        if guard.is_some() && directives.next_if(|it| matches!(it, Directive::Guard(_))).is_some() {
            directives.next();
        }
        let (depth, first_step) = (self.from.len(), self.steps.len());
        let (path, stamp) = (header.path.clone(), Stamp::of_file(&header.path));
        self.from.push(Outer { path, stamp, guard: guard.clone() });
        let require =
            |test: &str, name: BString| format!("#{test} {name}\n#error {SIGN}\n#endif\n");
        // A header whose guard is already defined would not have included them.
        let mut checks = guard.map(|name| require("ifdef", name)).unwrap_or_default();
        while let Some(Directive::Include(lookup)) = directives.next()
            && let Some(inner) = header.inner(&lookup, source, search).filter(Header::is_read_once)
            && self.steps.len() < MOST_STEPS
            && self.from.iter().all(|outer| outer.path != inner.path)
        {
            let text = match self.steps.len() == first_step {
                true => self.add_includes_of(&inner, source, search),
                false => Vec::new(),
            };
            // Another of them may undefine its guard.
            checks.extend(guard_of(&inner.text).map(|name| require("ifndef", name)));
            self.steps.push((text, inner.lookup));
        }
        if self.steps.len() == first_step {
            self.from.truncate(depth);
            return Vec::new();
        }
        checks.into_bytes()
    }

    /// Puts a fork's list of headers into the plain compile's order. Fails if anything may have
    /// noticed that the headers which includes were lifted from were not yet open.
    pub fn restore_order(&self, made: &mut Made, pass: &Pass) -> Result<(), Reason> {
        let circle = || Cause::UnsafeHeader.because("its first headers may include each other");
        let (search, read) = (SearchPath::of(&pass.cc1), &mut made.read);
        let start = read.iter().position(|path| *path == Path::new(&Slot::Marker.path()));
        // Clang lists none if one is missing.
        let start = start.ok_or_else(|| Cause::Failure.because("it has listed no headers"))?;
        for outer in self.from.iter().rev() {
            let path = depfile::as_listed(&outer.path);
            let place =
                start + read[start..].iter().position(|it| it == path).ok_or_else(circle)?;
            // The stand-in comes first.
            let earlier = read[..place].iter().enumerate().skip(1);
            let mut earlier = earlier.filter(|(_, path)| !script::is_slot(path));
            if outer.shows_outside_headers(&made.stderr, pass)
                || earlier.any(|(index, it)| outer.may_show_in(it, index > start, &search, pass))
            {
                return Err(circle());
            }
            read[start..=place].rotate_right(1);
        }
        Ok(())
    }
}

impl Outer {
    fn shows_outside_headers(&self, stderr: &[u8], pass: &Pass) -> bool {
        let name = self.path.file_name().unwrap_or_default().as_bytes();
        let macros = || pass.cc1.values(Class::Macro).map(OsStrExt::as_bytes);
        let Some(guard) = &self.guard else { return macros().any(|it| it.contains_str(name)) };
        // A lifted header's pragmas now decide whether a reserved name earns a warning.
        let is_reserved = guard.starts_with(b"_") || guard.contains_str("__");
        let may_warn = ["-Wreserved", "-Weverything"].iter().any(|it| pass.cc1.has_prefix(it));
        macros().chain([&pass.text[..]]).any(|text| has_word(text, guard))
            || is_reserved && (may_warn || stderr.contains_str(name))
    }

    /// Whether the header at `path`, which was read before this one, may depend on that.
    fn may_show_in(&self, path: &Path, is_lifted: bool, search: &SearchPath, pass: &Pass) -> bool {
        let (Some(stamp), Ok(text)) = (Stamp::of_file(path), std::fs::read(path)) else {
            return true;
        };
        let name = self.path.file_name().unwrap_or_default();
        let is_system = search.is_system(path);
        let names_it = |lookup: &Lookup| match is_system {
            true => self.path.ends_with(as_path(&lookup.name)),
            false => as_path(&lookup.name).file_name() == Some(name),
        };
        let may_include_it = || {
            let scan = pass.cache.tracker.disk.scan(path, stamp);
            scan.is_none_or(|(_, it)| it.computes_includes || it.lookups.iter().any(names_it))
        };
        Some(stamp) == self.stamp
            || self.guard.as_ref().is_some_and(|guard| has_word(&text, guard))
            || is_lifted && (!is_system || text.contains_str(name.as_bytes())) && may_include_it()
    }
}

impl Header {
    fn find(lookup: &Lookup, includer: &Path, search: &SearchPath) -> Option<Self> {
        let found = locate(lookup, includer, search)?;
        let is_near = matches!(found, Found::Near(_));
        let path = found.into_path();
        Some(Self {
            lookup: Lookup { name: lookup.name.clone(), is_quoted: is_near },
            text: std::fs::read(&path).ok()?,
            is_beside: is_near
                && Some(&path)
                    == includer.parent().map(|it| it.join(as_path(&lookup.name))).as_ref(),
            is_system: search.is_system(&path),
            path,
        })
    }

    /// The header that this one includes by `lookup`, if the source can reach it by the same path.
    fn inner(&self, lookup: &Lookup, source: &Path, search: &SearchPath) -> Option<Self> {
        let inner = Self::find(lookup, &self.path, search)?;
        let mut lookup = lookup.clone();
        if inner.is_beside {
            lookup.is_quoted = self.lookup.is_quoted;
            let directory = self.lookup.name.rfind_byte(b'/').map_or(0, |slash| slash + 1);
            lookup.name = [&self.lookup.name[..directory], &lookup.name[..]].concat().into();
        }
        let from_source = Self::find(&lookup, source, search)?;
        // Where the search goes on from depends on how a header was found.
        let is_found_alike = from_source.is_beside == (inner.is_beside && self.is_beside)
            && (from_source.is_beside == inner.is_beside
                || !inner.text.contains_str("include_next"));
        (is_found_alike && from_source.path.as_os_str() == inner.path.as_os_str())
            .then_some(from_source)
    }

    fn is_read_once(&self) -> bool {
        matches!(leading::directives(&self.text).next(), Some((Directive::Once, _)))
            || guard_of(&self.text).is_some()
    }
}

fn has_word(text: &[u8], word: &[u8]) -> bool {
    let is_in_word =
        |at: usize| text.get(at).is_some_and(|it| it.is_ascii_alphanumeric() || *it == b'_');
    text.find_iter(word).any(|at| !is_in_word(at.wrapping_sub(1)) && !is_in_word(at + word.len()))
}

/// The macro by which all of a header's text is read only once.
fn guard_of(text: &[u8]) -> Option<BString> {
    let text = lexer::decode(text);
    let tokens = Vec::from_iter(lexer::tokens(&text));
    let lines = tokens.split(|token| *token == "\n").filter(|line| !line.is_empty());
    let mut lines = lines.skip_while(|line| *line == ["#", "pragma", "once"]);
    let (["#", "ifndef", name], ["#", "define", defined, ..]) = (lines.next()?, lines.next()?)
    else {
        return None;
    };
    let mut depth = 1;
    while depth > 0 {
        match lines.next()? {
            ["#", "if" | "ifdef" | "ifndef", ..] => depth += 1,
            ["#", "endif", ..] => depth -= 1,
            ["#", "else" | "elif" | "elifdef" | "elifndef", ..] if depth == 1 => return None,
            ["#", "undef", undefined] if undefined == name => return None,
            _ => {}
        }
    }
    (name == defined && lines.next().is_none()).then(|| (*name).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_guard_covers_the_whole_header() {
        let guard =
            |body: &str| guard_of(format!("// a\n#ifndef G\n#define G 1\n{body}").as_bytes());
        assert_eq!(guard("#if X\n#else\n#endif\n#endif /* G\n*/\n"), Some("G".into()));
        for body in ["#endif\nint x;\n", "#else\n#endif\n", "#undef G\n#endif\n", "/*\n#endif\n*/"]
        {
            assert_eq!(guard(body), None, "{body}");
        }
    }
}
