//! The cache and the other speed-ups, each held to the plain compile.

mod common_builds;
mod directories;
mod inputs;
mod kernel_tables;
pub mod kernels;
mod load;
mod lookups;
pub mod option_tables;
mod options;
mod preamble_costs;
mod preamble_sharing;
mod preamble_tables;
mod preambles;
mod real_headers;
mod reports;
mod rewording;
mod rewrites;
mod screen;
mod split;
mod store;
pub mod verify;

use std::cell::Cell;
use std::ffi::OsString;

use crate::support::{BARE, BARE_KERNEL, BARE_SOURCE, Cmd, Ran, Sandbox, holds};

/// The flags that make a command a new one to the cache, but not to its preambles.
pub fn another(name: &str) -> String {
    format!("-Xclang -main-file-name -Xclang {name}.hip")
}

/// A source, `a.hip`, that is compiled again and again for one GPU and the host.
pub struct Project {
    sandbox: Sandbox,
    pub flags: String,
    pub version: u32,
    pub variables: Vec<(&'static str, OsString)>,
    edits: Cell<usize>,
}

impl std::ops::Deref for Project {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl Project {
    /// The directory `inc` is the project's, `sys` is given by `-isystem`, and `root` is the sysroot.
    pub fn new(flags: &str) -> Self {
        let sandbox = Sandbox::new();
        let flags = format!(
            "{BARE} --offload-arch=gfx906 -O2 -Iinc -isystem {} --sysroot={} {flags}",
            sandbox.path("sys").display(),
            sandbox.path("root").display()
        );
        let project =
            Self { sandbox, flags, version: 19, variables: Vec::new(), edits: Cell::new(0) };
        project.source("", "");
        project
    }

    /// Writes the source: a kernel between `head` and `tail`, and host code that no earlier one had.
    pub fn source(&self, head: &str, tail: &str) -> &Self {
        let edit = self.edits.replace(self.edits.get() + 1);
        self.write(
            "a.hip",
            format!("{head}\n{BARE_SOURCE}{tail}\nint edit() {{ return {edit}; }}\n"),
        );
        self
    }

    /// Writes `<bits/NAME>`, which by its name and directory is one of the C library's own headers.
    pub fn toolchain_header(&self, name: &str, text: &str) -> &Self {
        self.write(format!("root/usr/include/bits/{name}"), format!("{text}\n"));
        self
    }

    /// Shows the cache `head` once, and writes a second source that starts with it.
    #[track_caller]
    pub fn second(&self, head: &str, tail: &str) -> &Self {
        self.source(head, "").command().line(&another("first")).run();
        self.stats();
        self.source(head, tail)
    }

    pub fn command(&self) -> Cmd {
        self.command_for("a.hip")
    }

    pub fn command_for(&self, source: &str) -> Cmd {
        let command = self.fatcc(&format!("{} -MD -c {source}", self.flags)).on(self.version);
        self.variables.iter().fold(command, |command, (name, value)| command.env(name, value))
    }

    /// Builds with the cache and without it, and requires the same success. Returns the first.
    #[track_caller]
    pub fn build(&self) -> Built {
        let built = self.compare();
        assert!(built.ran.status.success() && holds(&built.object, BARE_KERNEL), "{}", built.ran);
        built
    }

    /// The same for a source that must not compile.
    #[track_caller]
    pub fn build_fails(&self) -> Built {
        let built = self.compare();
        assert_eq!(built.ran.status.code(), Some(1), "{}", built.ran);
        built
    }

    #[track_caller]
    pub fn compare(&self) -> Built {
        let outcome = |ran: &Ran| {
            let is_own = |line: &&str| line.starts_with("fatcc: ") && line.contains(" ms: ");
            let said: Vec<_> =
                ran.stderr.lines().filter(|line| !is_own(line)).map(String::from).collect();
            let take = |name| {
                std::fs::read(self.path(name))
                    .inspect(|_| std::fs::remove_file(self.path(name)).unwrap())
                    .ok()
            };
            (ran.status, said, take("a.d").map(String::from_utf8), take("a.o"))
        };
        self.tool("rm", "-f a.o a.d").silent();
        let ran = self.command().env("FATCC_EXPLAIN", "1").run();
        let counters = serde_json::from_str(&self.stats()).unwrap();
        let fast = outcome(&ran);
        let plain = outcome(&self.command().env("FATCC_CACHE", "off").run());
        assert_eq!((&fast.0, &fast.1, &fast.2), (&plain.0, &plain.1, &plain.2), "{ran}");
        assert!(fast.3 == plain.3, "the object differs from a plain compile's\n{ran}");
        Built { ran, counters, object: fast.3.unwrap_or_default() }
    }

    /// The counters as JSON, which then start again.
    pub fn stats(&self) -> String {
        self.fatctl("cache stats --json --zero").ok().stdout
    }

    /// Builds until all is stored.
    #[track_caller]
    pub fn warm(&self) -> Built {
        self.command().ok();
        self.stats();
        self.build().hit()
    }
}

pub struct Built {
    pub ran: Ran,
    counters: serde_json::Value,
    pub object: Vec<u8>,
}

impl Built {
    #[track_caller]
    pub fn counts(self, counter: &str, expected: u64) -> Self {
        assert_eq!(self.counters[counter], expected, "{counter}\n{}", self.ran);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        self.ran.says(text);
        self
    }

    /// Both passes and lld came from the cache.
    #[track_caller]
    pub fn hit(self) -> Self {
        self.counts("hits", 3).counts("misses", 0)
    }

    /// Both passes ran, for a reason that has `why`.
    #[track_caller]
    pub fn missed(self, why: &str) -> Self {
        let passes =
            self.ran.stderr.lines().filter(|line| line.contains("missed: ") && line.contains(why));
        assert_eq!(
            passes.filter(|line| line.starts_with("fatcc: compile")).count(),
            2,
            "{why}\n{}",
            self.ran
        );
        assert!(self.counters["misses"].as_u64() >= Some(2), "{}", self.ran);
        self
    }

    /// Neither pass may be cached, for a reason that has `why`.
    #[track_caller]
    pub fn bypassed(self, why: &str) -> Self {
        self.counts("stepped_aside", 2).says(why)
    }
}
