//! Reads a lowered command by the table in `toolchains/frontend.toml`.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::backend;

include!(concat!(env!("OUT_DIR"), "/frontend.rs"));

/// What every speed-up allows, beside the options in its own list.
const ALWAYS_ALLOWED: &[Class] = &[
    Class::Neutral,
    Class::Macro,
    Class::Warning,
    Class::Presentation,
    Class::Llvm,
    Class::PerFile,
    Class::Listing,
    Class::Folder,
    Class::DeviceLibrary,
    Class::Sysroot,
    Class::Resources,
    Class::SearchQuoted,
    Class::SearchUser,
    Class::SearchSystem,
    Class::SearchAfter,
];

/// One option with its value, or one word that the table lacks.
pub struct Item<'a, W> {
    pub words: &'a [W],
    pub value: &'a OsStr,
    classes: u64,
}

impl<'a, W: AsRef<OsStr>> Item<'a, W> {
    pub fn is(&self, wanted: Class) -> bool {
        self.classes & 1 << wanted as u32 != 0
    }

    pub fn is_any(&self, wanted: &[Class]) -> bool {
        wanted.iter().any(|&one| self.is(one))
    }

    /// Whether the tables say what it reads, writes or changes.
    pub fn is_known(&self) -> bool {
        self.classes != 0 && (!self.is(Class::Llvm) || backend::is_llvm_option(self.value))
    }

    /// Whether the speed-up whose list is `speed_up` is exact under this option.
    pub fn allows(&self, speed_up: Class) -> bool {
        self.is_known() && (self.is(speed_up) || self.is_any(ALWAYS_ALLOWED))
    }

    /// The word that tells which option it is, for messages.
    pub fn name(&self) -> std::borrow::Cow<'a, str> {
        let word = if self.is(Class::Llvm) { self.value } else { self.words[0].as_ref() };
        word.to_string_lossy()
    }
}

pub fn items<W: AsRef<OsStr>>(mut line: &[W]) -> impl Iterator<Item = Item<'_, W>> {
    std::iter::from_fn(move || {
        let word = line.first()?.as_ref().as_bytes();
        let item = match (separate_classes(word), line.get(1)) {
            (classes @ 1.., Some(value)) => {
                Item { words: &line[..2], value: value.as_ref(), classes }
            }
            _ => {
                let (classes, value) = classify(word);
                Item { words: &line[..1], value: OsStr::from_bytes(value), classes }
            }
        };
        line = &line[item.words.len()..];
        Some(item)
    })
}

/// The classes of every pattern that fits one word, and the value that the longest leaves.
fn classify(word: &[u8]) -> (u64, &[u8]) {
    let (mut classes, mut value) = (flag_classes(word), &word[word.len()..]);
    // The letter after the dash rules out nearly all of them, and costs no call.
    let fits = |stem: &[u8]| stem.get(1) == word.get(1) && word.starts_with(stem);
    let families = FAMILIES.iter().filter(|(stem, _)| fits(stem.as_bytes()));
    let families = families.map(|(stem, classes)| (stem.len(), *classes));
    let joined = memchr::memchr_iter(b'=', word).map(|at| (at + 1, joined_classes(&word[..=at])));
    for (stem_len, more) in families.chain(joined).filter(|&(_, more)| more != 0) {
        classes |= more;
        value = &word[stem_len..];
    }
    (classes, value)
}

/// The first option that rules out the speed-up whose list is `speed_up`.
pub fn first_against<W: AsRef<OsStr>>(options: &[W], speed_up: Class) -> Option<String> {
    items(options).find(|item| !item.allows(speed_up)).map(|item| item.name().into_owned())
}

/// The files that options name for reading, less those that another job makes.
pub fn files_read<W: AsRef<OsStr>>(line: &[W]) -> impl Iterator<Item = &Path> {
    values(line, Class::Reads).filter(|value| !value.is_empty()).map(Path::new)
}

/// The values of the options in a class.
pub fn values<W: AsRef<OsStr>>(line: &[W], wanted: Class) -> impl Iterator<Item = &OsStr> {
    items(line).filter(move |item| item.is(wanted)).map(|item| item.value)
}

/// The first option in a class, for a message.
pub fn first_with<W: AsRef<OsStr>>(line: &[W], wanted: Class) -> Option<String> {
    items(line).find(|item| item.is(wanted)).map(|item| item.name().into_owned())
}

/// The line less the options in any of these classes.
pub fn without<W: AsRef<OsStr> + Clone>(line: &[W], unwanted: &[Class]) -> Vec<W> {
    items(line).filter(|item| !item.is_any(unwanted)).flat_map(|item| item.words).cloned().collect()
}

/// Where a pass looks for headers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SearchPath {
    /// Only for `#include "name"`, after the including file's folder.
    pub quoted: Vec<PathBuf>,
    pub user: Vec<PathBuf>,
    pub system: Vec<PathBuf>,
}

impl SearchPath {
    pub fn of<W: AsRef<OsStr>>(line: &[W]) -> Self {
        let items: Vec<_> = items(line).collect();
        let values =
            |wanted| items.iter().filter(move |item| item.is(wanted)).map(|item| item.value);
        let sysroot = values(Class::Sysroot).next_back().unwrap_or_default();
        let rooted = |path: &[u8]| {
            PathBuf::from_iter([[sysroot, OsStr::from_bytes(path)].join(OsStr::new(""))])
        };
        let folders = |wanted| {
            values(wanted)
                .map(|value| value.as_bytes().strip_prefix(b"=").map_or(value.into(), rooted))
        };
        // For a target that its driver knows nothing of, the front end adds these itself.
        let implied = values(Class::Resources).map(|folder| Path::new(folder).join("include"));
        let implied = implied.chain([rooted(b"/usr/local/include"), rooted(b"/usr/include")]);
        let mut system = Vec::new();
        for folder in folders(Class::SearchSystem).chain(folders(Class::SearchAfter)).chain(implied)
        {
            if !system.contains(&folder) {
                system.push(folder);
            }
        }
        // Clang ignores -I for a folder that is also a system one.
        let user = folders(Class::SearchUser).filter(|folder| !system.contains(folder)).collect();
        Self { quoted: folders(Class::SearchQuoted).collect(), user, system }
    }

    pub fn all(&self) -> impl Iterator<Item = &PathBuf> {
        self.quoted.iter().chain(&self.user).chain(&self.system)
    }

    /// Whether `header` lies in a system folder that is not inside, or around, one of the user's.
    pub fn is_system(&self, header: &Path) -> bool {
        let holds =
            |folder: &PathBuf| header.starts_with(folder.strip_prefix(".").unwrap_or(folder));
        let mut users = self.quoted.iter().chain(&self.user);
        self.system.iter().any(holds)
            && !users.any(|folder| holds(folder) && folder.is_absolute() == header.is_absolute())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::words;

    #[test]
    fn options_take_their_values_in_either_form() {
        let line = words("-cc1 -I a -Ib -isystem c -isysroot /s -I=/d -I c -D -Ino -idirafter e");
        let path = SearchPath::of(&line);
        assert_eq!(path.user, ["a", "b", "/s/d"].map(PathBuf::from));
        assert_eq!(
            path.system,
            ["c", "e", "/s/usr/local/include", "/s/usr/include"].map(PathBuf::from)
        );
        assert_eq!(values(&line, Class::Macro).collect::<Vec<_>>(), ["-Ino"]);
    }

    #[test]
    fn a_word_has_the_classes_of_every_pattern_that_fits() {
        let line = words("-Werror=x -mystery -mllvm -mystery -fbasic-block-sections=list=a=b");
        let items: Vec<_> = items(&line).collect();
        assert!(items[0].is(Class::Warning) && items[0].is(Class::Fatal));
        assert!(items[0].is_known() && !items[1].is_known() && !items[2].is_known());
        assert!(items[3].is(Class::Reads) && items[3].value == "a=b");
    }
}
