//! Admits tools by memory, across all of a user's fatcc processes.
//!
//! Each tool that runs or is about to has a row in a shared ledger, and holds that row's lock. A tool
//! starts when it fits beside those that came before it, so the first always may and none starves.

use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::Duration;

use rustix::process::Pid;

use super::free_memory::{self, Cgroup};
use crate::locks::LockFile;
use crate::procfs::{self, State};

/// Asks for all the memory, so that the tool runs alone.
pub const ALL: u64 = u64::MAX;

/// The lock that is held while a row is added. The locks of the rows follow it.
const LEDGER_LOCK: u64 = 0;
const LEDGER_WAIT: Duration = Duration::from_secs(1);
const PAUSE: Duration = Duration::from_millis(25);

const ROW_LEN: usize = 32;

#[derive(Clone, Copy)]
struct Row {
    /// Its place in the order of arrival.
    ticket: u64,
    bytes: u64,
    /// The id of the cgroup that limits it, or 0.
    cgroup: u64,
    /// The tool's process id, or 0 until it starts.
    pid: u64,
}

/// A row of the ledger, until this value is dropped.
pub struct Reservation {
    ledger: LockFile,
    index: u64,
    row: Row,
}

impl Reservation {
    /// Waits until `bytes` fit within `limit`, or else within what is free. `None` if there is no
    /// ledger, which holds nobody up, or if the job is cancelled first.
    pub fn new(bytes: u64, limit: Option<u64>, is_cancelled: &dyn Fn() -> bool) -> Option<Self> {
        let reservation = Self::add("memory", bytes)?;
        while !reservation.fits(limit) {
            if is_cancelled() {
                return None;
            }
            std::thread::sleep(PAUSE);
        }
        Some(reservation)
    }

    fn add(ledger: &str, bytes: u64) -> Option<Self> {
        let ledger = LockFile::of_user(ledger)?;
        let cgroup = free_memory::in_cgroup(Path::new("/")).map_or(0, |cgroup| cgroup.id);
        ledger.lock(LEDGER_LOCK, LEDGER_WAIT).ok()?;
        let ticket = live_rows(&ledger).iter().map(|row| row.ticket + 1).max().unwrap_or(0);
        let mut index = 0;
        while !ledger.try_lock(lock_of(index)).ok()? {
            index += 1;
        }
        let reservation = Self { ledger, index, row: Row { ticket, bytes, cgroup, pid: 0 } };
        reservation.write();
        reservation.ledger.unlock(LEDGER_LOCK);
        Some(reservation)
    }

    /// Lets others see how much of its share the tool has taken.
    pub fn set_process(&mut self, pid: u32) {
        self.row.pid = pid.into();
        self.write();
    }

    fn write(&self) {
        let Row { ticket, bytes, cgroup, pid } = self.row;
        let row = [ticket, bytes, cgroup, pid].map(u64::to_le_bytes);
        let _ = self.ledger.0.write_all_at(row.as_flattened(), self.index * ROW_LEN as u64);
    }

    fn fits(&self, limit: Option<u64>) -> bool {
        let mut earlier = live_rows(&self.ledger);
        earlier.retain(|row| row.ticket < self.row.ticket);
        if earlier.is_empty() {
            return true;
        }
        let taken =
            |row: &Row| Pid::from_raw(row.pid as i32).and_then(procfs::private_memory).unwrap_or(0);
        let earlier: Vec<_> = earlier.into_iter().map(|row| (row, taken(&row))).collect();
        let root = Path::new("/");
        match limit {
            Some(limit) => {
                let limit = limit.saturating_sub(Residents::total());
                self.fits_in(limit, earlier.iter().map(|(row, taken)| row.bytes.max(*taken)))
            }
            // What a tool has taken is no longer free, so only the rest of its share counts.
            None => {
                let to_come = |(row, taken): &(Row, u64)| row.bytes.saturating_sub(*taken);
                let fits_in_cgroup = |Cgroup { free, id }| {
                    self.fits_in(
                        free,
                        earlier.iter().filter(|(row, _)| row.cgroup == id).map(to_come),
                    )
                };
                self.fits_in(
                    free_memory::on_machine(root).unwrap_or(ALL - 1),
                    earlier.iter().map(to_come),
                ) && free_memory::in_cgroup(root).is_none_or(fits_in_cgroup)
            }
        }
    }

    /// One tool may always run.
    fn fits_in(&self, room: u64, others: impl Iterator<Item = u64>) -> bool {
        let others = others.reduce(u64::saturating_add);
        others.is_none_or(|others| others.saturating_add(self.row.bytes) < room)
    }
}

/// The memory of one server's warm compilers. It has a ledger of its own, since no tool waits its turn
/// behind it.
pub struct Residents(Option<Reservation>);

impl Residents {
    const LEDGER: &str = "warm-memory";

    pub fn new() -> Self {
        Self(Reservation::add(Self::LEDGER, 0))
    }

    /// The most that they may take: half of the user's `limit`, or a quarter of what is free.
    pub fn limit(limit: Option<u64>) -> u64 {
        let root = Path::new("/");
        let free = [free_memory::on_machine(root), free_memory::in_cgroup(root).map(|it| it.free)];
        limit.map_or(free.into_iter().flatten().min().unwrap_or(0) / 4, |limit| limit / 2)
    }

    pub fn set(&mut self, bytes: u64) {
        if let Some(reservation) = &mut self.0 {
            reservation.row.bytes = bytes;
            reservation.write();
        }
    }

    /// Of all servers.
    fn total() -> u64 {
        let rows = LockFile::of_user(Self::LEDGER).map(|ledger| live_rows(&ledger));
        rows.into_iter().flatten().fold(0, |sum, row| sum.saturating_add(row.bytes))
    }
}

impl Drop for Reservation {
    /// Closing the file is not enough while another thread's new child shares it.
    fn drop(&mut self) {
        self.ledger.unlock(lock_of(self.index));
    }
}

fn lock_of(index: u64) -> u64 {
    LEDGER_LOCK + 1 + index
}

/// The other rows whose processes live and are not stopped.
fn live_rows(ledger: &LockFile) -> Vec<Row> {
    let mut bytes = vec![0; ledger.0.metadata().map_or(0, |meta| meta.len() as usize)];
    let _ = ledger.0.read_exact_at(&mut bytes, 0);
    let is_live = |index| {
        let holder = ledger.holder(lock_of(index));
        holder.is_some_and(|pid| !State::of(pid).is_some_and(|state| state.is_stopped()))
    };
    let parse = |row: &[u8]| match row.as_chunks().0 {
        &[ticket, bytes, cgroup, pid] => {
            let [ticket, bytes, cgroup, pid] = [ticket, bytes, cgroup, pid].map(u64::from_le_bytes);
            Some(Row { ticket, bytes, cgroup, pid })
        }
        _ => None,
    };
    let rows = (0..).zip(bytes.chunks(ROW_LEN));
    rows.filter(|(index, _)| is_live(*index)).filter_map(|(_, row)| parse(row)).collect()
}
