//! The process's temporary directory. It is made on first use, so a full cache hit needs none.

use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use rustix::fs::{Access, access};
use tempfile::TempDir;

use super::interrupt::{self, Unfinished};
use crate::graph::Content;
use crate::invocation::Environment;
use crate::procfs::BOOT_ID;

const PREFIX: &str = "fatcc-run-";

/// Where the directory goes if the user names no place, or one that will not do. Clang needs none
/// for many commands for which fatcc does, so those must not fail. The working directory comes last.
const FALLBACKS: [&str; 4] = ["/tmp", "/var/tmp", "/dev/shm", ""];

/// After this long, a directory of another machine or an earlier boot is taken to be abandoned.
const ABANDONED_AFTER: Duration = Duration::from_secs(7 * 24 * 60 * 60);

/// The largest file that stays in memory, and the most that all such files take together.
const SMALL_FILE: usize = 1 << 20;
const MEMORY_BUDGET: usize = 8 << 20;

/// Leaves room for a number within the 255 bytes of a file's name.
const LONGEST_NAME: usize = 200;

pub struct Scratch {
    named: Option<PathBuf>,
    cwd: PathBuf,
    dir: OnceLock<io::Result<Dir>>,
    files: AtomicUsize,
    in_memory: AtomicUsize,
}

struct Dir {
    dir: TempDir,
    /// Tells other processes that the directory is in use.
    _lock: File,
    _unfinished: Unfinished,
}

impl Scratch {
    pub fn new(environment: &Environment) -> Self {
        let named = ["TMPDIR", "TMP", "TEMP"].iter().find_map(|name| environment.path(name));
        let cwd = environment.cwd.clone();
        Self { named, cwd, dir: OnceLock::new(), files: 0.into(), in_memory: 0.into() }
    }

    pub fn dir(&self) -> Result<&Path> {
        match self.dir.get_or_init(|| self.make_dir()) {
            Ok(made) => Ok(made.dir.path()),
            Err(error) => Err(anyhow!(
                "cannot make a directory in '{}' ({}) or in any other place for temporary files; \
                 set TMPDIR to one that you may write to",
                self.first_choice().display(),
                io::Error::from(error.kind())
            )),
        }
    }

    /// Whether the directory can be made, as far as a look tells. It makes none.
    pub fn has_place(&self) -> bool {
        self.parents().any(|parent| access(parent.join("."), Access::WRITE_OK).is_ok())
    }

    fn first_choice(&self) -> PathBuf {
        self.parents().next().unwrap_or_default()
    }

    fn parents(&self) -> impl Iterator<Item = PathBuf> {
        let parents = self.named.as_deref().into_iter().chain(FALLBACKS.map(Path::new));
        parents.map(|parent| self.cwd.join(parent))
    }

    /// The error is that of the first choice.
    fn make_dir(&self) -> io::Result<Dir> {
        Dir::new(&self.first_choice()).or_else(|error| {
            self.parents().skip(1).find_map(|parent| Dir::new(&parent).ok()).ok_or(error)
        })
    }

    /// A new path, which ends with `name`.
    pub fn path(&self, name: &str) -> Result<PathBuf> {
        let mut fitting =
            (name.len().saturating_sub(LONGEST_NAME)..).filter_map(|at| name.get(at..));
        let number = self.files.fetch_add(1, Ordering::Relaxed);
        Ok(self.dir()?.join(format!("{number}-{}", fitting.next().unwrap_or_default())))
    }

    pub fn write(&self, name: &str, bytes: &[u8]) -> Result<PathBuf> {
        let path = self.path(name)?;
        let _postponed = interrupt::postpone();
        fs::write(&path, bytes).with_context(|| {
            let parent = path.ancestors().nth(2).unwrap_or(&path);
            format!("cannot write to '{}'; make room, or set TMPDIR", parent.display())
        })?;
        Ok(path)
    }

    /// Holds `bytes` until the process ends.
    pub fn keep(&self, bytes: Vec<u8>) -> Result<Content> {
        let charge = || self.in_memory.fetch_add(bytes.len(), Ordering::Relaxed);
        if bytes.len() <= SMALL_FILE && charge() < MEMORY_BUDGET {
            return Ok(Content::Memory(bytes.into()));
        }
        Ok(Content::Disk(self.write("kept", &bytes)?))
    }

    /// `text` with each temporary path cut down to its name, which is the same in every run.
    pub fn without_paths(&self, text: Vec<u8>) -> Vec<u8> {
        let Some(Ok(made)) = self.dir.get() else { return text };
        let dir = [made.dir.path().as_os_str().as_encoded_bytes(), b"/"].concat();
        let (mut plain, mut rest) = (Vec::new(), &text[..]);
        while let Some(at) = memchr::memmem::find(rest, &dir) {
            plain.extend(&rest[..at]);
            rest = &rest[at + dir.len()..];
            let digits = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
            rest = rest[digits..].strip_prefix(b"-").unwrap_or(rest);
        }
        [&plain, rest].concat()
    }
}

impl Dir {
    fn new(parent: &Path) -> io::Result<Self> {
        // Only the running kernel is sure to see a lock on a directory.
        let boot = fs::read_to_string(BOOT_ID).unwrap_or_default();
        let prefix = format!("{PREFIX}{boot:.8}-");
        sweep(parent, &prefix);
        let _postponed = interrupt::postpone();
        loop {
            let private = fs::Permissions::from_mode(0o700);
            let dir =
                tempfile::Builder::new().prefix(&prefix).permissions(private).tempdir_in(parent)?;
            // Another process may sweep it away before it is locked.
            let lock = match File::open(dir.path()) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                opened => opened?,
            };
            let _ = lock.lock();
            if dir.path().exists() {
                return Ok(Self { _unfinished: Unfinished::new(dir.path()), dir, _lock: lock });
            }
        }
    }
}

/// Removes the directories of this user's processes that were killed outright.
///
/// Machines may share `parent` and not its locks, so only a directory whose name starts with
/// `own_prefix` is known to be free when it can be locked.
fn sweep(parent: &Path, own_prefix: &str) {
    let user = rustix::process::geteuid().as_raw();
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let name = entry.file_name();
        let is_old = |meta: &fs::Metadata| {
            let age = meta.modified().ok().and_then(|time| time.elapsed().ok());
            age.is_some_and(|age| age > ABANDONED_AFTER)
        };
        if name.as_bytes().starts_with(PREFIX.as_bytes())
            && let Ok(meta) = entry.metadata()
            && meta.is_dir()
            && meta.uid() == user
            && (name.as_bytes().starts_with(own_prefix.as_bytes()) || is_old(&meta))
            && let Ok(dir) = File::open(entry.path())
            && dir.try_lock().is_ok()
        {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}
