//! The files that a tool writes beside its outputs, such as a `.dwo`.
//!
//! The tool writes a draft where it can, so that a run which is cancelled or thrown away leaves the
//! user's file alone.

use std::borrow::Cow;
use std::path::PathBuf;

use anyhow::Result;

use super::scratch::Scratch;
use crate::atomic;
use crate::deps::Stamp;
use crate::graph::Content;
use crate::tools::{Class, Command};

pub struct SideOutputs(Vec<SideOutput>);

struct SideOutput {
    path: PathBuf,
    draft: Option<PathBuf>,
    /// Of the file at `path`, before the tool runs.
    stamp: Option<Stamp>,
}

impl SideOutputs {
    /// Also returns the command that writes the drafts.
    pub fn prepare<'c>(
        command: &'c Command,
        scratch: &Scratch,
    ) -> Result<(Cow<'c, Command>, Self)> {
        if command.side_outputs().next().is_none() {
            return Ok((Cow::Borrowed(command), Self(Vec::new())));
        }
        let (mut drafting, mut files) = (command.clone(), Vec::new());
        let options = drafting.cc1_mut().into_iter().flat_map(|cc1| &mut cc1.options);
        for option in options.filter(|option| option.is(Class::Writes)) {
            let Some(path) = option.value().map(PathBuf::from) else { continue };
            // Where the path cannot be written, it is for the tool to say so.
            let is_file = path != *"-"
                && !atomic::is_special(&path)
                && path.parent().is_some_and(|dir| dir.join(".").is_dir());
            let is_drafted = is_file && !command.writes_in_place();
            let draft = is_drafted.then(|| scratch.path("side-output")).transpose()?;
            if let Some(draft) = &draft {
                option.set_value(draft.as_os_str());
            }
            files.push(SideOutput { stamp: Stamp::of(&path), path, draft });
        }
        Ok((Cow::Owned(drafting), Self(files)))
    }

    /// Those that the tool has written. What went to a pipe or a device is [`Content::Unwritten`].
    pub fn collect(self, scratch: &Scratch) -> Result<Vec<(PathBuf, Content)>> {
        let mut written = Vec::new();
        for SideOutput { path, draft, stamp } in self.0 {
            let content = match draft {
                Some(draft) if draft.exists() => Content::Disk(draft),
                None if atomic::is_special(&path) => Content::Unwritten,
                None if Stamp::of(&path) != stamp => scratch.keep(std::fs::read(&path)?)?,
                _ => continue,
            };
            written.push((path, content));
        }
        Ok(written)
    }
}
