//! The words of a command line. A job's own paths stay symbolic until launch, so that equal work
//! has an equal key.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

/// What a file holds. A command has at most one output of each type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FileType {
    Bitcode,
    Object,
    Archive,
    CodeObject,
    SpirV,
    Bundle,
    /// The files that one front end read, in the form of a depfile.
    HeaderList,
    /// The user's depfile.
    Depfile,
    /// Text, or a file that fatcc does not look into.
    Other,
    /// Bitcode that only a GPU's link reads. What counts is the code object that it gives.
    LtoInput,
    /// Bitcode that only a code generator reads, whose diagnostics nobody sees. Its offsets into the
    /// source do not count.
    CodeInput,
    /// A module in LLVM's text form, which only fatcc and a back end read.
    PrintedIr,
}

/// A path that is known only at launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    /// The job's input with this index.
    Input(usize),
    Output(FileType),
    ScratchDir,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Word {
    Text(OsString),
    Path(Slot),
    /// Text and paths in one word, as in `--image=file=PATH,kind=hip`.
    Joined(Vec<Word>),
}

impl<T: Into<OsString>> From<T> for Word {
    fn from(text: T) -> Self {
        Self::Text(text.into())
    }
}

impl Word {
    pub fn input(index: usize) -> Self {
        Self::Path(Slot::Input(index))
    }

    pub fn output(kind: FileType) -> Self {
        Self::Path(Slot::Output(kind))
    }

    pub fn is(&self, text: &str) -> bool {
        self.text().is_some_and(|own| own == text)
    }

    /// `None` if it holds a symbolic path.
    pub fn text(&self) -> Option<&OsStr> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    pub fn parts(&self) -> &[Self] {
        match self {
            Self::Joined(parts) => parts,
            word => std::slice::from_ref(word),
        }
    }

    /// The word with `slot` in the place of each `path` in its text.
    pub fn with_slot(&self, path: &OsStr, slot: Slot) -> Self {
        let mut parts = Vec::new();
        for part in self.parts() {
            let Some(text) = part.text() else {
                parts.push(part.clone());
                continue;
            };
            for (index, piece) in text.as_bytes().split_str(path.as_bytes()).enumerate() {
                parts.extend((index > 0).then_some(Self::Path(slot)));
                parts.extend((!piece.is_empty()).then(|| OsStr::from_bytes(piece).into()));
            }
        }
        match parts.len() {
            0 => self.clone(),
            1 => parts.remove(0),
            _ => Self::Joined(parts),
        }
    }

    /// The word as a tool gets it.
    pub fn resolve<E>(
        &self,
        path_of: &impl Fn(Slot) -> Result<OsString, E>,
    ) -> Result<OsString, E> {
        match self {
            Self::Text(text) => Ok(text.clone()),
            Self::Path(slot) => path_of(*slot),
            Self::Joined(parts) => parts.iter().map(|part| part.resolve(path_of)).collect(),
        }
    }

    /// Appends bytes that no other word, or list of words, has. No text holds a NUL.
    pub fn encode(&self, bytes: &mut Vec<u8>) {
        for part in self.parts() {
            match part {
                Self::Path(Slot::Input(index)) => bytes.extend(format!("\0i{index};").bytes()),
                Self::Path(Slot::Output(kind)) => bytes.extend([0, b'o', *kind as u8]),
                Self::Path(Slot::ScratchDir) => bytes.extend(b"\0s"),
                text => bytes.extend(text.text().unwrap_or_default().as_bytes()),
            }
        }
        bytes.extend(b"\0,");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_may_lie_inside_a_word() {
        let word = Word::from("--image=file=/t/a.o,file=/t/b.o")
            .with_slot("/t/a.o".as_ref(), Slot::Input(0))
            .with_slot("/t".as_ref(), Slot::ScratchDir);
        let path_of = |slot| Ok::<_, ()>(if slot == Slot::Input(0) { "in" } else { "tmp" }.into());
        assert_eq!(word.resolve(&path_of).unwrap(), "--image=file=in,file=tmp/b.o");
        assert_eq!(Word::from("a.o").with_slot("a.o".as_ref(), Slot::Input(1)), Word::input(1));
    }
}
