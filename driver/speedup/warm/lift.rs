//! Lifts the includes at the top of a source's first header ahead of that header.
//!
//! Real sources start with a header of their own, which starts with the one that all share. A lifted
//! header must be one that is read only once, so that its include in its true place does nothing.

use std::path::{Path, PathBuf};

use bstr::{BString, ByteSlice};

use super::pass::Pass;
use super::script::{self, SIGN};
use crate::deps::scan::Lookup;
use crate::deps::{Found, Stamp, as_path, locate};
use crate::formats::depfile;
use crate::lexer;
use crate::reason::{Cause, Reason};
use crate::speedup::leading::{self, Directive};
use crate::tools::SearchPath;
use crate::warm::Slot;

const MOST_STEPS: usize = 24;

#[derive(Default)]
pub struct Lift {
    /// The text of each lifted include, and its header's name.
    pub steps: Vec<(Vec<u8>, String)>,
    /// What must come ahead of the source's own include.
    pub last_check: Vec<u8>,
    /// The headers that they were lifted from, outermost first, with their guards.
    from: Vec<(PathBuf, Option<BString>)>,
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
        lift.steps.first_mut()?.0.splice(..0, script::marker_line().into_bytes());
        Some(lift)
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
        self.from.push((header.path.clone(), guard.clone()));
        while let Some(Directive::Include(lookup)) = directives.next()
            && let Some(inner) = header.inner(&lookup, source, search).filter(Header::is_read_once)
            && self.steps.len() < MOST_STEPS
            && self.from.iter().all(|(path, _)| *path != inner.path)
        {
            let mut text = match self.steps.len() == first_step {
                true => self.add_includes_of(&inner, source, search),
                false => Vec::new(),
            };
            text.extend(leading::include_line(&inner.lookup));
            self.steps.push((text, inner.lookup.name.to_string()));
        }
        if self.steps.len() == first_step {
            self.from.truncate(depth);
            return Vec::new();
        }
        // A header whose guard is already defined would not have included them.
        guard.map_or(Vec::new(), |it| format!("#ifdef {it}\n#error {SIGN}\n#endif\n").into_bytes())
    }

    /// Puts a fork's list of headers into the plain compile's order. Fails if a lifted header may have
    /// noticed that those which it was lifted from were not yet open.
    pub fn restore_order(&self, read: &mut [PathBuf], pass: &Pass) -> Result<(), Reason> {
        let circle = || Cause::UnsafeHeader.because("its first headers may include each other");
        let (search, disk) = (SearchPath::of(&pass.cc1), &pass.cache.tracker.disk);
        let start = read.iter().position(|path| *path == Path::new(&Slot::Marker.path()));
        // Clang lists none if one is missing.
        let start = start.ok_or_else(|| Cause::Failure.because("it has listed no headers"))?;
        for (header, guard) in self.from.iter().rev() {
            let header = depfile::as_listed(header);
            let place = read[start..].iter().position(|path| path == header).ok_or_else(circle)?;
            let may_notice = |path: &PathBuf| {
                let scan = Stamp::of_file(path).and_then(|stamp| disk.scan(path, stamp));
                let names = |it: &Lookup| as_path(&it.name).file_name() == header.file_name();
                let names_guard = |it| std::fs::read(path).is_ok_and(|text| text.contains_str(it));
                scan.is_none_or(|(_, it)| it.computes_includes || it.lookups.iter().any(names))
                    || guard.as_ref().is_some_and(names_guard)
            };
            let earlier = read[start..start + place].iter();
            if earlier.filter(|it| !search.is_system(it) && !script::is_slot(it)).any(may_notice) {
                return Err(circle());
            }
            read[start..=start + place].rotate_right(1);
        }
        Ok(())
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
