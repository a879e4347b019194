//! Works out which roots a new result must be pinned to.
//!
//! A name can shape the code and yet not show in it, as in `sizeof __FILE__`. So an anchor is free
//! only if no code was read from it, or if the preprocessor shows that none asks for its name.

use std::borrow::Cow;
use std::cell::LazyCell;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::origin::Origin;
use super::roots::Roots;
use crate::cache::entry::Entry;
use crate::cache::tiers::Cache;
use crate::deps::{FileState, as_path, settled_stamp};
use crate::formats;
use crate::graph::Launcher;
use crate::toolchain::Capability;
use crate::tools::{Cc1, Class, Command, CommandLine, FileType, SearchPath, Word};

/// How the options start that hash or compress a path, so that no search of the output finds it.
const HIDING: &[&str] = &[
    "--compress-debug-sections",
    "-compress-debug-sections",
    "-coverage-",
    "-fcoverage-mapping",
    "-fembed-bitcode",
    "-ffat-lto-objects",
    "-fmemory-profile",
    "-fopenmp",
    "-fprofile-",
    "-fsanitize",
    "-ftest-coverage",
    "-funique-",
];

/// A function's name holds a path if it has a lambda in it.
const FUNCTION_NAMES: &[&str] = &["__FUNCSIG__", "__PRETTY_FUNCTION__", "source_location"];

/// These ask for a path once the preprocessor is done.
const PATH_BUILTINS: &[&str] = &["__builtin_FILE(", "__builtin_FILE ", "__builtin_source_location"];

/// A result that is about to be stored.
pub struct Made<'a> {
    pub cache: &'a Cache,
    pub command: &'a Command,
    pub entry: &'a Entry,
    /// The source and the headers.
    pub read: &'a [FileState],
    pub launcher: &'a dyn Launcher,
}

struct Judge<'a, F> {
    made: &'a Made<'a>,
    roots: &'a Roots,
    outputs: Vec<Cow<'a, [u8]>>,
    /// The project's files and the macros, which may name a header by any path.
    texts: Vec<(&'a Path, Vec<u8>)>,
    preprocessed: LazyCell<Option<Vec<u8>>, F>,
}

pub fn origin(made: &Made, roots: Roots) -> Origin {
    let mut texts = Vec::new();
    if let Some(cc1) = made.command.frontend().filter(|_| !roots.dirs.is_empty()) {
        let search = SearchPath::of(cc1);
        let own = made.read.iter().map(|file| &*file.path).filter(|path| !search.is_system(path));
        texts.extend(own.map(|path| (path, std::fs::read(path).unwrap_or_default())));
        texts.extend(cc1.values(Class::Macro).map(|text| ("-D".as_ref(), text.as_bytes().into())));
    }
    let preprocessed = LazyCell::new(|| preprocess(made));
    let judge =
        Judge { made, roots: &roots, outputs: searchable_outputs(made.entry), texts, preprocessed };
    let pin = |index| Some((index, judge.why_pinned(index)?));
    let pinned: Vec<_> = (0..roots.dirs.len()).filter_map(pin).collect();
    if let Some((_, why)) = pinned.iter().find(|(index, _)| judge.is_meant_to_move(*index)) {
        made.launcher.explain(&format!("not for other directories: {why}"));
    }
    let unentered = made.cache.cwd.ancestors().filter(|dir| !judge.may_enter(dir));
    let unentered = unentered.map(|dir| dir.as_os_str().as_bytes().into()).collect();
    Origin { pinned, unentered, roots }
}

impl<F: FnOnce() -> Option<Vec<u8>>> Judge<'_, F> {
    fn why_pinned(&self, index: usize) -> Option<String> {
        let Made { command, entry, .. } = self.made;
        let is_mapped = index < self.roots.mapped;
        let names = |text: &[u8]| self.names(index).iter().any(|name| text.contains_str(name));
        let mut argv =
            command.argv().into_iter().filter_map(Word::text).map(OsStr::to_string_lossy);
        if let Some(word) = argv.find(|word| HIDING.iter().any(|start| word.starts_with(start))) {
            return Some(format!("it has {word}"));
        }
        if let Some(Err(reason)) = command.cc1().filter(|_| !is_mapped).map(Cc1::require_ordinary) {
            return Some(reason.to_string());
        }
        let names_targets = command.cc1().is_some_and(|it| it.has("-fdiagnostics-absolute-paths"));
        if names(&entry.stderr) || names(&entry.stdout) || names_targets && !entry.stderr.is_empty()
        {
            return Some("a diagnostic names the directory".into());
        }
        if self.outputs.iter().any(|output| names(output)) {
            let remedy = if is_mapped { "" } else { ", which -ffile-prefix-map would hide" };
            return Some(format!("its output names the directory{remedy}"));
        }
        if let Some((path, _)) = self.texts.iter().find(|(_, text)| names(text)) {
            return Some(format!("'{}' names the directory", path.display()));
        }
        self.why_code_may_know(index)
    }

    /// Why the code that was read from a root may depend on its name. By relative paths alone, the
    /// front end never learns that.
    fn why_code_may_know(&self, index: usize) -> Option<String> {
        let (cc1, is_mapped) = (self.made.command.cc1()?, index < self.roots.mapped);
        let files: Vec<_> =
            self.made.read.iter().filter(|file| self.is_below(index, file)).collect();
        // Debug information parts a path in two, where no search finds it.
        if !is_mapped && !files.is_empty() && cc1.has_debug_info() {
            return Some("-g records its paths, which -ffile-prefix-map would hide".into());
        }
        let has_code = |file: &&&FileState| !file.code.is_some_and(|code| code.has_only_directives);
        let path = files.iter().find(has_code)?.path.display();
        if !self.is_meant_to_move(index) {
            return Some(format!("'{path}' may ask for its path; FATCC_BASE_DIR would check that"));
        }
        let is_searched = |output: &Cow<[u8]>| {
            let lacks =
                |name: &Vec<u8>| formats::bitcode_holds(output, &[name]).is_ok_and(|holds| !holds);
            output.is_empty()
                || formats::is_elf(output)
                || self.made.entry.names_source && self.names(index).iter().all(lacks)
        };
        if !self.outputs.iter().all(is_searched) {
            return Some("its output may hold a path".into());
        }
        let hides_macros = is_mapped && self.roots.maps_macros;
        let maps_lambdas = cc1.release().is_some_and(|it| Capability::MapsLambdaPaths.is_in(it));
        // The lambda may lie here, and the code that asks anywhere.
        let names_functions = |path: &&Path| {
            let text = std::fs::read(path).unwrap_or_default();
            FUNCTION_NAMES.iter().any(|name| text.contains_str(name))
        };
        let askers = files.iter().map(|file| &*file.path).chain(self.texts.iter().map(|it| it.0));
        if let Some(path) = askers.filter(|_| !(hides_macros && maps_lambdas)).find(names_functions)
        {
            let path = path.display();
            return Some(format!("'{path}' asks for a function's name, which may hold a path"));
        }
        (!hides_macros && self.names(index).iter().any(|name| self.asks_for_path(name)))
            .then(|| "its code asks for __FILE__, which -ffile-prefix-map would hide".into())
    }

    fn asks_for_path(&self, name: &[u8]) -> bool {
        let is_escaped = name.find_byteset("\\\"\n\r").is_some();
        let asks = |text: &Vec<u8>| {
            text.contains_str(name) || PATH_BUILTINS.iter().any(|name| text.contains_str(name))
        };
        is_escaped || self.preprocessed.as_ref().is_none_or(asks)
    }

    /// Whether the user has said that the root differs between checkouts.
    fn is_meant_to_move(&self, index: usize) -> bool {
        let base = self.made.cache.base_dir.as_ref();
        index < self.roots.mapped
            || base.is_some_and(|base| as_path(&self.roots.dirs[index]).starts_with(base))
    }

    /// Whether the file is below a mapped root, or has that anchor as its nearest.
    fn is_below(&self, index: usize, file: &FileState) -> bool {
        let path = file.path.as_os_str().as_bytes();
        let maps = self.roots.maps(path);
        let nearest = || self.roots.anchors_of(path).min_by_key(|(_, rest)| rest.len());
        maps.iter().any(|&(root, _)| root == index)
            || maps.is_empty() && nearest().is_some_and(|(anchor, _)| anchor == index)
    }

    /// Whether some name of a header may lead into `dir`.
    fn may_enter(&self, dir: &Path) -> bool {
        let Some(name) = dir.file_name() else { return true };
        let step = [name.as_bytes(), b"/"].concat();
        let forced =
            self.made.command.cc1().into_iter().flat_map(|it| it.values(Class::ForcedInclude));
        let forced = forced.map(OsStr::as_bytes).filter(|name| !name.starts_with(b"/"));
        self.texts.iter().map(|(_, text)| &text[..]).chain(forced).any(|it| it.contains_str(&step))
    }

    /// The root as it was given, and without `.` or a doubled `/`, as under any prefix map.
    fn names(&self, index: usize) -> Vec<Vec<u8>> {
        let given = self.roots.dirs[index].trim_end_with(|letter| letter == '/');
        let plain: PathBuf = as_path(given).components().collect();
        let mut names = vec![given.to_vec(), plain.into_os_string().into_encoded_bytes()];
        names.dedup();
        names
    }
}

/// Without the name of the source in bitcode, which each directory gives it anew.
fn searchable_outputs(entry: &Entry) -> Vec<Cow<'_, [u8]>> {
    let outputs = entry.outputs.iter().filter(|(kind, _)| *kind != FileType::HeaderList);
    let outputs = outputs.map(|(_, bytes)| {
        let nameless = entry.names_source.then(|| formats::with_source_name(bytes, b"-"));
        nameless.flatten().map_or(Cow::Borrowed(&bytes[..]), Cow::Owned)
    });
    outputs.chain(entry.side_outputs.iter().map(|(_, bytes)| Cow::Borrowed(&bytes[..]))).collect()
}

/// The text that the front end has parsed. `None` if a file has changed since.
fn preprocess(made: &Made) -> Option<Vec<u8>> {
    let mut cc1 = made.command.frontend()?.clone();
    cc1.remove(&[Class::Embeds, Class::Listing, Class::Writes]);
    cc1.set_action(&["-E", "-P", "-w"]);
    cc1.replace("-o", &["-o".into(), Word::output(FileType::Other)]);
    let command = made.command.with_line(CommandLine::Frontend(cc1));
    let outcome = made.launcher.launch(&command, &[]).ok().filter(|it| it.succeeded())?;
    made.launcher.add_loss(outcome.cost);
    let disk = &made.cache.tracker.disk;
    let is_settled = made.read.iter().all(|file| settled_stamp(&file.path, disk).is_ok());
    outcome.read(FileType::Other).ok().filter(|_| is_settled).map(|text| text.to_vec())
}
