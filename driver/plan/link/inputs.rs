//! The files that the linker will read, found by the linker's own rules.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::invocation::{Invocation, Language, word};
use crate::options::{Opt, Side, response};

/// The linker's options whose value may name a file that is not linked.
const NOT_INPUTS: &[&str] = &[
    "exclude-libs",
    "soname",
    "h",
    "o",
    "R",
    "just-symbols",
    "out-implib",
    "plugin",
    "f",
    "F",
    "auxiliary",
    "filter",
    "dynamic-linker",
];

#[derive(Clone, Debug, Default)]
pub struct LinkFile {
    /// For a source's object, the source.
    pub path: PathBuf,
    /// The arguments that name this file and nothing else.
    pub positions: Vec<usize>,
    /// Whether a `-l` found it.
    pub is_searched: bool,
    /// Whether it stands under `--whole-archive`.
    pub is_whole: bool,
    /// Whether the host's linker takes the shared library beside it instead.
    pub is_shadowed: bool,
    pub is_source: bool,
}

#[derive(Clone, Debug, Default)]
pub struct LinkInputs {
    /// In the order of the command line, and each only once.
    pub files: Vec<LinkFile>,
    /// The names given to `-l`, found or not.
    pub libraries: Vec<OsString>,
    /// Whatever in the linker's options may name a symbol to keep, as after `-u`.
    pub roots: Vec<Vec<u8>>,
    /// Whether the linker gets `-r`.
    pub is_relocatable: bool,
}

impl LinkInputs {
    pub fn find(invocation: &Invocation) -> Self {
        let mut line = LinkerLine::read(invocation);
        let listed = invocation.environment.get("LIBRARY_PATH");
        line.folders.extend(listed.into_iter().flat_map(std::env::split_paths));
        let mut inputs =
            Self { roots: line.roots, is_relocatable: line.is_relocatable, ..Self::default() };
        let mut seen = HashMap::new();
        for (file, is_static) in line.named {
            let found = match file.is_searched {
                true => {
                    inputs.libraries.push(file.path.clone().into());
                    search(&file, is_static, &line.folders)
                }
                false => vec![file],
            };
            found.into_iter().for_each(|file| inputs.add(file, &mut seen));
        }
        inputs
    }

    /// What is missing or odd is left for the linker to judge.
    fn add(&mut self, file: LinkFile, seen: &mut HashMap<(u64, u64), usize>) {
        if file.is_source {
            return self.files.push(file);
        }
        let Some(found) = file.path.metadata().ok().filter(|found| found.is_file()) else { return };
        let index = *seen.entry((found.dev(), found.ino())).or_insert(self.files.len());
        match self.files.get_mut(index) {
            Some(earlier) => {
                earlier.positions.extend(file.positions);
                earlier.is_whole |= file.is_whole;
                earlier.is_shadowed &= file.is_shadowed;
            }
            None => self.files.push(file),
        }
    }

    /// Whether the command names the library `name`, by `-l` or by path.
    pub fn names(&self, name: &str) -> bool {
        let start = format!("lib{name}.");
        let mut files = self.files.iter().filter_map(|file| file.path.file_name());
        self.libraries.iter().any(|library| library == name)
            || files.any(|file| file.as_bytes().starts_with(start.as_bytes()))
    }
}

/// The library that the host takes for a `-l`, and the archive that it hides, whose device code
/// clang links all the same.
fn search(library: &LinkFile, is_static: bool, folders: &[PathBuf]) -> Vec<LinkFile> {
    let name = library.path.as_os_str();
    let first = |name: &OsStr| {
        let paths = folders.iter().map(|folder| folder.join(name));
        paths.enumerate().find(|(_, path)| path.is_file())
    };
    let (shared, archive) = match name.as_bytes().strip_prefix(b":") {
        Some(exact) => (None, first(OsStr::from_bytes(exact))),
        None => (first(&word([&"lib", &name, &".so"])), first(&word([&"lib", &name, &".a"]))),
    };
    let is_earlier = |at: usize| archive.as_ref().is_none_or(|(other, _)| at <= *other);
    let shared = shared.filter(|(at, _)| !is_static && is_earlier(*at));
    let is_shadowed = shared.is_some();
    let found = [(shared, false), (archive, is_shadowed)].into_iter();
    let found = found.filter_map(|(found, is_shadowed)| {
        let positions = if is_shadowed { Vec::new() } else { library.positions.clone() };
        Some(LinkFile { path: found?.1, positions, is_shadowed, ..library.clone() })
    });
    found.collect()
}

/// The switches that hold from where they stand on the linker's line.
#[derive(Clone, Copy, Default)]
struct State {
    is_whole: bool,
    is_static: bool,
}

/// The linker's line as far as it is read.
#[derive(Default)]
struct LinkerLine {
    /// Each file or `-l` name, with whether only an archive will do.
    named: Vec<(LinkFile, bool)>,
    folders: Vec<PathBuf>,
    roots: Vec<Vec<u8>>,
    is_relocatable: bool,
    state: State,
    pushed: Vec<State>,
    /// The option that waits for its value, without dashes.
    pending: Option<String>,
    sysroot: OsString,
}

impl LinkerLine {
    fn read(invocation: &Invocation) -> Self {
        let args = &invocation.args;
        let mut line = Self { roots: vec![b"main".into()], ..Self::default() };
        line.sysroot = args.value(Opt::Sysroot).unwrap_or_default().into();
        line.state.is_static =
            ["-static", "--static", "-static-pie", "-r"].iter().any(|it| has_word(invocation, it));
        line.is_relocatable = has_word(invocation, "-r");
        // Clang puts its own -L words first, wherever they were typed.
        args.all(Opt::LibraryFolder).for_each(|arg| line.add_folder(arg.value()));
        let mut inputs = invocation.inputs.iter().peekable();
        for (position, arg) in args.iter().enumerate() {
            if let Some(input) = inputs.next_if(|input| input.position == position) {
                line.add(input.path.as_os_str(), Some(position), false);
                if let Some((file, _)) = line.named.last_mut() {
                    file.is_source = input.language != Language::LinkerInput;
                }
                continue;
            }
            match arg.id() {
                Opt::Library => line.add(arg.value(), Some(position), true),
                Opt::LinkerWords | Opt::LinkerWord => {
                    let words = response::expand(arg.values.clone()).unwrap_or_default();
                    words.iter().for_each(|word| line.take(word));
                }
                _ if arg.spec.side == Side::Link => {
                    line.roots.push(arg.value().as_bytes().into());
                }
                _ => {}
            }
        }
        line
    }

    /// Takes one word that goes straight to the linker.
    fn take(&mut self, word: &OsStr) {
        let bytes = word.as_bytes();
        let last_part = bytes.rsplit(|&byte| byte == b'=').next();
        self.roots.extend(last_part.into_iter().chain(bytes.strip_prefix(b"-u")).map(Vec::from));
        match self.pending.take().as_deref() {
            Some("l" | "library") => return self.add(word, None, true),
            Some("L" | "library-path") => return self.add_folder(word),
            Some(_) => return,
            None => {}
        }
        let after = |starts: [&str; 2]| {
            let rest = starts.iter().find_map(|start| bytes.strip_prefix(start.as_bytes()));
            rest.map(OsStr::from_bytes)
        };
        let Some(option) = after(["--", "-"]) else { return self.add(word, None, false) };
        match option.to_str().unwrap_or_default() {
            "whole-archive" => self.state.is_whole = true,
            "no-whole-archive" => self.state.is_whole = false,
            "Bstatic" | "static" | "dn" | "non_shared" => self.state.is_static = true,
            "Bdynamic" | "dy" | "call_shared" => self.state.is_static = false,
            "r" | "i" | "Ur" | "relocatable" => self.is_relocatable = true,
            "push-state" => self.pushed.push(self.state),
            "pop-state" => self.state = self.pushed.pop().unwrap_or(self.state),
            name @ ("l" | "library" | "L" | "library-path") => self.pending = Some(name.into()),
            name if NOT_INPUTS.contains(&name) => self.pending = Some(name.into()),
            _ => match (after(["--library=", "-l"]), after(["--library-path=", "-L"])) {
                (Some(name), _) => self.add(name, None, true),
                (_, Some(folder)) => self.add_folder(folder),
                _ => {}
            },
        }
    }

    fn add(&mut self, name: &OsStr, position: Option<usize>, is_searched: bool) {
        let file = LinkFile {
            path: name.into(),
            positions: position.into_iter().collect(),
            is_searched,
            is_whole: self.state.is_whole,
            ..LinkFile::default()
        };
        self.named.push((file, self.state.is_static));
        self.pending = None;
    }

    fn add_folder(&mut self, folder: &OsStr) {
        self.folders.push(match folder.as_bytes().strip_prefix(b"=") {
            Some(inside) => word([&self.sysroot, &OsStr::from_bytes(inside)]).into(),
            None => Path::new(folder).into(),
        });
    }
}

/// Whether `flag` was typed, for flags that have no entry of their own in the option table.
pub fn has_word(invocation: &Invocation, flag: &str) -> bool {
    invocation.args.iter().any(|arg| arg.typed == [flag] && arg.id() != Opt::Input)
}
