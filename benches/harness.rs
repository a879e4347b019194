//! Times rivals in turn, and prints one table row for each comparison.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::ccache::TRUSTED_AGE;
use crate::times::{HEADINGS, Times};

pub const FATCC: &str = env!("CARGO_BIN_EXE_fatcc");
pub const FATCTL: &str = env!("CARGO_BIN_EXE_fatctl");

/// A scratch directory, and the table of one group of scenarios.
pub struct Bench {
    root: TempDir,
    /// Whether both rivals use clang 22 with its new offload driver, and not ROCm's own clang.
    pub has_new_driver: bool,
}

/// One round of one rival: it prepares as it likes, and returns the time that counts.
pub type Round<'a> = &'a mut dyn FnMut(usize) -> Times;

impl Bench {
    pub fn new(group: &str) -> Self {
        println!("\n| {group} | Peer | {HEADINGS} | Target |");
        println!("|{}", "---|".repeat(9));
        let root = TempDir::with_prefix("fatcc-bench-").unwrap();
        Self { root, has_new_driver: group == "new-driver" }
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.root.path().join(name)
    }

    pub fn write(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// Removes a file or a directory, if it is there.
    pub fn remove(&self, name: impl AsRef<Path>) {
        let path = self.path(name);
        let _ = fs::remove_dir_all(&path).or_else(|_| fs::remove_file(&path));
    }

    /// A command in the scratch directory, which sees none of the user's settings or caches.
    pub fn command(&self, program: impl AsRef<OsStr>, line: &str) -> Command {
        let mut command = Command::new(program);
        command
            .args(shlex::split(line).expect("balanced quotes"))
            .current_dir(self.root.path())
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap_or_default())
            .env("HOME", self.root.path())
            .envs(self.has_new_driver.then_some(("FATCC_CLANG", "clang-22")));
        command
    }

    /// Runs `ours` and each peer in turn, `rounds` times, and prints a row for each peer.
    pub fn compare(
        &self,
        scenario: &str,
        target: &str,
        rounds: usize,
        ours: Round,
        peers: &mut [(&str, Round)],
    ) {
        let mut our_times = Vec::new();
        let mut peer_times = vec![Vec::new(); peers.len()];
        for round in 0..rounds {
            our_times.push(ours(round));
            for ((_, peer), times) in peers.iter_mut().zip(&mut peer_times) {
                times.push(peer(round));
            }
        }
        let ours = median(our_times);
        for ((name, _), times) in peers.iter().zip(peer_times) {
            row(scenario, name, median(times), ours, target);
        }
    }
}

pub fn row(scenario: &str, peer: &str, theirs: Times, ours: Times, target: &str) {
    println!("| {scenario} | {peer} | {} | {target} |", Times::cells(theirs, ours));
}

pub fn let_files_age() {
    std::thread::sleep(TRUSTED_AGE);
}

/// The times of `command`, which must succeed.
pub fn time(command: &mut Command) -> Times {
    let (output, times) = Times::of(|| command.output());
    let output = output.unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}\n{}", String::from_utf8_lossy(&output.stderr));
    times
}

/// The median CPU time and the median wall time, which may be of different rounds.
pub fn median(mut times: Vec<Times>) -> Times {
    let middle = times.len() / 2;
    times.sort_by_key(|times| times.cpu);
    let cpu = times[middle].cpu;
    times.sort_by_key(|times| times.wall);
    Times { cpu, wall: times[middle].wall }
}
