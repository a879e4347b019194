//! The cores, shared by all of a user's fatcc processes: one locked file for each that is in use.
//!
//! The kernel frees a lock when its process dies, so no seat is ever lost.

use std::fs::{DirBuilder, File};
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt};
use std::path::PathBuf;

use rustix::process::Pid;

use super::process::State;

pub struct Pool {
    /// One more than there are cores; the last is the spare.
    seats: Vec<Seat>,
}

struct Seat {
    file: File,
    is_ours: bool,
}

impl Pool {
    /// `None` if there is no folder that only this user controls.
    pub fn open(size: usize) -> Option<Self> {
        let user = rustix::process::geteuid().as_raw();
        // Not under TMPDIR, which build tools change from job to job.
        let folder = PathBuf::from(format!("/tmp/fatcc-cores-{user}"));
        let _ = DirBuilder::new().mode(0o700).create(&folder);
        let meta = folder.symlink_metadata().ok()?;
        if !meta.is_dir() || meta.uid() != user || meta.mode() & 0o077 != 0 {
            return None;
        }
        let mut options = File::options();
        options.read(true).write(true).create(true);
        let seat = |index: usize| {
            Some(Seat { file: options.open(folder.join(index.to_string())).ok()?, is_ours: false })
        };
        Some(Self { seats: (0..=size).map(seat).collect::<Option<_>>()? })
    }

    pub fn size(&self) -> usize {
        self.seats.len() - 1
    }

    pub fn is_all_ours(&self) -> bool {
        self.seats[..self.size()].iter().all(|seat| seat.is_ours)
    }

    /// A free seat. The spare goes only to a process that has all the others.
    pub fn take(&mut self, wants_spare: bool) -> Option<usize> {
        let size = self.size();
        let gets_spare = wants_spare && self.is_all_ours();
        let seats = &mut self.seats[..size + usize::from(gets_spare)];
        let index = seats.iter().position(|seat| !seat.is_ours && seat.file.try_lock().is_ok())?;
        seats[index].is_ours = true;
        let _ = seats[index].file.write_all_at(&std::process::id().to_le_bytes(), 0);
        Some(index)
    }

    pub fn give_back(&mut self, index: usize) {
        self.seats[index].is_ours = false;
        let _ = self.seats[index].file.unlock();
    }

    /// Whether every seat belongs to a stopped process, such as a build after Ctrl-Z.
    pub fn is_frozen(&self) -> bool {
        let holder = |seat: &Seat| {
            let mut pid = [0; 4];
            seat.file.read_exact_at(&mut pid, 0).ok()?;
            State::of(Pid::from_raw(i32::from_le_bytes(pid).max(0))?)
        };
        let mut seats = self.seats[..self.size()].iter();
        seats.all(|seat| holder(seat).is_some_and(|state| matches!(state.letter, 'T' | 't')))
    }
}
