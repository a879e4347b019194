//! What a warm compiler is given: its command line, and a source of fixed size with stops in it.

use std::ffi::OsString;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::bail;
use bstr::ByteSlice;

use super::pass::{Made, Pass, failure};
use crate::reason::{Cause, Reason};
use crate::tools::{self, Cc1, FileType};
use crate::warm::Slot;

/// Most sources fit, so that they can share a compiler. Clang skips so many spaces in a millisecond.
const LEAST_CAPACITY: usize = 1 << 20;

/// What each stand-in's text has, and no real output.
pub const SIGN: &str = "fatcc_stand_in";

/// One way to give a source to a warm compiler.
pub trait Form {
    fn script(&self) -> &Script;

    /// Makes `made` the plain compile's, or fails if it has a trace that cannot be undone.
    fn repair(&self, made: &mut Made, pass: &Pass) -> Result<(), Reason>;
}

pub struct Script {
    pub argv: Vec<OsString>,
    /// Its last byte or two can be read from the start.
    pub buffer: Vec<u8>,
    /// Each lies a whole number of pages after the first.
    pub stops: Vec<Stop>,
    /// Whether clang hashes the whole buffer before it reads any header.
    pub is_hashed: bool,
    /// The checksum that it got then, and the one to put in its place when the rest is known.
    pub checksums: Option<[String; 2]>,
}

pub struct Stop {
    pub end: usize,
    /// A file of directives that is read on the way here; for the first stop, after the forced includes.
    pub prologue: Vec<u8>,
    /// The last header before it, for people.
    pub header: String,
}

pub fn page() -> usize {
    rustix::param::page_size()
}

/// The room after the first stop, for a text of this length.
pub fn capacity(length: usize) -> usize {
    (length + page()).next_power_of_two().max(LEAST_CAPACITY)
}

/// The buffer's last byte is a line's end, and is there before the source is known.
pub fn require_last_line_end(text: &[u8]) -> Result<(), Reason> {
    match crate::lexer::spliced(&text[text.len().saturating_sub(80)..]).ends_with(b"\n") {
        true => Ok(()),
        false => Err(Cause::UnlistedCode.because("the source does not end with a plain newline")),
    }
}

/// The line of `cc1` with descriptors for its own files, and with the prologue.
pub fn argv(mut cc1: Cc1) -> Result<Vec<OsString>, Reason> {
    cc1.add(["-include".into(), Slot::Prologue.path()]);
    let path_of = |slot| match slot {
        tools::Slot::Output(FileType::HeaderList) => Ok(Slot::HeaderList.path().into()),
        tools::Slot::Output(_) => Ok("-".into()),
        tools::Slot::Input(0) => Ok(Slot::Input.path().into()),
        _ => bail!("it names another temporary file"),
    };
    cc1.argv().map(|word| word.resolve(&path_of)).collect::<anyhow::Result<_>>().map_err(failure)
}

/// Includes an empty file, whose place in the list of headers shows where the next ones start.
pub fn marker_line() -> String {
    format!("#include \"{}\"\n", Slot::Marker.path())
}

/// Includes the prologue of the stop `index`. Clang opens it anew, since the path's spelling is new.
pub fn prologue_line(index: usize) -> String {
    format!("#include \"{}{}\"\n", "/.".repeat(index), Slot::Prologue.path())
}

/// Whether a front end's list has `path` only because of its script.
pub fn is_slot(path: &Path) -> bool {
    [Slot::Prologue, Slot::Marker].iter().any(|slot| path == Path::new(&slot.path()))
}

impl Script {
    pub fn source(&self) -> PathBuf {
        self.argv.last().map(PathBuf::from).unwrap_or_default()
    }

    /// What comes after the stop `index`: up to the next one, or as far as the buffer is guarded.
    pub fn after(&self, index: usize) -> Range<usize> {
        let next = self.stops.get(index + 1).map_or(self.guarded_end(), |stop| stop.end);
        self.stops[index].end..next
    }

    pub fn guarded_end(&self) -> usize {
        self.buffer.len() - (self.buffer.len() - self.stops[0].end) % page()
    }

    /// All that a compiler has been given when it reaches the stop `index`, less the script's own includes.
    pub fn text_up_to(&self, index: usize) -> Vec<u8> {
        let text = self.buffer[..self.stops[index].end].replace(marker_line(), "");
        let add = |text: Vec<u8>, at| text.replace(prologue_line(at), &self.stops[at].prologue);
        (1..=index).fold(text, add)
    }

    /// The buffer with which a compiler starts. It has nothing of what follows the first stop.
    pub fn first_buffer(&self) -> Vec<u8> {
        let mut buffer = self.buffer.clone();
        buffer[self.stops[0].end..self.guarded_end()].fill(b' ');
        buffer
    }
}
