//! What `/proc` says of another process.

use std::fs;

use rustix::process::Pid;

/// Names the running kernel.
pub const BOOT_ID: &str = "/proc/sys/kernel/random/boot_id";

pub struct State {
    /// The first 15 bytes of its program's name.
    pub name: String,
    letter: char,
    pub parent: Option<Pid>,
    pub group: Option<Pid>,
    pub session: Option<Pid>,
    /// When it started, in clock ticks since the boot.
    pub start: u64,
}

impl State {
    pub fn of(pid: Pid) -> Option<Self> {
        let text = fs::read(format!("/proc/{}/stat", pid.as_raw_pid())).ok()?;
        let text = String::from_utf8_lossy(&text);
        let (name, fields) = text.split_once('(')?.1.rsplit_once(") ")?;
        let mut fields = fields.split(' ');
        let letter = fields.next()?.chars().next()?;
        let mut pid = || Pid::from_raw(fields.next()?.parse().ok().filter(|&raw| raw > 0)?);
        let (parent, group, session) = (pid(), pid(), pid());
        let start = fields.nth(15)?.parse().ok()?;
        Some(Self { name: name.to_owned(), letter, parent, group, session, start })
    }

    /// By a signal, or by a debugger.
    pub fn is_stopped(&self) -> bool {
        matches!(self.letter, 'T' | 't')
    }

    pub fn has_ended(&self) -> bool {
        self.letter == 'Z'
    }
}

/// The bytes of memory that a process has to itself now.
pub fn private_memory(pid: Pid) -> Option<u64> {
    let text = fs::read_to_string(format!("/proc/{}/status", pid.as_raw_pid())).ok()?;
    Some(number_after(&text, "RssAnon:")? << 10)
}

/// The bytes of memory that a process has written, and shares with none that it was forked from.
pub fn unshared_memory(pid: Pid) -> Option<u64> {
    let text = fs::read_to_string(format!("/proc/{}/smaps_rollup", pid.as_raw_pid())).ok()?;
    Some(number_after(&text, "Private_Dirty:")? << 10)
}

/// The number on the line that starts with the word `label`, in one of the kernel's tables.
pub fn number_after(table: &str, label: &str) -> Option<u64> {
    let mut lines = table.lines().map(str::split_whitespace);
    lines
        .find_map(|mut argv| argv.next().filter(|&word| word == label).and(argv.next()))?
        .parse()
        .ok()
}

/// Whether the process was started with this variable set.
pub fn has_variable(pid: Pid, name: &str) -> bool {
    let variables = fs::read(format!("/proc/{}/environ", pid.as_raw_pid())).unwrap_or_default();
    let start = format!("{name}=");
    variables.split(|&byte| byte == 0).any(|variable| variable.starts_with(start.as_bytes()))
}
