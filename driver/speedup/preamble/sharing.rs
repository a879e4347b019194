//! What a preamble of the toolchain's headers is built without, so that all targets can share it.
//!
//! A target has its own header directories, macros and prefix maps. It takes the shared preamble
//! only if none of these would have changed it.

use std::collections::{HashMap, HashSet};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::{BString, ByteSlice};
use serde::{Deserialize, Serialize};

use super::own::{self, OwnHeaders};
use super::prefix::Prefix;
use super::table::{LIBRARY_MACROS, MAPS_FOR_CODE, MAPS_FOR_MACROS};
use crate::deps::{Name, SearchedNames};
use crate::tools::{Cc1, Cc1Option, Class};

const SEARCH: &[Class] =
    &[Class::SearchQuoted, Class::SearchUser, Class::SearchSystem, Class::SearchAfter];

/// How often the macro options have each word.
type Mentions<'a> = HashMap<&'a [u8], usize>;

/// What a pass has, and its shared preambles are built without.
#[derive(Default)]
pub struct Omitted {
    dirs: Vec<PathBuf>,
    /// The starts of the paths that `__FILE__` gives otherwise.
    mapped: Vec<BString>,
    /// Sorted. Clang defines them after it has loaded the preamble.
    pub macros: Vec<BString>,
}

/// Where a shared preamble would be open to a target's options.
#[derive(Serialize, Deserialize)]
pub struct Exposure {
    pub names: SearchedNames,
    pub headers: Vec<Name>,
}

/// Parts a pass's command line into the one that builds its shared preambles, and the rest.
pub fn part(cc1: &Cc1, own: &OwnHeaders) -> (Cc1, Omitted) {
    let (mut shared, mut omitted) = (cc1.clone(), Omitted::default());
    shared.options.clear();
    let mut mentions = Mentions::new();
    let words =
        cc1.values(Class::Macro).flat_map(|text| text.as_bytes().split(|&it| !is_in_word(it)));
    words.for_each(|word| *mentions.entry(word).or_default() += 1);
    let toolchains = cc1.options.iter().filter(|option| adds_toolchains_dir(option, own));
    let toolchains: HashSet<_> = toolchains.filter_map(Cc1Option::value).collect();
    for option in &cc1.options {
        let (name, value) = (option.name(), option.value().unwrap_or_default().as_bytes());
        if let Some(dir) = targets_dir(option, own) {
            // Clang ignores -I for a directory that is also a system one.
            let is_ignored = name.starts_with("-I") && toolchains.contains(dir.as_os_str());
            omitted.dirs.extend((!is_ignored).then(|| dir.to_owned()));
        } else if let Some(name) = targets_macro(option, &mentions) {
            omitted.macros.push(name.into());
        } else if let Some(map) = MAPS_FOR_MACROS.iter().find(|map| name.starts_with(**map)) {
            // Any map also makes clang take "./" out of `__FILE__`, so one stays, which maps nothing.
            if omitted.mapped.is_empty() {
                shared.add([format!("{map}/=/")]);
            }
            omitted.mapped.push(value.split_str("=").next().unwrap_or_default().into());
        } else if !MAPS_FOR_CODE.iter().any(|map| name.starts_with(map)) {
            shared.options.push(option.clone());
        }
    }
    omitted.macros.sort();
    (shared, omitted)
}

impl Omitted {
    /// Whether the directories and maps leave a preamble as it is. The macros need a run of clang.
    pub fn spares(&self, prefix: &Prefix, exposure: &Exposure) -> bool {
        let is_mapped = |header: &Name| {
            self.mapped.iter().any(|start| header.as_os_str().as_bytes().starts_with(start))
        };
        // With its guard defined, a project header would not include what was lifted from it.
        !self.macros.iter().any(|name| prefix.guards.contains(name))
            && !exposure.headers.iter().any(is_mapped)
            && self.dirs.iter().all(|dir| exposure.names.are_absent_from(dir))
    }

    /// A header after which any use of the macros is an error, even by a name that was pasted.
    pub fn poison(&self) -> Vec<u8> {
        let lines = |name| format!("#ifdef {name}\n#error\n#endif\n#pragma GCC poison {name}\n");
        self.macros.iter().map(lines).collect::<String>().into_bytes()
    }
}

/// The directory that `option` adds to the search path, unless that is the toolchain's.
fn targets_dir<'a>(option: &'a Cc1Option, own: &OwnHeaders) -> Option<&'a Path> {
    let dir = option.value().filter(|_| option.is_any(SEARCH))?;
    // Clang puts the sysroot in the place of these.
    let is_rooted = matches!(dir.as_bytes(), [b'=' | b'$', ..]);
    (!is_rooted && !adds_toolchains_dir(option, own)).then_some(dir.as_ref())
}

fn adds_toolchains_dir(option: &Cc1Option, own: &OwnHeaders) -> bool {
    let name = option.name();
    let is_for_all_languages = name.starts_with("-isystem") || name.starts_with("-idirafter");
    option.is_any(&[Class::SearchCxxLibrary, Class::SearchCLibrary])
        || is_for_all_languages && option.value().is_some_and(|dir| own.has_dir(dir.as_ref()))
}

/// The name that `option` defines, if the toolchain is unlikely to know it, and if the definition
/// means the same after a preamble as before.
fn targets_macro<'a>(option: &'a Cc1Option, mentions: &Mentions) -> Option<&'a [u8]> {
    if !option.is(Class::Macro) || !option.name().starts_with("-D") {
        return None;
    }
    let definition = option.value()?.as_bytes();
    let (name, value) = definition.split_once_str("=").unwrap_or((definition, b""));
    let is_name = name.first().is_some_and(u8::is_ascii_alphabetic) && is_plain(name, b"");
    let is_simple = match value {
        [b'"', text @ .., b'"'] => is_plain(text, b" +,-./:"),
        _ => is_plain(value, b"+-."),
    };
    // A second definition may earn a warning, and an earlier macro's body escapes the poison.
    let is_alone = mentions.get(name) == Some(&1);
    let is_librarys = LIBRARY_MACROS.iter().any(|pattern| own::fits(name, pattern));
    (is_name && is_simple && is_alone && !is_librarys).then_some(name)
}

/// Whether `text` has only words and `signs`, and none of the compiler's own names.
fn is_plain(text: &[u8], signs: &[u8]) -> bool {
    let is_allowed = |byte: &u8| is_in_word(*byte) || signs.contains(byte);
    text.iter().all(is_allowed) && !text.contains_str("__") && !text.contains_str("_Pragma")
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::cc1;

    #[test]
    fn only_a_simple_definition_of_a_name_that_stands_alone_is_left_out() {
        let line = cc1(r#"-D a_EXPORTS '-DV="1.2"' -D N=-1 -DNDEBUG -D_OWN -DF(x)=x -DP=__FILE__
            '-DQ="a' -DTWICE -UTWICE -DINNER -D_OUTER=INNER -UGONE a.hip"#);
        let (_, omitted) = part(&line, &OwnHeaders::new(&line, None));
        assert_eq!(omitted.macros, ["N", "V", "a_EXPORTS"]);
    }
}
