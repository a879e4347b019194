//! Remembers how clang lowers a command, and what on the disk led it there.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, iter};

use anyhow::Result;
use bstr::{BString, ByteSlice};
use serde::{Deserialize, Serialize};

use super::disk::{Name, Stamp};
use super::key::Key;
use super::lookups::as_path;
use super::{Cache, Counter};
use crate::toolchain::frontend::{self, Trait};
use crate::toolchain::{Answer, Question, Transcript};

/// The variables that clang's driver may read, by how their names start.
const VARIABLES: &[&str] = &[
    "AMD",
    "CCC_",
    "CC_",
    "CLANG",
    "COMPILER_PATH",
    "CPATH",
    "CPLUS_",
    "CUDA",
    "C_INCLUDE_PATH",
    "HCC",
    "HIP",
    "HOME",
    "LIBRARY_PATH",
    "LLVM",
    "OBJC",
    "OFFLOAD",
    "PATH",
    "RC_",
    "ROCM",
    "SOURCE_DATE_EPOCH",
    "XDG_CONFIG_HOME",
];

/// What clang's driver reads to learn about the system, or where a packager has it look.
const SYSTEM_FILES: &[&str] =
    &["/etc/os-release", "/etc/clang", "/usr/lib/gcc", "/usr/lib/gcc-cross"];

/// Differs between machines, and after any change of processor.
const BOOT_ID: &str = "/proc/sys/kernel/random/boot_id";

#[derive(Serialize, Deserialize)]
struct Remembered {
    text: BString,
    stamps: Vec<(Name, Option<Stamp>)>,
    /// Folders whose content does not matter, with whether each exists.
    folders: Vec<(Name, bool)>,
}

impl Cache {
    pub fn answer(
        &self,
        question: &Question,
        ask: impl FnOnce() -> Result<Answer>,
    ) -> Result<Answer> {
        // A wrapper may add any option.
        let Some(home) = &question.clang.home else { return ask() };
        let Some(tool) = self.tool(&question.clang.path) else { return ask() };
        let is_native =
            question.words.iter().any(|word| word.as_encoded_bytes().ends_with(b"native"));
        let key = Key::of("answer")
            .key(tool.identity())
            .list([&question.clang.path, home, &self.environment.folder])
            .list(&question.words)
            .variables(&self.environment.starting_with(VARIABLES))
            .bytes(&is_native.then(|| fs::read(BOOT_ID).ok()).flatten().unwrap_or_default())
            .finish();
        if let Some(known) = self.store.get::<Remembered>(key)
            && known.stamps.iter().all(|(path, stamp)| Stamp::of(path) == *stamp)
            && known.folders.iter().all(|(path, exists)| path.is_dir() == *exists)
        {
            self.counters.add(Counter::LoweringHit);
            return Ok(Answer { succeeded: true, text: known.text.into() });
        }
        self.counters.add(Counter::LoweringMiss);
        let answer = ask()?;
        let remembered = Remembered::of(question, home, &answer);
        let mut stamps = remembered.stamps.iter().filter_map(|(_, stamp)| *stamp);
        if answer.succeeded && stamps.all(|stamp| self.disk.trusted(stamp).is_some()) {
            self.store.put(key, &remembered);
        }
        Ok(answer)
    }
}

impl Remembered {
    fn of(question: &Question, home: &Path, answer: &Answer) -> Self {
        let transcript = Transcript::parse(&answer.text);
        let (mut folders, mut stamped): (BTreeSet<_>, BTreeSet<_>) =
            question.watched.iter().cloned().partition(|path| path.is_dir());
        stamped.extend(SYSTEM_FILES.iter().map(PathBuf::from));
        // A new config file beside clang moves its folder's stamp.
        stamped.extend(iter::once(home).chain(question.clang.path.parent()).map(Path::to_owned));
        for line in transcript.banner.lines().filter(|line| line.contains_str("onfiguration file"))
        {
            stamped.extend(line.split_once_str(": ").map(|(_, path)| as_path(path).to_owned()));
        }
        for command in &transcript.commands {
            stamped.insert(PathBuf::from(&command[0]));
            let libraries = frontend::values(command, Trait::DeviceLibrary);
            stamped.extend(libraries.filter_map(|path| Some(Path::new(path).parent()?.to_owned())));
            for folder in frontend::values(command, Trait::SearchSystem).map(Path::new) {
                // In `gcc/TRIPLE/12/../..`, a newer GCC would appear beside the 12.
                let is_triple = |path: &&Path| {
                    path.parent().is_some_and(|it| it.ends_with("gcc") || it.ends_with("gcc-cross"))
                };
                stamped.extend(folder.ancestors().find(is_triple).map(Path::to_owned));
                folders.insert(folder.to_owned());
            }
        }
        Self {
            text: answer.text.clone().into(),
            stamps: stamped.iter().map(|path| (path.into(), Stamp::of(path))).collect(),
            folders: folders.iter().map(|path| (path.into(), path.is_dir())).collect(),
        }
    }
}
