//! Finds the kpack archives of a program or a library as the HIP runtime does, and gathers its
//! bundles from them.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use super::device::{PORTABLE, TRIPLE};
use crate::ctl::terminal::{list, printable};
use crate::formats::{self, Bundle, Contents, Entry, Format, KpackEntry, KpackReference};

/// Stands for a target id in a search path.
const PLACEHOLDER: &str = "@GFXARCH@";

/// The runtime's lists of archives: one in place of a file's own, and one ahead of them.
const OVERRIDE: &str = "ROCM_KPACK_PATH";
const PREFIX: &str = "ROCM_KPACK_PATH_PREFIX";

pub struct Archive {
    path: PathBuf,
    contents: Contents<'static>,
    /// The processor in its name, if a pattern found it. The runtime opens it for no other.
    processor: Option<String>,
}

impl Archive {
    pub fn release(&self) {
        self.contents.release();
    }
}

/// The code objects of one bundle by their targets, each with the path of its archive.
#[derive(Default)]
pub struct Scattered<'a>(BTreeMap<&'a str, (&'a Path, KpackEntry<'a>)>);

/// Opens the archives that exist, of those that `reference` names. It comes from `file`.
pub fn open_archives(file: &Path, reference: &KpackReference) -> Result<Vec<Archive>> {
    let file = fs::canonicalize(file).unwrap_or_else(|_| file.to_owned());
    let dir = file.parent().unwrap_or(&file);
    let listed = |name| {
        let paths = env::var_os(name).unwrap_or_default();
        Vec::from_iter(env::split_paths(&paths).filter(|path| !path.as_os_str().is_empty()))
    };
    let mut sought = listed(OVERRIDE);
    if sought.is_empty() {
        sought = listed(PREFIX);
        sought.extend(reference.search_paths.iter().map(|path| dir.join(path)));
    }
    let mut archives = Vec::new();
    for (path, processor) in sought.iter().flat_map(|path| expand(path)) {
        // Users install only their own GPUs' archives.
        let Some(path) = fs::canonicalize(path).ok().filter(|path| path.is_file()) else {
            continue;
        };
        let contents =
            Contents::open(&path).with_context(|| format!("cannot read {}", printable(&path)))?;
        archives.push(Archive { path, contents, processor });
    }
    ensure!(
        !archives.is_empty(),
        "its device code lies in kpack archives, and there is none at {}; install ROCm's package \
         for your GPU, or name the archives in {OVERRIDE}",
        list(&sought)
    );
    Ok(archives)
}

/// The paths that `pattern` may stand for, each with the processor that fills its placeholder.
fn expand(pattern: &Path) -> Vec<(PathBuf, Option<String>)> {
    let mut parts = pattern.iter();
    let mut dir = PathBuf::new();
    while let Some(part) = parts.next() {
        let Some((start, end)) = part.to_str().and_then(|part| part.split_once(PLACEHOLDER)) else {
            dir.push(part);
            continue;
        };
        let fill = |entry: fs::DirEntry| {
            let name = entry.file_name();
            let target = name.as_bytes().strip_prefix(start.as_bytes())?;
            let target = str::from_utf8(target.strip_suffix(end.as_bytes())?).ok()?;
            let path = entry.path().iter().chain(parts.clone()).collect();
            (target.starts_with("gfx") || target == PORTABLE)
                .then(|| (path, Some(processor_of(target).to_owned())))
        };
        let entries = fs::read_dir(&dir).into_iter().flatten().flatten();
        let mut found: Vec<_> = entries.filter_map(fill).collect();
        found.sort();
        return found;
    }
    vec![(dir, None)]
}

fn processor_of(target: &str) -> &str {
    target.split(':').next().unwrap_or(target)
}

/// The bundles of the file that the archives know as `name`, in order. Where two archives have code
/// for one target, the first counts.
pub fn bundles_of<'a>(name: &str, archives: &'a [Archive]) -> Result<Vec<Scattered<'a>>> {
    let mut bundles = BTreeMap::<u32, Scattered>::new();
    for Archive { path, contents, processor } in archives {
        for entry in formats::read_kpack(contents).with_context(|| printable(path))? {
            let number = entry.bundle.strip_prefix(name).and_then(|rest| rest.strip_prefix('#'));
            if let Some(number) = number.and_then(|number| number.parse().ok())
                && processor.as_ref().is_none_or(|named| named == processor_of(entry.target))
            {
                bundles.entry(number).or_default().0.entry(entry.target).or_insert((path, entry));
            }
        }
    }
    ensure!(
        !bundles.is_empty(),
        "its device code lies in kpack archives under the name {}, which is not in {}; install \
         the archives of the same release of ROCm",
        printable(name),
        list(archives.iter().map(|archive| &archive.path))
    );
    Ok(bundles.into_values().collect())
}

/// All bundles of the archive `bytes`, which came from `path`, by their names.
pub fn bundles_in<'a>(path: &'a Path, bytes: &'a [u8]) -> Result<BTreeMap<&'a str, Scattered<'a>>> {
    let mut bundles = BTreeMap::<_, Scattered>::new();
    for entry in formats::read_kpack(bytes)? {
        bundles.entry(entry.bundle).or_default().0.insert(entry.target, (path, entry));
    }
    Ok(bundles)
}

impl Scattered<'_> {
    /// The archive of each entry.
    pub fn archives(&self) -> Vec<&Path> {
        self.0.values().map(|&(path, _)| path).collect()
    }

    /// The bytes that it takes in its archives.
    pub fn stored_size(&self) -> u64 {
        self.0.values().map(|(_, entry)| entry.stored.len() as u64).sum()
    }

    /// Unpacks the code objects, and shows them to `visit` as one bundle.
    pub fn visit(&self, visit: impl FnOnce(&Bundle) -> Result<()>) -> Result<()> {
        let entries = || self.0.values().map(|(_, entry)| entry);
        formats::UNPACKED_SIZE
            .check(entries().map(|entry| entry.size).fold(0, u64::saturating_add))?;
        let mut unpacked = Vec::new();
        for (target, (path, entry)) in &self.0 {
            let place = || format!("the code for {} in {}", printable(target), printable(path));
            unpacked.push((format!("hipv4-{TRIPLE}{target}"), entry.unpack().with_context(place)?));
        }
        let format = Format::Kpack { is_compressed: entries().any(|entry| entry.is_compressed) };
        let entries = unpacked.iter().map(|(id, payload)| Entry { id, payload });
        visit(&Bundle::new(format, entries.collect(), &[]))
    }
}
