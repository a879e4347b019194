//! A real server on a free port of loopback, for as long as the value lives.

use std::fs::{self, File};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};
use tempfile::TempDir;

pub struct Server {
    pub port: u16,
    dir: TempDir,
    command: Command,
    child: Option<Child>,
}

impl Server {
    /// `configure` gets the server's own directory and its port.
    pub fn start(configure: impl FnOnce(&Path, u16) -> Command) -> Self {
        let (dir, port) = (TempDir::with_prefix("fatcc-server-").unwrap(), free_port());
        let mut command = configure(dir.path(), port);
        let log = File::create(dir.path().join("log")).unwrap();
        command.stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log).process_group(0);
        let mut server = Self { port, dir, command, child: None };
        server.launch();
        server
    }

    /// buildbox-casd with a bare worker. Each job first runs `hook`, in the server's directory.
    pub fn casd(flags: &[&str], hook: &str) -> Self {
        Self::start(|dir, port| {
            let bwrap = dir.join("bwrap");
            fs::write(&bwrap, sandbox_script(dir, hook)).unwrap();
            fs::set_permissions(&bwrap, fs::Permissions::from_mode(0o755)).unwrap();
            let path = std::env::var("PATH").unwrap();
            let mut command = Command::new(installed("buildbox-casd"));
            command
                .env("PATH", format!("{}:{path}", dir.display()))
                .arg(format!("--bind=127.0.0.1:{port}"))
                .arg(format!("--buildbox-run={}", installed("buildbox-run").display()))
                .args(["--runner-arg=--staging-mode=copy-or-link", "--reserved=1M"])
                .args(flags)
                .arg(dir.join("store"));
            command
        })
    }

    pub fn url(&self) -> String {
        format!("grpc://127.0.0.1:{}", self.port)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    /// Starts the program, and waits until it listens.
    pub fn launch(&mut self) {
        self.child = Some(self.command.spawn().unwrap());
        wait_until("the server listens", || {
            let exit = self.child.as_mut().unwrap().try_wait().unwrap();
            assert!(exit.is_none(), "{}", fs::read_to_string(self.path("log")).unwrap());
            TcpStream::connect(("127.0.0.1", self.port)).is_ok()
        });
    }

    /// Ends it and its jobs without warning, as a power cut would.
    pub fn kill(&mut self) {
        if let Some(mut child) = self.child.take() {
            let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
            child.wait().unwrap();
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

#[track_caller]
pub fn wait_until(what: &str, mut is_so: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(start.elapsed() < Duration::from_secs(120), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Only root has `/usr/sbin` on its path.
pub fn installed(program: &str) -> PathBuf {
    let found = which::which(program).or_else(|_| which::which(format!("/usr/sbin/{program}")));
    found.unwrap_or_else(|_| panic!("{program} is missing; the Makefile's targets install it"))
}

/// What the runner finds as `bwrap`. Where the real one may make no namespaces, as in many
/// containers, a job runs unconfined in the directory of its inputs, as it does on other workers.
fn sandbox_script(dir: &Path, hook: &str) -> String {
    let bwrap = installed("bwrap");
    let probe =
        ["--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev", "true"];
    let can_confine = Command::new(&bwrap).args(probe).output().unwrap().status.success();
    let run = if can_confine {
        format!("exec '{}' \"$@\"", bwrap.display())
    } else {
        eprintln!("bubblewrap can make no namespaces here, so jobs run unconfined");
        UNCONFINED.into()
    };
    let (dir, path) = (dir.display(), std::env::var("PATH").unwrap());
    let hook = format!("(PATH='{path}'; cd '{dir}' || exit\n{hook}\n) || exit");
    format!("#!/bin/sh\ncase \"$*\" in *lib/ld*) {hook};; esac\n{run}\n")
}

/// The runner's own probes of the sandbox have no loader in them, and fail.
const UNCONFINED: &str = r#"
for word; do
    case $word in lib/ld*) exec "$@";; esac
    if [ "$word" = --bind ] && [ "$3" = / ]; then cd "$2" || exit; fi
    shift
done
exit 1"#;
