//! One cc1 under the shim, and the orders that take it further. `shim.c` is the other side.

use std::fs::File;
use std::io::{self, PipeWriter, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use rustix::fs::{MemfdFlags, memfd_create};
use rustix::process::Pid;

use super::socket::Socket;
use crate::tools::Usage;

pub const SHIM: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/shim.so"));

/// What a report has in the place of an exit status.
const STOPPED: i64 = -1;

/// The descriptors that a command line may name. Each order brings other files for them.
#[derive(Clone, Copy)]
pub enum Slot {
    HeaderList = 5,
    Input,
    Prologue,
    /// An empty file.
    Marker,
}

impl Slot {
    pub fn path(self) -> String {
        format!("/proc/self/fd/{}", self as u8)
    }
}

/// What a compile reads through its slots.
#[derive(Clone, Copy)]
pub struct Files<'a> {
    pub input: &'a [u8],
    pub prologue: &'a [u8],
}

pub struct Order<'a> {
    /// What follows the source so far. A first order has the whole buffer.
    pub text: &'a [u8],
    /// How much of the source is known with that.
    pub length: usize,
    pub files: Files<'a>,
    /// A checksum in hexadecimal that the compiler has taken of its buffer, and what that is to become.
    pub checksums: Option<&'a [String; 2]>,
}

/// A cc1 that waits for more of its source.
pub struct Compiler {
    pub(super) channel: Socket,
    /// The process dies when this is closed. `None` if the server holds it.
    pub(super) lifeline: Option<PipeWriter>,
    pub pid: i32,
    /// Whether others may use it, so that it must stay as it is.
    pub is_kept: bool,
    /// The CPU time that this very process has taken.
    pub(super) cpu: Duration,
}

/// What came of an order.
pub struct Run {
    pub end: End,
    pub stderr: Vec<u8>,
    pub usage: Usage,
}

pub enum End {
    Stopped(Compiler),
    Exited { code: i32, output: Vec<u8>, header_list: Vec<u8> },
}

type GivesUp<'a> = &'a dyn Fn() -> bool;

impl Compiler {
    /// Starts `cc1`. Under `guards_late` it may read the whole buffer until it opens a header.
    pub fn start(
        mut cc1: Command,
        order: &Order,
        guards_late: bool,
        gives_up: GivesUp,
    ) -> io::Result<Run> {
        let (channel, theirs) = Socket::pair()?;
        // The shim comes as standard output, which the first order replaces.
        let mut libraries = std::ffi::OsString::from("/proc/self/fd/1 ");
        libraries.extend(cc1.get_envs().filter(|it| it.0 == "LD_PRELOAD").filter_map(|it| it.1));
        cc1.env("LD_PRELOAD", libraries).stdin(theirs.0).stdout(in_memory(SHIM)?);
        // Nobody waits for it, since it may outlast this process.
        drop(cc1.stderr(Stdio::null()).spawn()?);
        drop(cc1);
        give(&channel, order, [false, guards_late], gives_up)
    }

    /// Has it go on: as a fork if it is kept, and else itself, after which it is of no more use.
    pub fn go_on(&self, order: &Order, gives_up: GivesUp) -> io::Result<Run> {
        let mut run = give(&self.channel, order, [self.is_kept, false], gives_up)?;
        if !self.is_kept {
            run.usage.cpu = run.usage.cpu.saturating_sub(self.cpu);
        }
        Ok(run)
    }

    /// The memory that it shares with no other process.
    pub fn memory(&self) -> Option<u64> {
        crate::procfs::unshared_memory(Pid::from_raw(self.pid)?)
    }
}

fn give(to: &Socket, order: &Order, flags: [bool; 2], gives_up: GivesUp) -> io::Result<Run> {
    let ((channel, their_channel), (their_lifeline, lifeline)) = (Socket::pair()?, io::pipe()?);
    let (output, stderr, header_list) = (in_memory(b"")?, in_memory(b"")?, in_memory(b"")?);
    let mut message = (order.length as u64).to_ne_bytes().to_vec();
    message.extend(flags.into_iter().flat_map(|flag| u32::from(flag).to_ne_bytes()));
    message.extend(order.checksums.map_or("\0".repeat(64), |both| both.concat()).bytes());
    to.send(
        &message,
        &[
            their_channel.as_fd(),
            output.as_fd(),
            stderr.as_fd(),
            their_lifeline.as_fd(),
            in_memory(order.text)?.as_fd(),
            header_list.as_fd(),
            in_memory(order.files.input)?.as_fd(),
            in_memory(order.files.prologue)?.as_fd(),
            in_memory(b"")?.as_fd(),
        ],
    )?;
    drop((their_channel, their_lifeline));

    let report = channel.receive(gives_up)?.0;
    let &[status, pid, cpu, peak] = report.as_chunks().0 else {
        return Err(io::ErrorKind::InvalidData.into());
    };
    let [status, pid, cpu, peak] = [status, pid, cpu, peak].map(i64::from_ne_bytes);
    let cpu = Duration::from_micros(cpu as u64);
    let end = if status == STOPPED {
        let (lifeline, pid) = (Some(lifeline), pid as i32);
        End::Stopped(Compiler { channel, lifeline, pid, is_kept: false, cpu })
    } else {
        let (output, header_list) = (read(&output)?, read(&header_list)?);
        End::Exited { code: status as i32, output, header_list }
    };
    Ok(Run { end, stderr: read(&stderr)?, usage: Usage { peak: (peak as u64) << 10, cpu } })
}

pub(super) fn in_memory(bytes: &[u8]) -> io::Result<File> {
    let mut file = File::from(memfd_create("fatcc", MemfdFlags::CLOEXEC)?);
    file.write_all(bytes).map(|()| file)
}

/// From its start, since other processes share its position.
pub(super) fn read(file: &File) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; file.metadata()?.len() as usize];
    file.read_exact_at(&mut bytes, 0).map(|()| bytes)
}
