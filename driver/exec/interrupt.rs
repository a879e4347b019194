//! On a signal: stop every child, remove what is unfinished, and die of that signal.

use std::ffi::c_int;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Once, OnceLock, mpsc};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use parking_lot::{Mutex, RwLock, RwLockReadGuard};
use rustix::process::{Pid, Signal, getpid, kill_process};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXFSZ};

use crate::procfs::State;

const FATAL: [c_int; 4] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM];

/// How long children get to tidy up before they are killed outright.
const GRACE: Duration = Duration::from_millis(500);

/// Read while something is being started or created, and written for good once a signal came.
static GATE: RwLock<()> = RwLock::new(());
static WATCHING: Once = Once::new();
static SIGNALLED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
static UNFINISHED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
static LAST_ACT: OnceLock<Box<dyn Fn() + Send + Sync>> = OnceLock::new();

/// Makes a write past the limit on file sizes fail, like one to a full disk.
pub fn survive_large_files() -> io::Result<()> {
    signal_hook::flag::register(SIGXFSZ, Arc::default()).map(drop)
}

/// Under `nohup`, or in a shell's background, some signals are meant to pass us by.
pub fn fatal_signals() -> impl Iterator<Item = c_int> {
    FATAL.into_iter().filter(|&signal| !is_ignored(signal))
}

/// Starts the thread that cleans up. Until then a signal just ends the process, which has started
/// nothing; a full cache hit never gets further.
pub fn watch() {
    WATCHING.call_once(|| {
        let (ready, is_ready) = mpsc::channel();
        let _ = thread::Builder::new().spawn(move || -> io::Result<()> {
            let wanted = Vec::from_iter(fatal_signals());
            let mut signals = signal_hook::iterator::Signals::new(&wanted)?;
            for signal in wanted {
                let _ = signal_hook::flag::register(signal, Arc::clone(&SIGNALLED));
            }
            let _ = ready.send(());
            signals.forever().for_each(clean_up_and_die);
            Ok(())
        });
        let _ = is_ready.recv();
    });
}

fn clean_up_and_die(signal: c_int) {
    let _closed = GATE.write();
    stop_descendants();
    for path in UNFINISHED.lock().iter() {
        let _ = fs::remove_dir_all(path).or_else(|_| fs::remove_file(path));
    }
    if let Some(act) = LAST_ACT.get() {
        act();
    }
    let _ = signal_hook::low_level::emulate_default_handler(signal);
}

/// Has `act` done after a signal, once the children are gone.
pub fn at_last(act: impl Fn() + Send + Sync + 'static) {
    let _ = LAST_ACT.set(Box::new(act));
}

/// Keeps a signal's clean-up waiting, so that it finds what is started or created meanwhile.
pub fn postpone() -> RwLockReadGuard<'static, ()> {
    watch();
    GATE.read()
}

/// Does `work`, which leaves nothing to clean up, before any signal ends the process.
pub fn uninterrupted<T>(work: impl FnOnce() -> T) -> T {
    if WATCHING.is_completed() {
        let _postponed = GATE.read();
        return work();
    }
    // SAFETY: zeroes are a valid set of signals, and each call gets sets that outlive it.
    unsafe {
        let (mut all, mut before) = std::mem::zeroed();
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_BLOCK, &all, &mut before);
        let value = work();
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut());
        value
    }
}

/// Never returns after a signal, so that a child that died of it is not taken for a crash.
pub fn yield_to_signal() {
    while SIGNALLED.load(Ordering::SeqCst) {
        thread::park();
    }
}

/// A file or directory that a signal removes, for as long as this value lives.
pub struct Unfinished(PathBuf);

impl Unfinished {
    pub fn new(path: &Path) -> Self {
        UNFINISHED.lock().push(path.to_owned());
        Self(path.to_owned())
    }
}

impl Drop for Unfinished {
    fn drop(&mut self) {
        UNFINISHED.lock().retain(|path| *path != self.0);
    }
}

fn is_ignored(signal: c_int) -> bool {
    // SAFETY: with no new action this only reads, into a struct for which zeroes are valid.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}

fn stop_descendants() {
    // A linker whose driver dies then becomes our child, and is found in the next round.
    let _ = rustix::process::set_child_subreaper(Some(getpid()));
    let start = Instant::now();
    let mut quiet_rounds = 0;
    while quiet_rounds < 2 && start.elapsed() < GRACE * 10 {
        let children = living_children();
        quiet_rounds = if children.is_empty() { quiet_rounds + 1 } else { 0 };
        let signal = if start.elapsed() < GRACE { Signal::TERM } else { Signal::KILL };
        for child in children {
            let _ = kill_process(child, signal);
        }
        thread::sleep(Duration::from_millis(2));
    }
}

fn living_children() -> Vec<Pid> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let pids = entries.filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?));
    pids.filter(|&pid| {
        State::of(pid).is_some_and(|state| state.parent == Some(getpid()) && !state.has_ended())
    })
    .collect()
}
