//! The words that the linker will get, read as it reads them.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::invocation::{Invocation, Language, word};
use crate::options::{Arg, Opt, Side, response};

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
    "Map",
    "dependency-file",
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
    pub is_whole_archive: bool,
    /// Whether the host's linker takes the shared library beside it instead.
    pub is_shadowed: bool,
    pub is_source: bool,
    /// Whether clang's driver would find it too, and not only the linker.
    pub clang_finds: bool,
}

/// The switches that hold from where they stand on the linker's line.
#[derive(Clone, Copy, Default)]
struct State {
    is_whole_archive: bool,
    is_static: bool,
}

/// A directory to search for libraries.
#[derive(Clone)]
pub struct Dir {
    pub path: PathBuf,
    pub origin: Origin,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// Named to clang, which looks there for device code too.
    Driver,
    /// Named to the linker alone.
    Linker,
    Default,
}

/// The linker's line as far as it is read.
#[derive(Default)]
pub struct LinkerLine {
    /// Each file or `-l` name, with whether only an archive will do.
    pub named: Vec<(LinkFile, bool)>,
    /// Those of the driver's `-L` come first.
    pub dirs: Vec<Dir>,
    pub roots: Vec<Vec<u8>>,
    pub is_relocatable: bool,
    /// Where relative paths start; empty for fatcc's own working directory.
    pub working_dir: PathBuf,
    pub sysroot: OsString,
    state: State,
    pushed: Vec<State>,
    /// The option that waits for its value, without dashes.
    pending: Option<String>,
}

impl LinkerLine {
    pub fn read(invocation: &Invocation) -> Self {
        let args = &invocation.args;
        let mut line = Self { roots: vec![b"main".into()], ..Self::default() };
        line.sysroot = args.value(Opt::Sysroot).unwrap_or_default().into();
        let moved = args.iter().filter_map(|arg| long_value(arg, "-working-directory")).next_back();
        line.working_dir = moved.unwrap_or_default().into();
        let static_flags = ["-static", "--static", "-static-pie", "-r"];
        line.state.is_static = static_flags.iter().any(|flag| has_word(invocation, flag));
        line.is_relocatable = has_word(invocation, "-r");
        // Clang puts its own -L words first, wherever they were typed.
        for arg in args.iter() {
            let dir = long_value(arg, "--library-directory");
            if let Some(dir) = dir.or((arg.id() == Opt::LibraryDir).then(|| arg.value())) {
                line.add_dir(dir, Origin::Driver);
            }
        }
        for (position, arg) in args.iter().enumerate() {
            if let Some(input) = invocation.input_at(position) {
                line.add(input.path.as_os_str(), Some(position), false);
                if let Some((file, _)) = line.named.last_mut() {
                    file.is_source = input.language != Language::LinkerInput;
                }
                continue;
            }
            if let Some(word) = long_value(arg, "--for-linker") {
                line.take(word);
                continue;
            }
            match arg.id() {
                Opt::Library => line.add(arg.value(), Some(position), true),
                Opt::LinkerWords | Opt::LinkerWord => {
                    let argv = response::expand(arg.values.clone()).unwrap_or_default();
                    argv.iter().for_each(|word| line.take(word));
                }
                _ if is_script_option(arg) => line.add_script(arg.value()),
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
            Some("L" | "library-path") => return self.add_dir(word, Origin::Linker),
            Some("T" | "script") => return self.add_script(word),
            Some(_) => return,
            None => {}
        }
        let after = |starts: [&str; 2]| {
            let rest = starts.iter().find_map(|start| bytes.strip_prefix(start.as_bytes()));
            rest.map(OsStr::from_bytes)
        };
        let Some(option) = after(["--", "-"]) else { return self.add(word, None, false) };
        match option.to_str().unwrap_or_default() {
            "whole-archive" => self.state.is_whole_archive = true,
            "no-whole-archive" => self.state.is_whole_archive = false,
            "Bstatic" | "static" | "dn" | "non_shared" => self.state.is_static = true,
            "Bdynamic" | "dy" | "call_shared" => self.state.is_static = false,
            "r" | "i" | "Ur" | "relocatable" => self.is_relocatable = true,
            "push-state" => self.pushed.push(self.state),
            "pop-state" => self.state = self.pushed.pop().unwrap_or(self.state),
            name @ ("l" | "library" | "L" | "library-path" | "T" | "script") => {
                self.pending = Some(name.into())
            }
            name if NOT_INPUTS.contains(&name) => self.pending = Some(name.into()),
            _ => {
                if let Some(name) = after(["--library=", "-l"]) {
                    self.add(name, None, true);
                } else if let Some(dir) = after(["--library-path=", "-L"]) {
                    self.add_dir(dir, Origin::Linker);
                } else if let Some(script) = after(["--script=", "-T"]) {
                    self.add_script(script);
                }
            }
        }
    }

    /// The linker seeks a script as it is named, then in the directories so far.
    fn add_script(&mut self, name: &OsStr) {
        let dirs = self.dirs.iter().map(|dir| &dir.path);
        let mut paths = [&self.working_dir].into_iter().chain(dirs).map(|dir| dir.join(name));
        if let Some(path) = paths.find(|path| path.is_file()) {
            self.named.push((LinkFile { path, ..LinkFile::default() }, self.state.is_static));
        }
    }

    fn add(&mut self, name: &OsStr, position: Option<usize>, is_searched: bool) {
        let file = LinkFile {
            path: if is_searched { name.into() } else { self.working_dir.join(name) },
            clang_finds: position.is_some(),
            positions: position.into_iter().collect(),
            is_searched,
            is_whole_archive: self.state.is_whole_archive,
            ..LinkFile::default()
        };
        self.named.push((file, self.state.is_static));
        self.pending = None;
    }

    pub fn add_dir(&mut self, dir: &OsStr, origin: Origin) {
        self.dirs.push(Dir { path: self.working_dir.join(self.rooted(dir)), origin });
    }

    /// `path`, with the sysroot in place of a leading `=` or `$SYSROOT`.
    pub fn rooted(&self, path: &OsStr) -> PathBuf {
        let bytes = path.as_bytes();
        match bytes.strip_prefix(b"=").or(bytes.strip_prefix(b"$SYSROOT")) {
            Some(inside) => word([&self.sysroot, &OsStr::from_bytes(inside)]).into(),
            None => Path::new(path).into(),
        }
    }
}

/// Whether it is `-T FILE`, and none of the options that start alike, such as `-Ttext`.
fn is_script_option(arg: &Arg) -> bool {
    arg.starts_with_any(&["-T"]) && !arg.starts_with_any(&["-Tbss", "-Tdata", "-Ttext"])
}

/// The value of `NAME VALUE` or `NAME=VALUE`, for options without an entry of their own.
fn long_value<'a>(arg: &'a Arg, name: &str) -> Option<&'a OsStr> {
    match &arg.typed[..] {
        [option, value] if option == name => Some(value),
        [option] if arg.id() != Opt::Input => {
            let value = option.as_bytes().strip_prefix(name.as_bytes())?.strip_prefix(b"=")?;
            Some(OsStr::from_bytes(value))
        }
        _ => None,
    }
}

/// Whether `flag` was typed, for flags that have no entry of their own in the option table.
pub fn has_word(invocation: &Invocation, flag: &str) -> bool {
    invocation.args.iter().any(|arg| arg.typed == [flag] && arg.id() != Opt::Input)
}
