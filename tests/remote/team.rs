//! A project, and the machines that build it. Each machine is a local cache of its own.

use std::cell::RefCell;
use std::collections::HashSet;
use std::fs;
use std::ops::Deref;
use std::path::{Path, PathBuf};

use super::server::Server;
use crate::support::{BARE, BARE_KERNEL, BARE_SOURCE, Cmd, Ran, Sandbox, holds, seed_cache};

pub const WARNING: &str = "fatcc: warning: cannot ";

pub struct Team {
    sandbox: Sandbox,
    pub url: String,
    pub mode: &'static str,
    pub clang: u32,
    /// The checkout that commands run in. In `line`, `@` stands for its absolute path.
    pub checkout: &'static str,
    pub line: String,
    /// Spares a second local build of the same command and files.
    verified: RefCell<HashSet<blake3::Hash>>,
}

impl Team {
    pub fn new(url: String, mode: &'static str) -> Self {
        let sandbox = Sandbox::new();
        sandbox.write("one/a.hip", BARE_SOURCE);
        let line = "-O2 --offload-arch=gfx90a -c a.hip".into();
        Self { sandbox, url, mode, clang: 15, checkout: "one", line, verified: RefCell::default() }
    }

    /// Builds `a.o`, and explains its jobs.
    pub fn build(&self, machine: &str) -> Cmd {
        self.on(machine, self.command()).env("FATCC_EXPLAIN", "1")
    }

    pub fn ctl(&self, machine: &str, line: &str) -> Cmd {
        self.on(machine, self.fatctl(line))
    }

    /// Requires no warning, and the bytes of a build without any cache.
    #[track_caller]
    pub fn builds(&self, machine: &str) -> Ran {
        let ran = self.finishes(self.build(machine));
        ran.omits(WARNING);
        ran
    }

    /// Requires exactly one warning, and the bytes of a build without any cache.
    #[track_caller]
    pub fn survives(&self, build: Cmd) -> Ran {
        let ran = self.finishes(build);
        assert_eq!(ran.stderr.matches(WARNING).count(), 1, "{ran}");
        ran
    }

    #[track_caller]
    pub fn finishes(&self, build: Cmd) -> Ran {
        let _ = fs::remove_file(self.object());
        let ran = build.ok();
        let mut state = blake3::Hasher::new();
        state.update(format!("{} {} {}", self.clang, self.checkout, self.line).as_bytes());
        add_files(&self.path(self.checkout), &mut state);
        if self.verified.borrow_mut().insert(state.finalize()) {
            self.assert_as_local();
        }
        ran
    }

    #[track_caller]
    pub fn assert_as_local(&self) {
        let ours = self.read(self.object());
        assert!(holds(&ours, BARE_KERNEL), "the output lacks its kernel");
        self.command().env("FATCC_CACHE", "off").ok();
        assert!(ours == self.read(self.object()), "the output differs from a local build's");
    }

    pub fn count(&self, machine: &str, counter: &str) -> u64 {
        let json = self.ctl(machine, "cache stats --json").ok().stdout;
        serde_json::from_str::<serde_json::Value>(&json).unwrap()[counter].as_u64().unwrap()
    }

    /// Gives the source another text, and the kernel other code.
    pub fn edit(&self, factor: u32) {
        let source = BARE_SOURCE.replace("*= by", &format!("*= by * {factor}"));
        self.write(format!("{}/a.hip", self.checkout), source);
    }

    /// Adds to the host's object this many bytes that do not compress.
    pub fn add_noise(&mut self, size: usize) {
        let mut noise = vec![0; size];
        blake3::Hasher::new().finalize_xof().fill(&mut noise);
        self.write(format!("{}/noise", self.checkout), noise);
        self.line += " -Xarch_host -Wp,-fembed-offload-object=noise";
    }

    fn command(&self) -> Cmd {
        let line = self.line.replace('@', self.path(self.checkout).to_str().unwrap());
        let command = self.fatcc(&format!("{BARE} {line} -o a.o")).within(self.checkout);
        // Else it would queue for the cores behind the other tests' long compiles.
        command.on(self.clang).env("FATCC_JOBS", "2")
    }

    fn on(&self, machine: &str, command: Cmd) -> Cmd {
        let cache = self.path(format!("cache-{machine}"));
        seed_cache(&cache);
        command
            .on(self.clang)
            .env("FATCC_CACHE_DIR", cache)
            .env("FATCC_REMOTE", &self.url)
            .env("FATCC_REMOTE_MODE", self.mode)
    }

    fn object(&self) -> PathBuf {
        self.path(self.checkout).join("a.o")
    }
}

impl Deref for Team {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

fn add_files(dir: &Path, state: &mut blake3::Hasher) {
    for path in fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path()) {
        state.update(path.as_os_str().as_encoded_bytes());
        if path.is_dir() {
            add_files(&path, state);
        } else {
            state.update(&fs::read(path).unwrap());
        }
    }
}

/// How many jobs' lines have `note`.
pub fn jobs(ran: &Ran, note: &str) -> usize {
    ran.stderr.lines().filter(|line| line.contains(" ms: ") && line.contains(note)).count()
}

pub fn casd() -> Server {
    Server::casd(&[], ":")
}

/// The files in which casd keeps its blobs.
pub fn blobs(store: PathBuf) -> Vec<PathBuf> {
    let entries = |dir| fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path());
    entries(store.join("cas/objects")).flat_map(entries).collect()
}
