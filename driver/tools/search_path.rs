//! Where a front end looks for headers.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::cc1::Cc1;
use super::cc1_table::Class;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SearchPath {
    /// Only for `#include "name"`, after the including file's directory.
    pub quoted: Vec<PathBuf>,
    pub user: Vec<PathBuf>,
    pub system: Vec<PathBuf>,
}

impl SearchPath {
    pub fn of(cc1: &Cc1) -> Self {
        let sysroot = cc1.values(Class::Sysroot).next_back().unwrap_or_default();
        let rooted =
            |path: &[u8]| PathBuf::from([sysroot, OsStr::from_bytes(path)].join(OsStr::new("")));
        let dirs = |class| {
            let values = cc1.values(class);
            values.map(|value| value.as_bytes().strip_prefix(b"=").map_or(value.into(), rooted))
        };
        // For a target that its driver knows nothing of, the front end adds these itself.
        let implied = cc1.values(Class::Resources).map(|dir| Path::new(dir).join("include"));
        let implied = implied.chain([rooted(b"/usr/local/include"), rooted(b"/usr/include")]);
        let mut system = Vec::new();
        for dir in dirs(Class::SearchSystem).chain(dirs(Class::SearchAfter)).chain(implied) {
            if !system.contains(&dir) {
                system.push(dir);
            }
        }
        // Clang ignores -I for a directory that is also a system one.
        let user = dirs(Class::SearchUser).filter(|dir| !system.contains(dir)).collect();
        Self { quoted: dirs(Class::SearchQuoted).collect(), user, system }
    }

    pub fn all(&self) -> impl Iterator<Item = &PathBuf> {
        self.quoted.iter().chain(&self.user).chain(&self.system)
    }

    /// Whether `header` lies in a system directory that is not inside, or around, one of the user's.
    pub fn is_system(&self, header: &Path) -> bool {
        let holds = |dir: &PathBuf| header.starts_with(dir.strip_prefix(".").unwrap_or(dir));
        let mut users = self.quoted.iter().chain(&self.user);
        self.system.iter().any(holds)
            && !users.any(|dir| holds(dir) && dir.is_absolute() == header.is_absolute())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::cc1;

    #[test]
    fn options_take_their_values_in_either_form() {
        let line = cc1("-I a -Ib -isystem c -isysroot /s -I=/d -I c -D -Ino -idirafter e a.c");
        let path = SearchPath::of(&line);
        assert_eq!(path.user, ["a", "b", "/s/d"].map(PathBuf::from));
        assert_eq!(
            path.system,
            ["c", "e", "/s/usr/local/include", "/s/usr/include"].map(PathBuf::from)
        );
    }
}
