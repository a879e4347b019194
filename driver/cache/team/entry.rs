//! A job's result as it lies on the server. It holds no path that a file is written to.

use std::io::Read;
use std::path::PathBuf;

use bstr::BString;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::checkout::Checkout;
use crate::cache::job::{SpeedUps, Stored};
use crate::cache::key::Key;
use crate::plan::{Command, depfile};
use crate::reapi::Failure;
use crate::toolchain::frontend::{self, Class};

const PACKING_LEVEL: i32 = 3;

/// A few bytes of zstd can ask for any amount of memory.
const LARGEST_ENTRY: u64 = 2 << 30;

#[derive(Serialize, Deserialize)]
pub struct Entry {
    /// Set if it serves only this checkout.
    pub pinned_to: Option<Checkout>,
    stdout: BString,
    stderr: BString,
    presentation: Key,
    /// The list of headers is left empty here, and made anew from the manifest.
    outputs: Vec<BString>,
    /// Each with the place of its option among those of the command that name a side output.
    side_outputs: Vec<(usize, BString)>,
    made_with: SpeedUps,
}

/// Takes the list of headers out of a result.
pub fn take_files_read(command: &Command, stored: &mut Stored) -> Vec<PathBuf> {
    let list = command.header_list().and_then(|list| stored.outputs.get_mut(list));
    list.map(|list| depfile::parse(&std::mem::take(list))).unwrap_or_default()
}

impl Entry {
    pub fn new(command: &Command, stored: Stored) -> Option<Self> {
        let Stored { stdout, stderr, presentation, outputs, side_outputs, made_with } = stored;
        let numbered = side_outputs.into_iter().map(|(path, bytes)| {
            let mut paths = frontend::values(&command.args, Class::Writes);
            Some((paths.position(|named| named == path.as_os_str())?, bytes))
        });
        let side_outputs = numbered.collect::<Option<_>>()?;
        Some(Self {
            pinned_to: None,
            stdout,
            stderr,
            presentation,
            outputs,
            side_outputs,
            made_with,
        })
    }

    /// The result as this command would have stored it, had it read `headers`. `None` if it does
    /// not fit the command.
    pub fn stored(self, command: &Command, headers: &[PathBuf]) -> Option<Stored> {
        let Self { stdout, stderr, presentation, mut outputs, side_outputs, made_with, .. } = self;
        if outputs.len() != command.output_count() {
            return None;
        }
        if let Some(list) = command.header_list() {
            let source = command.source.as_deref().map(depfile::as_listed);
            let read = source.into_iter().chain(headers.iter().map(PathBuf::as_path));
            *outputs.get_mut(list)? = depfile::rule(depfile::TARGET.as_bytes(), read).into();
        }
        let made_with = SpeedUps { preamble: None, ..made_with };
        let named = side_outputs.into_iter().map(|(index, bytes)| {
            Some((frontend::values(&command.args, Class::Writes).nth(index)?.into(), bytes))
        });
        let side_outputs = named.collect::<Option<_>>()?;
        Some(Stored { stdout, stderr, presentation, outputs, side_outputs, made_with })
    }
}

/// The key goes with the value, since no digest ties an action to its result.
pub fn pack(key: Key, value: &impl Serialize) -> Option<Vec<u8>> {
    zstd::bulk::compress(&postcard::to_stdvec(&(key, value)).ok()?, PACKING_LEVEL).ok()
}

pub fn unpack<T: DeserializeOwned>(key: Key, packed: &[u8]) -> Result<T, Failure> {
    let value = || {
        let mut bytes = Vec::new();
        zstd::Decoder::new(packed).ok()?.take(LARGEST_ENTRY).read_to_end(&mut bytes).ok()?;
        let (own_key, value) = postcard::from_bytes::<(Key, T)>(&bytes).ok()?;
        (own_key == key).then_some(value)
    };
    value().ok_or_else(unfit)
}

pub fn unfit() -> Failure {
    Failure::damaged("it sent an entry that is damaged, or is another job's")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::{Kind, Word};

    #[test]
    fn only_the_command_names_the_files_that_are_written() {
        let args = vec!["-stack-usage-file".into(), "a.su".into(), "-o".into(), Word::Output(0)];
        let command = Command::new(Kind::Compile, "clang".into(), args);
        let stored = |outputs, side_output| {
            let entry = Entry {
                pinned_to: None,
                stdout: BString::default(),
                stderr: BString::default(),
                presentation: Key::default(),
                outputs: vec!["object".into(); outputs],
                made_with: SpeedUps::default(),
                side_outputs: vec![(side_output, "text".into())],
            };
            entry.stored(&command, &[])
        };
        assert_eq!(stored(1, 0).unwrap().side_outputs, [("a.su".into(), "text".into())]);
        assert!(stored(1, 1).is_none() && stored(0, 0).is_none() && stored(2, 0).is_none());
    }

    #[test]
    fn an_entry_is_good_only_whole_and_under_its_own_key() {
        let (key, other) = (Key::of_content(b"a"), Key::of_content(b"b"));
        let packed = pack(key, &"value").unwrap();
        assert_eq!(unpack::<String>(key, &packed).ok().as_deref(), Some("value"));
        assert!(unpack::<String>(other, &packed).is_err());
        assert!((0..packed.len()).all(|end| unpack::<String>(key, &packed[..end]).is_err()));
    }
}
