//! Keys. Each field has its length ahead of it, so no two lists of fields hash alike.

use std::ffi::{OsStr, OsString};
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::tools::Word;

/// Part of every key. Raise it when an entry's layout or meaning changes.
const FORMAT: &str = concat!("6 ", env!("CARGO_PKG_VERSION"));

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Key(pub [u8; 32]);

impl Key {
    /// Starts a key for one kind of thing.
    pub fn of(kind: &str) -> Hasher {
        Hasher(blake3::Hasher::new()).text(FORMAT).text(kind)
    }

    pub fn of_content(bytes: &[u8]) -> Self {
        Self(blake3::hash(bytes).into())
    }

    /// Whether `name` is how some key is displayed.
    pub fn is_name(name: &OsStr) -> bool {
        blake3::Hash::from_hex(name.as_encoded_bytes()).is_ok()
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&blake3::Hash::from(self.0).to_hex())
    }
}

#[derive(Clone)]
#[must_use]
pub struct Hasher(blake3::Hasher);

impl Hasher {
    pub fn bytes(mut self, bytes: &[u8]) -> Self {
        self.0.update(&(bytes.len() as u64).to_le_bytes()).update(bytes);
        self
    }

    pub fn text(self, text: impl AsRef<OsStr>) -> Self {
        self.bytes(text.as_ref().as_encoded_bytes())
    }

    pub fn key(self, key: Key) -> Self {
        self.bytes(&key.0)
    }

    pub fn keys(self, keys: &[Key]) -> Self {
        self.bytes(&keys.iter().flat_map(|key| key.0).collect::<Vec<_>>())
    }

    /// No word, path or variable can hold a NUL, so one ends each.
    pub fn list(self, texts: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        let mut joined = Vec::new();
        for text in texts {
            joined.extend(text.as_ref().as_encoded_bytes());
            joined.push(0);
        }
        self.bytes(&joined)
    }

    pub fn variables(self, variables: &[(OsString, OsString)]) -> Self {
        self.list(variables.iter().flat_map(|(name, value)| [name, value]))
    }

    pub fn argv<'a>(self, argv: impl IntoIterator<Item = &'a Word>) -> Self {
        let mut bytes = Vec::new();
        for word in argv {
            word.encode(&mut bytes);
        }
        self.bytes(&bytes)
    }

    pub fn finish(self) -> Key {
        Key(self.0.finalize().into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_cannot_run_together() {
        let start = || Key::of("test");
        let keys = [
            start().text("ab").text("c"),
            start().text("a").text("bc"),
            start().list(["a", "bc"]),
            start().list(["a"]).list(["bc"]),
            start().argv(&[Word::input(0)]),
            start().argv(&[Word::output(crate::tools::FileType::Bitcode)]),
            start().argv(&["".into()]),
        ];
        let distinct: std::collections::HashSet<_> = keys.clone().map(Hasher::finish).into();
        assert_eq!(distinct.len(), keys.len());
    }
}
