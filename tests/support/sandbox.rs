//! Runs programs in a scratch directory, with a clean environment and a cache of their own.

use std::ffi::OsStr;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::OnceLock;

use tempfile::TempDir;

use super::{FATCC, FATCTL, seed_cache};

/// A working directory, with a home and a temporary directory beside it.
pub struct Sandbox {
    root: TempDir,
    /// Held from the first [`Sandbox::fifo`] on.
    blocking: OnceLock<fs::File>,
}

impl Sandbox {
    /// Its cache has no result, but knows the installed tools.
    pub fn new() -> Self {
        let sandbox = Self::without_cache();
        seed_cache(&sandbox.root.path().join("home/.cache/fatcc"));
        sandbox
    }

    /// Its home is empty.
    pub fn without_cache() -> Self {
        let root = TempDir::with_prefix("fatcc-test-").unwrap();
        for dir in ["work", "home", "tmp"] {
            fs::create_dir(root.path().join(dir)).unwrap();
        }
        Self { root, blocking: OnceLock::new() }
    }

    /// The absolute path of `name`, which is relative to the working directory.
    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.root.path().join("work").join(name)
    }

    pub fn write(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) -> &Self {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    /// Makes a named pipe, on which a tool waits until the test lets it go on.
    pub fn fifo(&self, name: &str) -> &Self {
        self.blocking.get_or_init(|| blocking_lock(fs::File::lock_shared));
        self.tool("mkfifo", name).silent();
        self
    }

    /// Waits until no other test blocks a tool. A job that runs alone waits for all of this user's
    /// tools, and holds up those that the other test would wait for in turn.
    pub fn may_run_jobs_alone(&self) -> &Self {
        self.blocking.get_or_init(|| blocking_lock(fs::File::lock));
        self
    }

    #[track_caller]
    pub fn read(&self, name: impl AsRef<Path>) -> Vec<u8> {
        let path = self.path(name);
        fs::read(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
    }

    #[track_caller]
    pub fn text(&self, name: impl AsRef<Path>) -> String {
        String::from_utf8_lossy(&self.read(name)).into_owned()
    }

    /// The sorted names in `dir`.
    pub fn list(&self, dir: impl AsRef<Path>) -> Vec<String> {
        let entries = fs::read_dir(self.path(dir)).unwrap();
        let mut names: Vec<_> = entries
            .map(|entry| entry.unwrap().file_name().to_string_lossy().into_owned())
            .collect();
        names.sort();
        names
    }

    /// Any program, with `line` split as a shell would split it.
    pub fn tool(&self, program: impl AsRef<OsStr>, line: &str) -> Cmd {
        let mut command = Command::new(program);
        command
            .current_dir(self.path(""))
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("HOME", self.root.path().join("home"))
            .env("TMPDIR", self.root.path().join("tmp"));
        Cmd { command, stdin: None }.line(line)
    }

    pub fn fatcc(&self, line: &str) -> Cmd {
        self.tool(FATCC, line)
    }

    pub fn fatctl(&self, line: &str) -> Cmd {
        self.tool(FATCTL, line)
    }

    /// The real `clang-VERSION`.
    pub fn clang(&self, version: u32, line: &str) -> Cmd {
        self.tool(format!("clang-{version}"), line)
    }
}

fn blocking_lock(lock: fn(&fs::File) -> std::io::Result<()>) -> fs::File {
    let file = fs::File::create(Path::new(env!("CARGO_TARGET_TMPDIR")).join("blocking")).unwrap();
    lock(&file).unwrap();
    file
}

/// A command that has not run yet.
#[must_use]
pub struct Cmd {
    command: Command,
    stdin: Option<Vec<u8>>,
}

impl Cmd {
    /// Adds the words of `line`.
    pub fn line(mut self, line: &str) -> Self {
        self.command.args(shlex::split(line).expect("balanced quotes"));
        self
    }

    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.command.arg(arg);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn env_clear(mut self) -> Self {
        self.command.env_clear();
        self
    }

    /// Makes fatcc use `clang-VERSION`.
    pub fn on(self, version: u32) -> Self {
        self.env("FATCC_CLANG", format!("clang-{version}"))
    }

    /// Runs in a directory below the working directory.
    pub fn within(mut self, dir: impl AsRef<Path>) -> Self {
        let dir = self.command.get_current_dir().unwrap().join(dir);
        self.command.current_dir(dir);
        self
    }

    pub fn stdin(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.stdin = Some(bytes.into());
        self
    }

    /// Starts the program with its output piped. A missing tool fails the test.
    #[track_caller]
    pub fn spawn(&mut self) -> Child {
        let stdin = if self.stdin.is_some() { Stdio::piped() } else { Stdio::null() };
        self.command.stdin(stdin).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = self.command.spawn().unwrap_or_else(|error| {
            panic!("cannot run {:?}: {error}; `make test` installs it", self.command.get_program())
        });
        if let Some(bytes) = self.stdin.take() {
            child.stdin.take().unwrap().write_all(&bytes).unwrap();
        }
        child
    }

    #[track_caller]
    pub fn run(mut self) -> Ran {
        let output = self.spawn().wait_with_output().unwrap();
        Ran {
            command: format!("{:?}", self.command),
            status: output.status,
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stdout_bytes: output.stdout,
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }

    /// Runs, and requires success.
    #[track_caller]
    pub fn ok(self) -> Ran {
        let ran = self.run();
        assert!(ran.status.success(), "{ran}");
        ran
    }

    /// Runs, and requires success with nothing on stderr.
    #[track_caller]
    pub fn silent(self) -> Ran {
        let ran = self.ok();
        assert!(ran.stderr.is_empty(), "expected no diagnostics\n{ran}");
        ran
    }

    /// Runs, and requires exit status 1, which a crash or a panic never gives.
    #[track_caller]
    pub fn fails(self) -> Ran {
        let ran = self.run();
        assert_eq!(ran.status.code(), Some(1), "{ran}");
        ran
    }
}

/// What a finished command did.
pub struct Ran {
    command: String,
    pub status: ExitStatus,
    pub stdout: String,
    pub stdout_bytes: Vec<u8>,
    pub stderr: String,
}

impl Ran {
    /// Requires `text` on stderr.
    #[track_caller]
    pub fn says(&self, text: &str) -> &Self {
        assert!(self.stderr.contains(text), "expected {text:?} on stderr\n{self}");
        self
    }

    /// Requires `text` on stdout.
    #[track_caller]
    pub fn prints(&self, text: &str) -> &Self {
        assert!(self.stdout.contains(text), "expected {text:?} on stdout\n{self}");
        self
    }

    /// Requires that neither stream has `text`.
    #[track_caller]
    pub fn omits(&self, text: &str) -> &Self {
        let found = self.stdout.contains(text) || self.stderr.contains(text);
        assert!(!found, "did not expect {text:?}\n{self}");
        self
    }
}

impl std::fmt::Display for Ran {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { command, status, stdout, stderr, .. } = self;
        write!(f, "{command}\n{status}\n--- stdout\n{stdout:.4000}\n--- stderr\n{stderr:.8000}")
    }
}
