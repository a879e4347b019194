//! Reads a lowered command by the table in `toolchains/frontend.toml`.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Flag,
    Joined,
    Separate,
}

include!(concat!(env!("OUT_DIR"), "/frontend.rs"));

/// One option with its value, or one word that the table lacks.
pub struct Item<'a, W> {
    pub words: &'a [W],
    pub value: &'a OsStr,
    traits: u32,
}

impl<W: AsRef<OsStr>> Item<'_, W> {
    pub fn is(&self, wanted: Trait) -> bool {
        self.traits & 1 << wanted as u32 != 0
    }

    pub fn is_any(&self, wanted: &[Trait]) -> bool {
        wanted.iter().any(|&one| self.is(one))
    }

    pub fn is_unknown(&self) -> bool {
        self.traits == 0
    }

    /// The first word, for messages.
    pub fn name(&self) -> std::borrow::Cow<'_, str> {
        self.words[0].as_ref().to_string_lossy()
    }
}

pub fn items<W: AsRef<OsStr>>(mut line: &[W]) -> impl Iterator<Item = Item<'_, W>> {
    std::iter::from_fn(move || {
        let word = line.first()?.as_ref().as_bytes();
        let (mut traits, mut value, mut len) = (0, OsStr::new(""), 1);
        // The patterns are sorted, so the longest that fits comes last and gives the value.
        let start = PATTERNS.partition_point(|row| row.0.as_bytes() < &word[..word.len().min(2)]);
        for (stem, form, bits) in
            PATTERNS[start..].iter().take_while(|row| row.0.as_bytes() <= word)
        {
            match (form, word.strip_prefix(stem.as_bytes()), line.get(1)) {
                (Form::Flag, Some([]), _) => {}
                (Form::Joined, Some(rest), _) => value = OsStr::from_bytes(rest),
                (Form::Separate, Some([]), Some(next)) => (value, len) = (next.as_ref(), 2),
                _ => continue,
            }
            traits |= bits;
        }
        let words;
        (words, line) = line.split_at(len);
        Some(Item { words, value, traits })
    })
}

/// The values of the options that have a trait.
pub fn values<W: AsRef<OsStr>>(line: &[W], wanted: Trait) -> impl Iterator<Item = &OsStr> {
    items(line).filter(move |item| item.is(wanted)).map(|item| item.value)
}

/// The first option that has a trait, for a message.
pub fn first_with<W: AsRef<OsStr>>(line: &[W], wanted: Trait) -> Option<String> {
    items(line).find(|item| item.is(wanted)).map(|item| item.name().into_owned())
}

/// The line less the options that have one of the traits.
pub fn without<W: AsRef<OsStr> + Clone>(line: &[W], unwanted: &[Trait]) -> Vec<W> {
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
        let sysroot = values(Trait::Sysroot).next_back().unwrap_or_default();
        let rooted = |path: &[u8]| {
            PathBuf::from_iter([[sysroot, OsStr::from_bytes(path)].join(OsStr::new(""))])
        };
        let folders = |wanted| {
            values(wanted)
                .map(|value| value.as_bytes().strip_prefix(b"=").map_or(value.into(), rooted))
        };
        // For a target that its driver knows nothing of, the front end adds these itself.
        let implied = values(Trait::Resources).map(|folder| Path::new(folder).join("include"));
        let implied = implied.chain([rooted(b"/usr/local/include"), rooted(b"/usr/include")]);
        let mut system = Vec::new();
        for folder in folders(Trait::SearchSystem).chain(folders(Trait::SearchAfter)).chain(implied)
        {
            if !system.contains(&folder) {
                system.push(folder);
            }
        }
        // Clang ignores -I for a folder that is also a system one.
        let user = folders(Trait::SearchUser).filter(|folder| !system.contains(folder)).collect();
        Self { quoted: folders(Trait::SearchQuoted).collect(), user, system }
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
        assert_eq!(values(&line, Trait::Macro).collect::<Vec<_>>(), ["-Ino"]);
    }

    #[test]
    fn a_word_has_the_traits_of_every_pattern_that_fits() {
        let line = words("-Wunused-macros -mystery");
        let items: Vec<_> = items(&line).collect();
        assert!(items[0].is(Trait::Warning) && items[0].is(Trait::NoPreamble));
        assert!(items[1].is_unknown());
    }
}
