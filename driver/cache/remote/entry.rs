//! A job's result as it lies on the server. It holds no path that a file is written to.

use std::io::Read;
use std::path::PathBuf;

use bstr::BString;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::cache::entry::{Entry, Mark};
use crate::cache::portable::Pins;
use crate::reapi::Failure;
use crate::store::Key;
use crate::tools::{Command, FileType};

const PACKING_LEVEL: i32 = 3;

/// A few bytes of zstd can ask for any amount of memory.
const LARGEST_ENTRY: u64 = 2 << 30;

#[derive(Serialize, Deserialize)]
pub struct RemoteEntry {
    pub pins: Pins,
    /// Without side outputs, and without its list of headers, which is made from the manifest.
    entry: Entry,
    /// Each with the place of its option among those of the command that name a side output.
    side_outputs: Vec<(usize, BString)>,
}

impl RemoteEntry {
    pub fn new(command: &Command, mut entry: Entry, pins: Pins) -> Option<Self> {
        entry.forget_files_read();
        let numbered = entry.side_outputs.drain(..).map(|(path, bytes)| {
            Some((command.side_outputs().position(|named| *named == *path)?, bytes))
        });
        let side_outputs = numbered.collect::<Option<_>>()?;
        Some(Self { pins, entry, side_outputs })
    }

    /// The result as this command would have stored it, had it read `headers`. `None` if it does
    /// not fit the command. No path in it is the server's.
    pub fn into_local(self, command: &Command, headers: &[PathBuf]) -> Option<Entry> {
        let Self { mut entry, side_outputs, .. } = self;
        if let Some(cc1) = command.frontend() {
            entry.relocate(cc1, headers)?;
        }
        let wanted = command.output_types();
        let has = |wanted: &FileType| entry.outputs.iter().any(|(kind, _)| kind == wanted);
        if entry.outputs.len() != wanted.len() || !wanted.iter().all(has) {
            return None;
        }
        let named = side_outputs
            .into_iter()
            .map(|(index, bytes)| Some((command.side_outputs().nth(index)?.into(), bytes)));
        let made_with = entry.made_with.iter().map(|mark| Mark { state: None, ..mark.clone() });
        Some(Entry {
            side_outputs: named.collect::<Option<_>>()?,
            made_with: made_with.collect(),
            ..entry
        })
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
    use crate::tools::{CommandLine, Word};

    #[test]
    fn only_the_command_names_the_files_that_are_written() {
        let mut cc1 = crate::testing::cc1("-stack-usage-file a.su a.bc");
        cc1.add(["-o".into(), Word::output(FileType::Object)]);
        let command = Command::new("clang".into(), CommandLine::Backend(cc1));
        let local = |outputs, side_output| {
            let entry = Entry {
                stdout: BString::default(),
                stderr: BString::default(),
                presentation: Key::default(),
                outputs: vec![(FileType::Object, "object".into()); outputs],
                made_with: Vec::new(),
                cost: Default::default(),
                names_source: false,
                side_outputs: vec![("/etc/planted".into(), "text".into())],
            };
            let side_outputs = vec![(side_output, "text".into())];
            RemoteEntry { pins: Pins::default(), entry, side_outputs }.into_local(&command, &[])
        };
        assert_eq!(local(1, 0).unwrap().side_outputs, [("a.su".into(), "text".into())]);
        assert!(local(1, 1).is_none() && local(0, 0).is_none() && local(2, 0).is_none());
    }

    #[test]
    fn an_entry_is_good_only_intact_and_under_its_own_key() {
        let (key, other) = (Key::of_content(b"a"), Key::of_content(b"b"));
        let packed = pack(key, &"value").unwrap();
        assert_eq!(unpack::<String>(key, &packed).ok().as_deref(), Some("value"));
        assert!(unpack::<String>(other, &packed).is_err());
        assert!((0..packed.len()).all(|end| unpack::<String>(key, &packed[..end]).is_err()));
    }
}
