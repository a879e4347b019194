//! The files that the steps of one source read and write.

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bstr::ByteSlice;

use crate::graph::{File, Place, Target};
use crate::plan::lower::Compile;
use crate::toolchain::SCRATCH;
use crate::tools::{Cc1Option, Class, Command, FileType, SearchPath, Slot};

/// Each path that a step writes, with its file and the pass that made it.
pub type Written = HashMap<OsString, (File, Option<Target>)>;

pub struct SourceFiles<'a> {
    pub compile: &'a Compile<'a>,
    pub written: Written,
    /// The temporary paths that an lld names.
    pub linked: HashSet<OsString>,
    pub stdin: Option<File>,
    /// Each pass's list of the files that it read.
    pub header_lists: Vec<File>,
    pub search: SearchPath,
}

impl<'a> SourceFiles<'a> {
    pub fn new(compile: &'a Compile) -> Self {
        let stdin = compile.input.is_stdin().then(|| File::new(FileType::Other, Place::Stdin));
        let (written, linked, header_lists, search) = Default::default();
        Self { compile, written, linked, stdin, header_lists, search }
    }

    /// Makes the paths in a step symbolic. Returns the files that it reads from earlier steps, the
    /// path of its output, whose type is `kind`, and the pass that made its first input.
    pub fn bind(
        &self,
        command: &mut Command,
        kind: FileType,
    ) -> (Vec<File>, Option<OsString>, Option<Target>) {
        let (mut inputs, output, mut made_for) = (Vec::new(), command.bind_output(kind), None);
        for word in command.argv_mut() {
            let Some(text) = word.text() else { continue };
            let is_scratch = text.as_bytes().contains_str(SCRATCH);
            // Only a temporary path is sure to be one when it lies inside a word.
            let mut read: Vec<_> = if is_scratch {
                let is_inside = |path: &[u8]| {
                    path.starts_with_str(SCRATCH) && text.as_bytes().contains_str(path)
                };
                self.written.iter().filter(|(path, _)| is_inside(path.as_bytes())).collect()
            } else {
                self.written.get_key_value(path_in(text)).into_iter().collect()
            };
            read.sort_by_key(|(path, _)| text.as_bytes().find(path.as_bytes()));
            for (path, (file, target)) in read {
                *word = word.with_slot(path, Slot::Input(inputs.len()));
                inputs.push(file.clone());
                made_for = made_for.or(target.clone());
            }
            if is_scratch {
                *word = word.with_slot(SCRATCH.as_ref(), Slot::ScratchDir);
            }
        }
        (inputs, output, made_for)
    }

    /// A temporary file, named after the source and the pass so that people can tell it.
    pub fn temporary(&self, kind: FileType, target: Option<&Target>, extension: &OsStr) -> File {
        let stem = self.compile.input.path.file_stem().unwrap_or_default();
        let target = target.map(|target| format!("-{target}")).unwrap_or_default();
        File::temporary(kind, format!("{}{target}.{}", stem.display(), extension.display()))
    }

    /// Adds the file for a path that a step writes.
    pub fn add(&mut self, kind: FileType, path: OsString, target: Option<Target>) -> File {
        let is_result = self.compile.output.as_deref() == Some(path.as_ref());
        let file =
            if path.as_bytes().starts_with_str(SCRATCH) || (is_result && !self.compile.is_kept) {
                let extension = Path::new(&path).extension().unwrap_or_default();
                self.temporary(kind, target.as_ref().filter(|_| !is_result), extension)
            } else {
                File::output(kind, &path)
            };
        self.written.insert(path, (file.clone(), target));
        file
    }
}

/// The part of a word that may be the path of a file to read.
fn path_in(word: &OsStr) -> &OsStr {
    let bytes = word.as_bytes();
    let image = bytes.strip_prefix(b"--image=file=");
    let image = image.and_then(|rest| Some(rest.rsplit_once_str(",triple=")?.0));
    let reads = |(name, _): &(&[u8], &[u8])| {
        *name == b"-input"
            || Cc1Option::parse_all([word]).iter().any(|option| option.is(Class::Reads))
    };
    let value = || bytes.split_once_str("=").filter(reads).map(|(_, value)| value);
    OsStr::from_bytes(image.or_else(value).unwrap_or(bytes))
}
