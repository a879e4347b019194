//! Paths that mean the same in each checkout of a project, by way of `-ffile-prefix-map`.
//!
//! Two commands that differ only in the directories that they map give the same result, unless a
//! directory's name gets into it after all. Such a result is *pinned*: it serves only those directories.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::{BString, ByteSlice};
use serde::{Deserialize, Serialize};

use crate::cache::entry::Entry;
use crate::deps::as_path;
use crate::reason::{Cause, Reason};
use crate::store::{Hasher, Key};
use crate::toolchain::Capability;
use crate::tools::{Cc1, Cc1Option, Class, Command, Word};

/// The three options of cc1 into which clang's driver turns `-ffile-prefix-map`.
const MAPS: [&str; 3] = ["-fmacro-prefix-map=", "-fdebug-prefix-map=", "-fcoverage-prefix-map="];

/// The options whose value is a path. In any other, such as `-D`, a directory's name is just text.
const PATHS: &[Class] = &[
    Class::Dir,
    Class::ForcedInclude,
    Class::Reads,
    Class::Records,
    Class::Resources,
    Class::SearchAfter,
    Class::SearchQuoted,
    Class::SearchSystem,
    Class::SearchUser,
    Class::Sysroot,
    Class::Writes,
];

/// How the options start that hash or compress a path, so that no search of the output finds it.
const HIDING: &[&str] = &[
    "--compress-debug-sections",
    "-compress-debug-sections",
    "-coverage-",
    "-fcoverage-mapping",
    "-fembed-bitcode",
    "-ffat-lto-objects",
    "-fmemory-profile",
    "-fopenmp",
    "-fprofile-",
    "-fsanitize",
    "-ftest-coverage",
    "-funique-",
];

const FUNCTION_NAMES: &[&str] = &["__PRETTY_FUNCTION__", "source_location"];

/// The directories that a command maps, in its order.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PrefixMap(Vec<BString>);

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum MappedPath {
    Fixed(BString),
    /// What follows each directory that it starts with. Releases differ in which of them wins.
    Mapped(Vec<(usize, BString)>),
}

impl PrefixMap {
    pub fn of(command: &Command) -> Self {
        let maps: Vec<_> = command.argv().into_iter().filter_map(prefix_map).collect();
        // A relative prefix fits the same paths in each checkout.
        let [macros, debug, coverage] = MAPS.map(|option| {
            let maps = maps.iter().filter(|map| map.0 == option && map.1.starts_with(b"/"));
            maps.map(|&(_, from, to)| (from, to)).collect::<Vec<_>>()
        });
        if macros != debug || (coverage != macros && !coverage.is_empty()) {
            return Self::default();
        }
        Self(macros.iter().map(|(from, _)| BString::from(*from)).collect())
    }

    /// Fails for a result that is pinned to other directories.
    pub fn require_unpinned(&self, pinned_to: Option<&Self>) -> Result<(), Reason> {
        if pinned_to.is_some_and(|pinned| pinned != self) {
            return Err(Cause::OtherCommand.because("its result is for another directory"));
        }
        Ok(())
    }

    /// Like clang, it matches bytes, and not whole names.
    pub fn mapped(&self, path: impl AsRef<OsStr>) -> MappedPath {
        let path = path.as_ref().as_bytes();
        let rest =
            |(index, root): (_, &BString)| Some((index, path.strip_prefix(&root[..])?.into()));
        let rests: Vec<_> = self.0.iter().enumerate().filter_map(rest).collect();
        if rests.is_empty() { MappedPath::Fixed(path.into()) } else { MappedPath::Mapped(rests) }
    }

    /// `None` if clang would map the path here otherwise than where the place was recorded.
    pub fn path(&self, place: &MappedPath) -> Option<PathBuf> {
        let bytes = match place {
            MappedPath::Fixed(path) => path.to_vec(),
            MappedPath::Mapped(rests) => {
                let (index, rest) = rests.first()?;
                [&self.0.get(*index)?[..], rest].concat()
            }
        };
        Some(as_path(&bytes).to_owned()).filter(|path| self.mapped(path) == *place)
    }

    /// Hashes the command's words, each path as its place.
    pub fn add_words(&self, mut hasher: Hasher, command: &Command) -> Hasher {
        let Some(cc1) = command.cc1() else { return hasher.argv(command.argv()) };
        for option in cc1.options.iter().filter(|option| !option.is(Class::Presentation)) {
            let (argv, path) = without_path(option);
            hasher = hasher.argv(&argv).key(self.key(path));
        }
        let source = cc1.input.text();
        hasher.text(cc1.language().unwrap_or_default()).key(self.key(source))
    }

    fn key(&self, path: Option<&OsStr>) -> Key {
        Key::of_content(
            &postcard::to_stdvec(&path.map(|path| self.mapped(path))).unwrap_or_default(),
        )
    }

    /// Why the result of a command that read these files may be another in other directories.
    pub fn pin(&self, command: &Command, entry: &Entry, read: &[PathBuf]) -> Option<String> {
        if self.0.is_empty() {
            return None;
        }
        let mut argv =
            command.argv().into_iter().filter_map(Word::text).map(OsStr::to_string_lossy);
        if let Some(word) = argv.find(|word| HIDING.iter().any(|start| word.starts_with(start))) {
            return Some(format!("it has {word}"));
        }
        if self.shows_in(&entry.stderr) || self.shows_in(&entry.stdout) {
            return Some("a diagnostic names a mapped directory".into());
        }
        let side_outputs = entry.side_outputs.iter().map(|(_, bytes)| bytes);
        let outputs: Vec<_> =
            entry.outputs.iter().map(|(_, bytes)| bytes).chain(side_outputs).collect();
        if outputs.iter().any(|output| self.shows_in(output)) {
            return Some("its output names a mapped directory".into());
        }
        // By relative paths alone, the front end never learns a directory's name.
        let mut mapped = read
            .iter()
            .filter(|path| matches!(self.mapped(path), MappedPath::Mapped(_)))
            .peekable();
        mapped.peek()?;
        if outputs.iter().any(|output| !output.is_empty() && !crate::formats::is_elf(output)) {
            return Some("its output cannot be searched for paths".into());
        }
        let names_functions = |path: &&PathBuf| {
            let text = std::fs::read(path);
            text.map_or(true, |text| FUNCTION_NAMES.iter().any(|name| text.contains_str(name)))
        };
        let maps_lambdas = command
            .cc1()
            .and_then(release)
            .is_some_and(|release| Capability::MapsLambdaPaths.is_in(release));
        if maps_lambdas {
            return None;
        }
        let file = mapped.find(names_functions)?;
        Some(format!("'{}' asks for a function's name, which may hold a path", file.display()))
    }

    fn shows_in(&self, bytes: &[u8]) -> bool {
        self.0.iter().any(|root| bytes.contains_str(root.trim_end_with(|letter| letter == '/')))
    }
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
    match (option.value().filter(|_| option.is_any(PATHS)), option.word.text()) {
        (Some(path), _) if option.next.is_some() => (vec![option.word.clone()], Some(path)),
        (Some(path), Some(word)) => {
            let stem = OsStr::from_bytes(&word.as_bytes()[..word.len() - path.len()]);
            (vec![stem.into()], Some(path))
        }
        _ => (option.argv().cloned().collect(), None),
    }
}

/// Clang's resource directory is named after its version.
fn release(cc1: &Cc1) -> Option<u32> {
    let dir = cc1.values(Class::Resources).next_back()?;
    Path::new(dir).file_name()?.to_str()?.split('.').next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::cc1;
    use crate::tools::CommandLine;

    fn key(root: &str, line: &str) -> Key {
        let line = format!("-fmacro-prefix-map=@=/src -fdebug-prefix-map=@=/src {line} @/a.c");
        let command =
            Command::new("clang".into(), CommandLine::Frontend(cc1(&line.replace('@', root))));
        PrefixMap::of(&command).add_words(Key::of("test"), &command).finish()
    }

    #[test]
    fn only_paths_are_mapped_and_only_by_a_whole_map() {
        let is_shared = |line| key("/a", line) == key("/home/b", line);
        assert!(is_shared("-I @/inc -I@/gen -include @/pre.h -fdebug-compilation-dir=@/build"));
        assert!(!is_shared("-D ROOT=@"));
        assert!(!is_shared("-fdebug-prefix-map=/home=/h"));
        assert_ne!(key("/a", "-I @/one"), key("/a", "-I @/two"));
        assert_ne!(key("/a", "-I @/one"), key("/a", "-I /src/one"));
    }

    #[test]
    fn a_place_has_no_path_where_it_would_be_mapped_otherwise() {
        let [here, there] = ["/home/a", "/opt/r"].map(|root| PrefixMap(vec![root.into()]));
        assert_eq!(there.path(&here.mapped("/home/a/x.h")), Some("/opt/r/x.h".into()));
        assert_eq!(there.path(&here.mapped("/usr/x.h")), Some("/usr/x.h".into()));
        assert_eq!(there.path(&here.mapped("/opt/rocm/x.h")), None);
        assert_eq!(there.path(&MappedPath::Mapped(vec![(7, "x".into())])), None);
    }
}
