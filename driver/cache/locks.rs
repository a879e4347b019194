//! Locks between processes: one byte of one file for each, which the kernel frees on any exit.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::time::{Duration, Instant};

use super::key::Key;

pub struct Lock {
    _file: File,
}

impl Lock {
    /// Waits no longer than `patience`, since the holder may be stopped.
    pub fn take(file: File, name: Key, patience: Duration) -> io::Result<Self> {
        // SAFETY: zeroes are a valid value of this plain struct.
        let mut range: libc::flock = unsafe { std::mem::zeroed() };
        range.l_type = libc::F_WRLCK as _;
        range.l_start =
            name.0[..7].iter().fold(0, |start, &byte| start << 8 | libc::off_t::from(byte));
        range.l_len = 1;
        let start = Instant::now();
        // SAFETY: the descriptor is open, and `range` outlives the call.
        while unsafe { libc::fcntl(file.as_raw_fd(), libc::F_OFD_SETLK, &range) } != 0 {
            let error = io::Error::last_os_error();
            if error.kind() != io::ErrorKind::WouldBlock || start.elapsed() >= patience {
                return Err(error);
            }
            std::thread::sleep(
                (start.elapsed() / 4).clamp(Duration::from_micros(100), Duration::from_millis(10)),
            );
        }
        Ok(Self { _file: file })
    }
}
