//! `fatctl warm`: holds warm compilers while a command runs, or until a signal comes.

use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitCode, ExitStatus};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use indicatif::HumanBytes;
use parking_lot::Mutex;
use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process, wait};
use signal_hook::consts::SIGCHLD;
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;

use super::terminal;
use crate::exec::{Residents, interrupt, process};
use crate::invocation::{Environment, Settings};
use crate::procfs::State;
use crate::store::Store;
use crate::warm::{ADDRESS_VARIABLE, Address, Event, Server, Shelf};

/// The longest wait for the warm compilers to end, so that their CPU time counts as this process's.
const LONGEST_WAIT: Duration = Duration::from_secs(2);

/// Keep compilers that have read a project's headers, and fork them for each compile
///
/// With a command, serve its compiles until it ends, and exit as it does. With none, serve all of your
/// compiles that use the same cache, until Ctrl-C.
#[derive(clap::Args)]
pub struct Command {
    /// The command to run, such as: make -j8
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

type Signals = SignalsInfo<WithRawSiginfo>;

impl Command {
    pub fn run(self) -> Result<ExitCode> {
        let environment = Environment::capture()?;
        let settings = Settings::load(&environment)?;
        let shelf = Arc::new(Mutex::new(Shelf::new(Residents::limit(settings.memory))));
        let mut signals = Signals::new(interrupt::fatal_signals().chain([SIGCHLD]))?;
        let Some((program, arguments)) = self.command.split_first() else {
            ensure!(settings.cache, "FATCC_CACHE is off, and with it all speed-ups; turn it on");
            let address = Address::of_user(&Store::open(&settings, &environment)?.root);
            let server = match Server::listen(&address) {
                Err(error) if error.kind() == io::ErrorKind::AddrInUse => {
                    bail!("another `fatctl warm` serves this cache; use that one, or end it first")
                }
                other => other.context("cannot listen for compiles")?,
            };
            writeln!(io::stdout(), "Serving your compiles until Ctrl-C.")?;
            serve(server, &shelf, show);
            signals.forever().find(|signal| signal.si_signo != SIGCHLD);
            let mut shelf = shelf.lock();
            shelf.clear();
            writeln!(io::stdout(), "{}{}", line_start(), savings(&shelf))?;
            return Ok(ExitCode::SUCCESS);
        };

        let address = Address::unique();
        serve(Server::listen(&address).context("cannot listen for compiles")?, &shelf, |_, _| {});
        // A warm compiler outlasts the compile that started it, and then becomes this one's child.
        rustix::process::set_child_subreaper(Some(getpid()))?;
        let mut call = std::process::Command::new(program);
        let child = process::start_bound(
            call.args(arguments).env(ADDRESS_VARIABLE, address.0),
            Signal::TERM,
        );
        let child = match child {
            Ok(child) => Pid::from_child(&child),
            Err(error) => {
                anstream::eprintln!("fatctl: error: cannot run '{}': {error}", program.display());
                return Ok(if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 }.into());
            }
        };
        let status = wait_for(child, &mut signals);
        let pids = shelf.lock().clear();
        reap(&pids);
        if let Some(signal) = status.signal() {
            signal_hook::low_level::emulate_default_handler(signal)?;
        }
        Ok((status.code().unwrap_or(1) as u8).into())
    }
}

fn serve(server: Server, shelf: &Arc<Mutex<Shelf>>, watch: fn(Event, &Shelf)) {
    let (shelf, mut residents) = (Arc::clone(shelf), Residents::new());
    thread::spawn(move || {
        server.serve(&shelf, |event, shelf| {
            residents.set(shelf.bytes());
            watch(event, shelf);
        })
    });
}

/// Passes on each signal that a process sends. The terminal's reach the command by themselves.
fn wait_for(child: Pid, signals: &mut Signals) -> ExitStatus {
    loop {
        while let Ok(Some((pid, status))) = wait(WaitOptions::NOHANG) {
            if pid == child {
                return ExitStatus::from_raw(status.as_raw());
            }
        }
        let sent =
            signals.wait().filter(|it| it.si_signo != SIGCHLD && it.si_code <= libc::SI_USER);
        for signal in sent.filter_map(|it| Signal::from_named_raw(it.si_signo)) {
            let _ = kill_process(child, signal);
        }
    }
}

/// The command may have left other processes behind, which are not waited for.
fn reap(pids: &[i32]) {
    let start = Instant::now();
    let is_there = |&pid: &i32| Pid::from_raw(pid).and_then(State::of).is_some();
    loop {
        let is_over = !pids.iter().any(is_there) || start.elapsed() > LONGEST_WAIT;
        while let Ok(Some(_)) = wait(WaitOptions::NOHANG) {}
        if is_over {
            return;
        }
        thread::sleep(Duration::from_millis(1));
    }
}

/// Prints a line for each compiler that comes or goes. On a terminal the totals stay below those.
fn show(event: Event, shelf: &Shelf) {
    let line = match event {
        Event::Kept(label) => {
            format!("kept {}: {:.1?}, {}", label.name, label.cost, HumanBytes(label.bytes))
        }
        Event::Dropped(label, why) => format!("dropped {}: {why}", label.name),
        Event::Forked => String::new(),
    };
    let mut text = line_start().to_owned();
    if !line.is_empty() {
        text += &format!("{}\n", terminal::printable(&line));
    }
    text += &format!("{} held in {}; {}", shelf.count(), HumanBytes(shelf.bytes()), savings(shelf));
    text += if io::stdout().is_terminal() { "" } else { "\n" };
    let mut stdout = io::stdout();
    let _ = stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush());
}

/// Wipes the totals.
fn line_start() -> &'static str {
    if io::stdout().is_terminal() { "\r\x1b[K" } else { "" }
}

fn savings(shelf: &Shelf) -> String {
    format!("{} forks have saved {:.1?} of CPU time", shelf.forks, shelf.saved)
}
