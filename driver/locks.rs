//! Locks between processes: numbered ranges of one file, which the kernel frees on any exit.
//!
//! The kernel does not say who holds such a lock, but it does give its length. So the length is the
//! holder's process id, by which a waiter learns that the holder is stopped, as after Ctrl-Z.

use std::fs::{DirBuilder, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use rustix::process::Pid;

use crate::procfs::State;

/// No process id has more bits.
const PID_BITS: u32 = 23;

/// Only this many bits of a lock's number count.
const NUMBER_BITS: u32 = 39;

/// All that it holds is freed when it is dropped.
pub struct LockFile(pub File);

impl LockFile {
    /// A file that all of this user's fatcc processes share. `None` if there is no directory for it
    /// that only this user controls.
    pub fn of_user(name: &str) -> Option<Self> {
        let user = rustix::process::geteuid().as_raw();
        // Not under TMPDIR, which build tools change from job to job.
        let dir = PathBuf::from(format!("/tmp/fatcc-cores-{user}"));
        let _ = DirBuilder::new().mode(0o700).create(&dir);
        let meta = dir.symlink_metadata().ok()?;
        if !meta.is_dir() || meta.uid() != user || meta.mode() & 0o077 != 0 {
            return None;
        }
        let mut options = File::options();
        options
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .open(dir.join(name))
            .ok()
            .map(Self)
    }

    /// Returns whether the lock was free. One that this value holds counts as free.
    pub fn try_lock(&self, number: u64) -> io::Result<bool> {
        match self.control(libc::F_OFD_SETLK, libc::F_WRLCK, number) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(false),
            other => other.map(|_| true),
        }
    }

    /// Fails with `WouldBlock` after `timeout`, or as soon as the holder is seen to be stopped.
    pub fn lock(&self, number: u64, timeout: Duration) -> io::Result<()> {
        self.lock_unless(number, &|waited| waited >= timeout)
    }

    /// The same, for as long as `gives_up` allows.
    pub fn lock_unless(&self, number: u64, gives_up: &dyn Fn(Duration) -> bool) -> io::Result<()> {
        let start = Instant::now();
        while !self.try_lock(number)? {
            if gives_up(start.elapsed()) || self.is_holder_stopped(number) {
                return Err(io::ErrorKind::WouldBlock.into());
            }
            let pause = start.elapsed() / 4;
            std::thread::sleep(pause.clamp(Duration::from_micros(100), Duration::from_millis(10)));
        }
        Ok(())
    }

    pub fn unlock(&self, number: u64) {
        let _ = self.control(libc::F_OFD_SETLK, libc::F_UNLCK, number);
    }

    /// The process that holds the lock, unless that is free or this value holds it.
    pub fn holder(&self, number: u64) -> Option<Pid> {
        let held = self.control(libc::F_OFD_GETLK, libc::F_WRLCK, number).ok()?;
        let is_held = i32::from(held.l_type) == libc::F_WRLCK;
        Pid::from_raw(held.l_len.try_into().ok()?).filter(|_| is_held)
    }

    pub fn is_holder_stopped(&self, number: u64) -> bool {
        self.holder(number).and_then(State::of).is_some_and(|state| state.is_stopped())
    }

    fn control(&self, command: i32, kind: i32, number: u64) -> io::Result<libc::flock> {
        // SAFETY: zeroes are a valid value of this plain struct.
        let mut range: libc::flock = unsafe { std::mem::zeroed() };
        range.l_type = kind as _;
        range.l_start = ((number % (1 << NUMBER_BITS)) << PID_BITS) as _;
        range.l_len = std::process::id().into();
        // SAFETY: the descriptor is open, and `range` outlives the call.
        match unsafe { libc::fcntl(self.0.as_raw_fd(), command, &mut range) } {
            0 => Ok(range),
            _ => Err(io::Error::last_os_error()),
        }
    }
}
