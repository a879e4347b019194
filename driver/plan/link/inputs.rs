//! The files that the linker will read, found by the linker's own rules.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::dirs;
use super::line::{Dir, LinkFile, LinkerLine, Origin};
use super::script::{self, Mention};
use crate::formats;
use crate::invocation::word;
use crate::plan::Planner;

/// Every object, bundle and bitcode file has a zero among this many bytes at its start.
const SNIFFED_BYTES: u64 = 64;

#[derive(Clone, Debug, Default)]
pub struct LinkInputs {
    /// In the order of the command line, and each only once.
    pub files: Vec<LinkFile>,
    /// The names given to `-l`, found or not.
    pub libraries: Vec<OsString>,
    pub missing_libraries: Vec<OsString>,
    /// Whatever in the linker's options may name a symbol to keep, as after `-u`.
    pub roots: Vec<Vec<u8>>,
    /// Whether the linker gets `-r`.
    pub is_relocatable: bool,
    /// Where relative paths start; empty for fatcc's own working directory.
    pub working_dir: PathBuf,
}

impl LinkInputs {
    pub fn find(planner: &Planner) -> Result<Self> {
        let mut line = LinkerLine::read(planner.invocation);
        let named = std::mem::take(&mut line.named);
        let (inputs, seen) = (Self::default(), HashMap::new());
        let mut search = Search { planner, line, has_default_dirs: false, inputs, seen };
        for (file, is_static) in named {
            search.add_named(file, is_static)?;
        }
        let LinkerLine { roots, is_relocatable, working_dir, .. } = search.line;
        Ok(Self { roots, is_relocatable, working_dir, ..search.inputs })
    }

    /// Whether the command names the library `name`, by `-l` or by path.
    pub fn names(&self, name: &str) -> bool {
        let start = format!("lib{name}.");
        let mut files = self.files.iter().filter_map(|file| file.path.file_name());
        self.libraries.iter().any(|library| library == name)
            || files.any(|file| file.as_bytes().starts_with(start.as_bytes()))
    }
}

/// The search for a link's files.
struct Search<'a> {
    planner: &'a Planner<'a>,
    line: LinkerLine,
    /// Whether the line's directories include the default ones, for which clang must be asked.
    has_default_dirs: bool,
    inputs: LinkInputs,
    /// The index of each file so far, by its device and inode.
    seen: HashMap<(u64, u64), usize>,
}

impl Search<'_> {
    fn add_named(&mut self, file: LinkFile, is_static: bool) -> Result<()> {
        if !file.is_searched {
            return self.add(file, is_static);
        }
        if !self.has_default_dirs {
            dirs::add_defaults(self.planner, &mut self.line.dirs);
            self.has_default_dirs = true;
        }
        let found = search(&file, is_static, &self.line.dirs);
        if found.is_empty() {
            self.inputs.missing_libraries.push(file.path.clone().into());
        }
        self.inputs.libraries.push(file.path.into());
        found.into_iter().try_for_each(|file| self.add(file, is_static))
    }

    /// Adds a file, unless it is missing or no regular file, which the linker will report.
    fn add(&mut self, file: LinkFile, is_static: bool) -> Result<()> {
        let files = &mut self.inputs.files;
        if file.is_source {
            files.push(file);
            return Ok(());
        }
        let Some(found) = file.path.metadata().ok().filter(|found| found.is_file()) else {
            return Ok(());
        };
        let index = *self.seen.entry((found.dev(), found.ino())).or_insert(files.len());
        if let Some(earlier) = files.get_mut(index) {
            earlier.positions.extend(file.positions);
            earlier.is_whole_archive |= file.is_whole_archive;
            earlier.is_shadowed &= file.is_shadowed;
            earlier.clang_finds |= file.clang_finds;
            return Ok(());
        }
        files.push(file.clone());
        match script_text(&file.path) {
            Some(text) if !file.is_shadowed => self.add_from_script(&file, &text, is_static),
            _ => Ok(()),
        }
    }

    fn add_from_script(&mut self, script: &LinkFile, text: &[u8], is_static: bool) -> Result<()> {
        for mention in script::mentions(text) {
            match mention {
                Mention::Dir(dir) => self.line.add_dir(&dir, Origin::Linker),
                Mention::Symbol(name) => self.line.roots.push(name),
                Mention::Input(name) => {
                    let file = self.scripted_file(script, &name);
                    self.add_named(file, is_static)?;
                }
            }
        }
        Ok(())
    }

    /// A name in a script is sought beside the script, as it is, and then like a library.
    fn scripted_file(&self, script: &LinkFile, name: &OsStr) -> LinkFile {
        let file = LinkFile { is_whole_archive: script.is_whole_archive, ..LinkFile::default() };
        if let Some(library) = name.as_bytes().strip_prefix(b"-l") {
            return LinkFile { path: OsStr::from_bytes(library).into(), is_searched: true, ..file };
        }
        let sysroot = &self.line.sysroot;
        let mut paths = Vec::new();
        if Path::new(name).is_absolute() && is_inside(&script.path, sysroot.as_ref()) {
            paths.push(word([sysroot, &name]).into());
        }
        paths.extend(script.path.parent().map(|dir| dir.join(name)));
        paths.push(self.line.working_dir.join(self.line.rooted(name)));
        match paths.into_iter().find(|path| path.is_file()) {
            Some(path) => LinkFile { path, ..file },
            None => LinkFile { path: word([&":", &name]).into(), is_searched: true, ..file },
        }
    }
}

/// The library that the host takes for a `-l`, and the archive that it hides, whose device code
/// clang links all the same unless it lies in a default directory.
fn search(library: &LinkFile, is_static: bool, dirs: &[Dir]) -> Vec<LinkFile> {
    let name = library.path.as_os_str();
    let (shared_name, archive_name) = match name.as_bytes().strip_prefix(b":") {
        Some(exact) => (None, OsStr::from_bytes(exact).to_owned()),
        None => (Some(word([&"lib", &name, &".so"])), word([&"lib", &name, &".a"])),
    };
    let shared_name = shared_name.filter(|_| !is_static);
    let file_in = |dir: &Dir, name: &OsStr| {
        let path = dir.path.join(name);
        let clang_finds = library.clang_finds && dir.origin == Origin::Driver;
        path.is_file().then(|| LinkFile { path, clang_finds, ..library.clone() })
    };
    for (index, dir) in dirs.iter().enumerate() {
        if let Some(shared) = shared_name.as_ref().and_then(|name| file_in(dir, name)) {
            let mut named = dirs[index..].iter().filter(|later| later.origin != Origin::Default);
            let hidden = named.find_map(|later| file_in(later, &archive_name));
            let hidden = hidden.map(|archive| LinkFile {
                positions: Vec::new(),
                is_shadowed: true,
                ..archive
            });
            return [shared].into_iter().chain(hidden).collect();
        }
        if let Some(archive) = file_in(dir, &archive_name) {
            return vec![archive];
        }
    }
    Vec::new()
}

/// The file's content if it is text, which a linker takes for a script.
fn script_text(path: &Path) -> Option<Vec<u8>> {
    let mut head = Vec::new();
    File::open(path).ok()?.take(SNIFFED_BYTES).read_to_end(&mut head).ok()?;
    if head.contains(&0) || formats::is_archive(&head) {
        return None;
    }
    std::fs::read(path).ok()
}

fn is_inside(path: &Path, dir: &Path) -> bool {
    match (path.canonicalize(), dir.canonicalize()) {
        (Ok(path), Ok(dir)) => path.starts_with(dir),
        _ => false,
    }
}
