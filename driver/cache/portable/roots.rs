//! A command's roots, and its words without them.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use bstr::{BString, ByteSlice};
use serde::{Deserialize, Serialize};

use crate::deps::as_path;
use crate::store::{Hasher, Key};
use crate::tools::{Cc1, Cc1Option, Class, Command, Word};

/// The three options of cc1 into which clang's driver turns `-ffile-prefix-map`.
const MAPS: [&str; 3] = ["-fmacro-prefix-map=", "-fdebug-prefix-map=", "-fcoverage-prefix-map="];

/// The options whose value is a directory, and those whose value is a file. In any other, such as
/// `-D`, a directory's name is just text.
const DIRS: &[Class] = &[
    Class::Dir,
    Class::Resources,
    Class::SearchAfter,
    Class::SearchQuoted,
    Class::SearchSystem,
    Class::SearchUser,
    Class::Sysroot,
];
const FILES: &[Class] = &[Class::ForcedInclude, Class::Reads, Class::Records, Class::Writes];

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Roots {
    /// Those that a prefix map replaces, in the command's order. A front end's *anchors* follow:
    /// each other directory that it names, or names a file in.
    pub dirs: Vec<BString>,
    pub mapped: usize,
    /// Whether the maps cover `__FILE__`, and not just debug information.
    pub maps_macros: bool,
}

/// A path in terms that hold under other roots.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Place {
    Fixed(BString),
    /// What follows each root by which clang may have come to it. All must lead to one path.
    Rooted(Vec<(usize, BString)>),
}

impl Roots {
    /// A map of debug information alone counts only where `__FILE__` is `checked` for.
    pub fn of(command: &Command, is_checked: bool) -> Self {
        let maps: Vec<_> = command.argv().into_iter().filter_map(prefix_map).collect();
        // A relative prefix fits the same paths in each checkout.
        let [macros, debug, coverage] = MAPS.map(|option| {
            let maps = maps.iter().filter(|map| map.0 == option && map.1.starts_with(b"/"));
            maps.map(|&(_, from, to)| (from, to)).collect::<Vec<_>>()
        });
        let maps_macros = macros == debug;
        let is_whole = maps_macros || macros.is_empty() && is_checked;
        if !is_whole || (coverage != debug && !coverage.is_empty()) {
            return Self::default();
        }
        let dirs = debug.iter().map(|(from, _)| BString::from(*from)).collect();
        let mut roots = Self { dirs, mapped: debug.len(), maps_macros };
        for (dir, _) in command.frontend().into_iter().flat_map(named_paths) {
            if dir.starts_with(b"/") && roots.maps(dir).is_empty() && roots.anchor(dir).is_none() {
                roots.dirs.push(dir.into());
            }
        }
        roots
    }

    /// What follows each mapped root in `path`. Like clang, it matches bytes, and not whole names.
    /// Releases differ in which of several wins.
    pub fn maps(&self, path: &[u8]) -> Vec<(usize, BString)> {
        let rest =
            |(index, root): (_, &BString)| Some((index, path.strip_prefix(&root[..])?.into()));
        self.dirs[..self.mapped].iter().enumerate().filter_map(rest).collect()
    }

    /// The anchors that `path` is, or lies below, each with what follows it.
    pub fn anchors_of<'a>(&'a self, path: &'a [u8]) -> impl Iterator<Item = (usize, &'a [u8])> {
        self.dirs.iter().enumerate().skip(self.mapped).filter_map(|(index, dir)| {
            let rest = path.strip_prefix(&dir[..])?;
            matches!(rest, [] | [b'/', ..]).then_some((index, rest))
        })
    }

    /// `None` if clang would come to no one path here, or map it otherwise.
    pub fn path(&self, place: &Place) -> Option<PathBuf> {
        let (path, rests) = match place {
            Place::Fixed(path) => (path.to_vec(), &[][..]),
            Place::Rooted(rests) => (self.joined(rests.first()?)?, &rests[..]),
        };
        let mapped = rests.iter().filter(|(index, _)| *index < self.mapped);
        let agrees = rests.iter().skip(1).all(|rest| self.joined(rest).as_ref() == Some(&path));
        (agrees && mapped.eq(&self.maps(&path))).then(|| as_path(&path).to_owned())
    }

    fn joined(&self, (index, rest): &(usize, BString)) -> Option<Vec<u8>> {
        Some([&self.dirs.get(*index)?[..], rest].concat())
    }

    fn anchor(&self, dir: &[u8]) -> Option<usize> {
        (self.mapped..self.dirs.len()).find(|&index| self.dirs[index] == dir)
    }

    /// Hashes the command's words, each path as its place.
    pub fn add_words(&self, mut hasher: Hasher, command: &Command) -> Hasher {
        let Some(cc1) = command.cc1() else { return hasher.argv(command.argv()) };
        let counts = |option: &&Cc1Option| !option.is_any(&[Class::Presentation, Class::UnitId]);
        for option in cc1.options.iter().filter(counts) {
            let (argv, path) = without_path(option);
            let path = path.map(|path| split(path, !option.is_any(FILES)));
            hasher = hasher.argv(&argv).key(self.key(path));
        }
        let source = cc1.input.text().map(|source| split(source, false));
        hasher.text(cc1.language().unwrap_or_default()).key(self.key(source))
    }

    fn key(&self, path: Option<(&[u8], &[u8])>) -> Key {
        let place = path.map(|(dir, rest)| {
            let path = [dir, rest].concat();
            match (self.maps(&path), self.anchor(dir)) {
                (maps, _) if !maps.is_empty() => Place::Rooted(maps),
                (_, Some(index)) => Place::Rooted(vec![(index, rest.into())]),
                _ => Place::Fixed(path.into()),
            }
        });
        Key::of_content(&postcard::to_stdvec(&place).unwrap_or_default())
    }
}

/// Each path of a front end's, as its directory and the rest.
fn named_paths(cc1: &Cc1) -> impl Iterator<Item = (&[u8], &[u8])> {
    let options = cc1.options.iter().filter(|option| option.is_any(DIRS) || option.is_any(FILES));
    let values = options.filter_map(|option| Some(split(option.value()?, !option.is_any(FILES))));
    values.chain(cc1.input.text().map(|source| split(source, false)))
}

fn split(path: &OsStr, is_dir: bool) -> (&[u8], &[u8]) {
    let path = path.as_bytes();
    let dir = if is_dir { path } else { &path[..path.rfind_byte(b'/').unwrap_or(0)] };
    path.split_at(dir.rfind_not_byteset("/").map_or(0, |last| last + 1))
}

/// The option, the prefix and what replaces it.
fn prefix_map(word: &Word) -> Option<(&'static str, &[u8], &[u8])> {
    MAPS.into_iter().find_map(|option| {
        let (from, to) =
            word.text()?.as_bytes().strip_prefix(option.as_bytes())?.split_once_str("=")?;
        Some((option, from, to))
    })
}

/// An option's words less the path in them, and that path.
fn without_path(option: &Cc1Option) -> (Vec<Word>, Option<&OsStr>) {
    if let Some((name, from, to)) = prefix_map(&option.word) {
        return (vec![name.into(), OsStr::from_bytes(to).into()], Some(OsStr::from_bytes(from)));
    }
    let path = option.value().filter(|_| option.is_any(DIRS) || option.is_any(FILES));
    match (path, option.word.text()) {
        (Some(path), _) if option.next.is_some() => (vec![option.word.clone()], Some(path)),
        (Some(path), Some(word)) => {
            let stem = OsStr::from_bytes(&word.as_bytes()[..word.len() - path.len()]);
            (vec![stem.into()], Some(path))
        }
        _ => (option.argv().cloned().collect(), None),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::cc1;
    use crate::tools::CommandLine;

    const MAPPED: &str = "-fmacro-prefix-map=@=/src -fdebug-prefix-map=@=/src";

    fn key(root: &str, line: &str) -> Key {
        let line = format!("{line} @/a.c").replace('@', root);
        let command = Command::new("clang".into(), CommandLine::Frontend(cc1(&line)));
        Roots::of(&command, false).add_words(Key::of("test"), &command).finish()
    }

    #[test]
    fn only_paths_have_roots_and_a_map_counts_only_if_it_is_whole() {
        let is_shared = |line: &str| key("/a", line) == key("/home/b", line);
        for maps in ["", MAPPED] {
            let paths = "-I @/inc -I@/gen -include @/pre.h -fdebug-compilation-dir=@/build";
            assert!(is_shared(&format!("{maps} {paths}")));
            assert!(!is_shared(&format!("{maps} -D ROOT=@")));
            assert!(!is_shared(&format!("{maps} -fdebug-prefix-map=/home=/h")));
        }
        let mapped = |line| key("/a", &format!("{MAPPED} {line}"));
        assert_ne!(mapped("-I @/one"), mapped("-I @/two"));
        assert_ne!(mapped("-I @/one"), mapped("-I /src/one"));
        assert_ne!(key("/a", "-I /one -I /one"), key("/a", "-I /one -I /two"));
    }

    #[test]
    fn a_place_has_no_path_where_it_would_be_mapped_or_reached_otherwise() {
        let dirs = ["/opt/r", "/b", "/b/out"].map(BString::from).into();
        let roots = Roots { dirs, mapped: 1, maps_macros: true };
        let path = |rests: &[(usize, &str)]| {
            roots.path(&Place::Rooted(rests.iter().map(|&(at, rest)| (at, rest.into())).collect()))
        };
        assert_eq!(path(&[(0, "/x.h")]), Some("/opt/r/x.h".into()));
        assert_eq!(path(&[(1, "/out/x.h"), (2, "/x.h")]), Some("/b/out/x.h".into()));
        assert_eq!(path(&[(1, "/build/x.h"), (2, "/x.h")]), None);
        assert_eq!(path(&[(7, "x")]), None);
        assert_eq!(roots.path(&Place::Fixed("/usr/x.h".into())), Some("/usr/x.h".into()));
        assert_eq!(roots.path(&Place::Fixed("/opt/rocm/x.h".into())), None);
    }
}
