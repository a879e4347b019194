//! Remembers how clang lowers a command, and what on the disk led it there.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, thread};

use anyhow::Result;
use bstr::{BString, ByteSlice};
use serde::{Deserialize, Serialize};

use super::tiers::Cache;
use crate::deps::{Name, Stamp, as_path};
use crate::invocation::Environment;
use crate::options;
use crate::store::{Counter, Key};
use crate::toolchain::{ProbeOutput, ProbeRequest, Question, Transcript, watched};
use crate::tools::{Cc1, Class};

/// The variables that clang's driver may read, by how their names start.
const VARIABLES: &[&str] = &[
    "AMD",
    "CCC_",
    "CC_",
    "CLANG",
    "COMPILER_PATH",
    "CPATH",
    "CPLUS_",
    "CUDA",
    "C_INCLUDE_PATH",
    "HCC",
    "HIP",
    "HOME",
    "LIBRARY_PATH",
    "LLVM",
    "OBJC",
    "OFFLOAD",
    "PATH",
    "RC_",
    "ROCM",
    "SOURCE_DATE_EPOCH",
    "XDG_CONFIG_HOME",
];

/// What clang's driver reads to learn about the system, or where a packager has it look.
const SYSTEM_FILES: &[&str] =
    &["/etc/os-release", "/etc/clang", "/usr/lib/gcc", "/usr/lib/gcc-cross"];

/// Differs between machines, and after any change of processor.
const BOOT_ID: &str = "/proc/sys/kernel/random/boot_id";

#[derive(Serialize, Deserialize)]
struct Remembered {
    text: BString,
    stamps: Vec<(Name, Option<Stamp>)>,
    /// Directories whose content does not matter, with whether each exists.
    dirs: Vec<(Name, bool)>,
}

/// What `ask` gives for the request, or gave when all that it depends on was as it is now.
pub fn output(
    cache: &Cache,
    environment: &Environment,
    request: &ProbeRequest,
    ask: impl Fn(&ProbeRequest) -> Result<ProbeOutput> + Sync,
) -> Result<ProbeOutput> {
    // A wrapper may add any option.
    let Some(home) = &request.clang.home else { return ask(request) };
    let Some(tool) = cache.tracker.tool(&request.clang.path) else { return ask(request) };
    let is_native = request.argv.iter().any(|word| word.as_encoded_bytes().ends_with(b"native"));
    let clang = Key::of("clang")
        .key(tool.identity)
        .list([&request.clang.path, home])
        .variables(&environment.starting_with(VARIABLES))
        .finish();
    let key = Key::of("probe")
        .key(clang)
        .text(&environment.cwd)
        .list(request.question.argv())
        .list(&request.argv)
        .bytes(&is_native.then(|| fs::read(BOOT_ID).ok()).flatten().unwrap_or_default())
        .finish();
    if let Some(known) = cache.store.get::<Remembered>(key)
        && known.stamps.iter().all(|(path, stamp)| Stamp::of(path) == *stamp)
        && known.dirs.iter().all(|(path, exists)| path.is_dir() == *exists)
    {
        cache.store.count(Counter::PROBE_HIT);
        return Ok(ProbeOutput { succeeded: true, text: known.text.into() });
    }
    cache.store.count(Counter::PROBE_MISS);
    let (output, config_dirs) = thread::scope(|scope| {
        let search =
            thread::Builder::new().spawn_scoped(scope, || config_dirs(cache, clang, request, &ask));
        (ask(request), search.ok().and_then(|search| search.join().ok()?))
    });
    let output = output?;
    let is_settled = |remembered: &Remembered| {
        let mut stamps = remembered.stamps.iter().filter_map(|(_, stamp)| *stamp);
        stamps.all(|stamp| cache.tracker.disk.trusted(stamp).is_some())
    };
    if output.succeeded
        && let Some(mut dirs) = config_dirs
    {
        dirs.push(home.clone());
        dirs.extend(request.clang.path.parent().map(Path::to_owned));
        if let Some(remembered) = Remembered::of(request, dirs, &output).filter(is_settled) {
            cache.store.put(key, &remembered);
        }
    }
    Ok(output)
}

/// Where clang looks for default config files, other than beside itself. It tells only under `-v`.
fn config_dirs(
    cache: &Cache,
    clang: Key,
    request: &ProbeRequest,
    ask: impl Fn(&ProbeRequest) -> Result<ProbeOutput>,
) -> Option<Vec<PathBuf>> {
    let mut argv = request.argv.clone();
    argv.retain(|word| word.as_encoded_bytes().starts_with(b"--config-"));
    // An option may name a directory from the working one.
    let key = Key::of("config directories").key(clang).list(&argv);
    let key = key.list((!argv.is_empty()).then_some(&cache.cwd)).finish();
    if let Some(dirs) = cache.store.get::<Vec<Name>>(key) {
        return Some(dirs.iter().map(|dir| dir.to_path_buf()).collect());
    }
    argv.push("-v".into());
    let (clang, question) = (request.clang, Question::Driver);
    let output = ask(&ProbeRequest { clang, question, argv, watched: Vec::new() }).ok()?;
    let dirs: Vec<_> = paths_after(&output.text, "configuration file directory: ").collect();
    if output.succeeded {
        cache.store.put(key, &Vec::from_iter(dirs.iter().map(Name::from)));
    }
    Some(dirs)
}

fn paths_after<'a>(text: &'a [u8], label: &'a str) -> impl Iterator<Item = PathBuf> {
    text.lines().filter_map(move |line| Some(as_path(line.split_once_str(label)?.1).to_owned()))
}

impl Remembered {
    /// `None` if a config file may take words from a file that fatcc cannot name.
    fn of(request: &ProbeRequest, config_dirs: Vec<PathBuf>, output: &ProbeOutput) -> Option<Self> {
        let transcript = Transcript::parse(&output.text);
        let mut named = request.watched.clone();
        for config in paths_after(&transcript.banner, "Configuration file: ") {
            let (args, files) = options::follow_config(&config)?;
            named.extend(files.into_iter().chain(watched(&args)));
        }
        let (mut dirs, mut stamped): (BTreeSet<_>, BTreeSet<_>) =
            named.into_iter().partition(|path| path.is_dir());
        stamped.extend(SYSTEM_FILES.iter().map(PathBuf::from));
        // A new config file moves its directory's stamp, but the target of a dangling link does not.
        for dir in config_dirs {
            let paths = fs::read_dir(&dir).into_iter().flatten().flatten().map(|file| file.path());
            stamped.extend(paths.filter(|path| path.extension().is_some_and(|end| end == "cfg")));
            stamped.insert(dir);
        }
        for command in &transcript.commands {
            stamped.insert(PathBuf::from(&command[0]));
            let Some(cc1) = Cc1::parse(command) else { continue };
            let libraries = cc1.values(Class::DeviceLibrary);
            stamped.extend(libraries.filter_map(|path| Some(Path::new(path).parent()?.to_owned())));
            for dir in cc1.values(Class::SearchSystem).map(Path::new) {
                // In `gcc/TRIPLE/12/../..`, a newer GCC would appear beside the 12.
                let is_triple = |path: &&Path| {
                    path.parent()
                        .is_some_and(|above| above.ends_with("gcc") || above.ends_with("gcc-cross"))
                };
                stamped.extend(dir.ancestors().find(is_triple).map(Path::to_owned));
                dirs.insert(dir.to_owned());
            }
        }
        Some(Self {
            text: output.text.clone().into(),
            stamps: stamped.iter().map(|path| (path.into(), Stamp::of(path))).collect(),
            dirs: dirs.iter().map(|path| (path.into(), path.is_dir())).collect(),
        })
    }
}
