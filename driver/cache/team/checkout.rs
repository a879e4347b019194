//! Paths that mean the same in each checkout of a project, by way of `-ffile-prefix-map`.
//!
//! Two commands that differ only in the folders that they map give the same result, unless a
//! folder's name gets into it after all. Such a result is *pinned*: it serves only those folders.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::{BString, ByteSlice};
use serde::{Deserialize, Serialize};

use crate::cache::job::Stored;
use crate::cache::key::{Hasher, Key};
use crate::cache::lookups::as_path;
use crate::plan::{Command, Word};
use crate::toolchain::Capability;
use crate::toolchain::frontend::{self, Class, Item};

/// What clang's driver makes of `-ffile-prefix-map`.
const MAPS: [&str; 3] = ["-fmacro-prefix-map=", "-fdebug-prefix-map=", "-fcoverage-prefix-map="];

/// The options whose value is a path. In any other, such as `-D`, a folder's name is just text.
const PATHS: &[Class] = &[
    Class::Folder,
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

/// The folders that a command maps, in its order.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checkout(Vec<BString>);

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Place {
    Fixed(BString),
    /// What follows each folder that it starts with. Releases differ in which of them wins.
    Mapped(Vec<(usize, BString)>),
}

impl Checkout {
    pub fn of(command: &Command) -> Self {
        let maps: Vec<_> = command.args.iter().filter_map(prefix_map).collect();
        // A relative prefix fits the same paths in each checkout.
        let [macros, debug, coverage] = MAPS.map(|option| {
            let maps = maps.iter().filter(|map| map.0 == option && map.1.starts_with(b"/"));
            maps.map(|&(_, from, to)| (from, to)).collect::<Vec<_>>()
        });
        match macros == debug && (coverage == macros || coverage.is_empty()) {
            true => Self(macros.iter().map(|(from, _)| BString::from(*from)).collect()),
            false => Self::default(),
        }
    }

    /// Like clang, it matches bytes, and not whole names.
    pub fn place(&self, path: impl AsRef<OsStr>) -> Place {
        let path = path.as_ref().as_bytes();
        let rest =
            |(index, root): (_, &BString)| Some((index, path.strip_prefix(&root[..])?.into()));
        let rests: Vec<_> = self.0.iter().enumerate().filter_map(rest).collect();
        if rests.is_empty() { Place::Fixed(path.into()) } else { Place::Mapped(rests) }
    }

    /// `None` if clang would map the path here otherwise than where the place was recorded.
    pub fn path(&self, place: &Place) -> Option<PathBuf> {
        let bytes = match place {
            Place::Fixed(path) => path.to_vec(),
            Place::Mapped(rests) => {
                let (index, rest) = rests.first()?;
                [&self.0.get(*index)?[..], rest].concat()
            }
        };
        Some(as_path(&bytes).to_owned()).filter(|path| self.place(path) == *place)
    }

    /// Hashes the command's words, each path as its place.
    pub fn add_words(&self, mut hasher: Hasher, command: &Command) -> Hasher {
        let options = &command.args[..command.args.len() - usize::from(command.source.is_some())];
        for item in frontend::items(options).filter(|item| !item.is(Class::Presentation)) {
            let (words, path) = without_path(&item);
            hasher = hasher.words(&words).key(self.key(path));
        }
        hasher.key(self.key(command.source.as_deref().map(Path::as_os_str)))
    }

    fn key(&self, path: Option<&OsStr>) -> Key {
        Key::of_content(&postcard::to_stdvec(&path.map(|it| self.place(it))).unwrap_or_default())
    }

    /// Why the result of a command that read these files may be another in other folders.
    pub fn pin(&self, command: &Command, stored: &Stored, read: &[PathBuf]) -> Option<String> {
        if self.0.is_empty() {
            return None;
        }
        let mut words = command.args.iter().map(|word| word.text().to_string_lossy());
        if let Some(word) = words.find(|word| HIDING.iter().any(|start| word.starts_with(start))) {
            return Some(format!("it has {word}"));
        }
        if self.shows_in(&stored.stderr) || self.shows_in(&stored.stdout) {
            return Some("a diagnostic names a mapped folder".into());
        }
        let side_outputs = stored.side_outputs.iter().map(|(_, bytes)| bytes);
        let outputs: Vec<_> = stored.outputs.iter().chain(side_outputs).collect();
        if outputs.iter().any(|output| self.shows_in(output)) {
            return Some("its output names a mapped folder".into());
        }
        // By relative paths alone, the front end never learns a folder's name.
        let mut mapped =
            read.iter().filter(|it| matches!(self.place(it), Place::Mapped(_))).peekable();
        mapped.peek()?;
        if outputs.iter().any(|output| !output.is_empty() && !crate::formats::is_elf(output)) {
            return Some("its output cannot be searched for paths".into());
        }
        let names_functions = |path: &&PathBuf| {
            let text = std::fs::read(path);
            text.map_or(true, |text| FUNCTION_NAMES.iter().any(|name| text.contains_str(name)))
        };
        let maps_lambdas =
            release(command).is_some_and(|release| Capability::MapsLambdaPaths.is_in(release));
        let file = (!maps_lambdas).then(|| mapped.find(names_functions))??;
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
            word.text().as_bytes().strip_prefix(option.as_bytes())?.split_once_str("=")?;
        Some((option, from, to))
    })
}

/// An option's words less the path in them, and that path.
fn without_path<'a>(item: &Item<'a, Word>) -> (Vec<Word>, Option<&'a OsStr>) {
    if let Some((option, from, to)) = prefix_map(&item.words[0]) {
        return (vec![option.into(), OsStr::from_bytes(to).into()], Some(OsStr::from_bytes(from)));
    }
    match item.words {
        [before @ .., Word::Text(last)] if item.is_any(PATHS) => {
            let stem = OsStr::from_bytes(&last.as_bytes()[..last.len() - item.value.len()]);
            ([before, &[stem.into()]].concat(), Some(item.value))
        }
        words => (words.to_vec(), None),
    }
}

/// Clang's resource folder is named after its version.
fn release(command: &Command) -> Option<u32> {
    let folder = frontend::values(&command.args, Class::Resources).last()?;
    Path::new(folder).file_name()?.to_str()?.split('.').next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::Kind;
    use crate::testing::words;

    fn command(line: &str) -> Command {
        Command::new(
            Kind::Compile,
            "clang".into(),
            words(line).into_iter().map(Word::Text).collect(),
        )
    }

    fn key(root: &str, line: &str) -> Key {
        let line = format!("-fmacro-prefix-map=@=/src -fdebug-prefix-map=@=/src {line}");
        let command = command(&line.replace('@', root));
        Checkout::of(&command).add_words(Key::of("test"), &command).finish()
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
        let [here, there] = ["/home/a", "/opt/r"].map(|root| Checkout(vec![root.into()]));
        assert_eq!(there.path(&here.place("/home/a/x.h")), Some("/opt/r/x.h".into()));
        assert_eq!(there.path(&here.place("/usr/x.h")), Some("/usr/x.h".into()));
        assert_eq!(there.path(&here.place("/opt/rocm/x.h")), None);
        assert_eq!(there.path(&Place::Mapped(vec![(7, "x".into())])), None);
    }
}
