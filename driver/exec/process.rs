//! Starts one child, and waits for it. That takes no thread beside the caller's.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Output};
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, getpid, getppid, set_parent_process_death_signal};

use super::interrupt;
use super::scratch::Scratch;
use crate::options::response;
use crate::tools::{MALLOC_TUNABLES, Usage, Variables};

/// Longer command lines go through a response file. Linux allows 128 KiB for one word.
const LONGEST_LINE: usize = 120 << 10;

/// How often a wait looks whether its job is cancelled.
const CANCEL_CHECK: Timespec = Timespec { tv_sec: 0, tv_nsec: 25_000_000 };

/// The call of a tool, with its temporary files in the scratch directory.
pub fn tool(
    program: &Path,
    mut args: Vec<OsString>,
    variables: Option<&Variables>,
    scratch: &Scratch,
) -> Result<Command> {
    let mut call = Command::new(program);
    if let Some(variables) = variables {
        call.env_clear().envs(variables.iter().cloned());
        call.envs(args.first().filter(|&word| word == "-cc1").map(|_| MALLOC_TUNABLES));
    }
    // Clang needs one to find the linker.
    if std::env::var_os("PATH").is_none() {
        call.env("PATH", "/usr/local/bin:/usr/bin:/bin");
    }
    if args.iter().map(|arg| arg.len() + 9).sum::<usize>() > LONGEST_LINE {
        // Clang and lld look at their first words before they read response files.
        let kept = match args[0].to_str() {
            Some("-flavor") => 2,
            Some("-cc1" | "-cc1as" | "-###") => 1,
            _ => 0,
        };
        let file = scratch.write("args", &response::join(&args.split_off(kept)))?;
        args.push(crate::invocation::word([&"@", &file]));
    }
    // Without a scratch directory, a tool that needs no temporary file still runs.
    call.args(args).envs(scratch.dir().ok().map(|dir| ("TMPDIR", dir)));
    Ok(call)
}

/// Runs a program to its end, and returns what it wrote to the streams that are piped.
pub fn run(call: &mut Command) -> Result<Output> {
    Ok(wait(start(call)?, &|| false)?.0)
}

pub fn start(call: &mut Command) -> Result<Child> {
    let _postponed = interrupt::postpone();
    let child = start_bound(call, Signal::KILL);
    child.with_context(|| format!("cannot run '{}'", call.get_program().display()))
}

/// Starts a child that gets `signal` once the calling thread has ended.
pub fn start_bound(call: &mut Command, signal: Signal) -> io::Result<Child> {
    let parent = getpid();
    // SAFETY: the hook only makes system calls.
    unsafe { call.pre_exec(move || die_with(parent, signal)) }.spawn()
}

/// Kills the child once `is_cancelled`.
pub fn wait(mut child: Child, is_cancelled: &dyn Fn() -> bool) -> Result<(Output, Usage)> {
    let pipes = [child.stdout.take().map(OwnedFd::from), child.stderr.take().map(OwnedFd::from)];
    let texts = read_both(pipes.map(|pipe| pipe.map(File::from)), is_cancelled);
    if texts.is_err() || is_cancelled() {
        let _ = child.kill();
    }
    let ended = reap(&child);
    interrupt::yield_to_signal();
    let ([stdout, stderr], (status, usage)) = (texts?, ended?);
    Ok((Output { status, stdout, stderr }, usage))
}

fn read_both(
    mut pipes: [Option<File>; 2],
    is_cancelled: &dyn Fn() -> bool,
) -> io::Result<[Vec<u8>; 2]> {
    let (mut texts, mut chunk) = ([Vec::new(), Vec::new()], vec![0; 64 << 10]);
    while pipes.iter().any(Option::is_some) && !is_cancelled() {
        let mut polled: Vec<_> =
            pipes.iter().flatten().map(|pipe| PollFd::new(pipe, PollFlags::IN)).collect();
        rustix::io::retry_on_intr(|| poll(&mut polled, Some(&CANCEL_CHECK)))?;
        let are_ready: Vec<_> = polled.iter().map(|pipe| !pipe.revents().is_empty()).collect();
        let open = pipes.iter_mut().zip(&mut texts).filter(|(pipe, _)| pipe.is_some());
        for ((pipe, text), _) in open.zip(are_ready).filter(|(_, is_ready)| *is_ready) {
            match pipe.as_mut().map_or(Ok(0), |pipe| pipe.read(&mut chunk))? {
                0 => *pipe = None,
                len => text.extend(&chunk[..len]),
            }
        }
    }
    Ok(texts)
}

fn reap(child: &Child) -> io::Result<(ExitStatus, Usage)> {
    loop {
        // SAFETY: zeroes are a valid value of this plain struct.
        let (mut status, mut usage) = (0, unsafe { std::mem::zeroed::<libc::rusage>() });
        // SAFETY: both pointers outlive the call, and nothing else waits for this child.
        if unsafe { libc::wait4(child.id() as i32, &mut status, 0, &mut usage) } >= 0 {
            let times = [usage.ru_utime, usage.ru_stime].into_iter();
            let cpu =
                times.map(|time| Duration::new(time.tv_sec as u64, 1000 * time.tv_usec as u32));
            let usage = Usage { peak: (usage.ru_maxrss as u64) << 10, cpu: cpu.sum() };
            return Ok((ExitStatus::from_raw(status), usage));
        }
        let error = io::Error::last_os_error();
        if error.kind() != io::ErrorKind::Interrupted {
            return Err(error);
        }
    }
}

/// Ends a new child even if its parent gets SIGKILL, which may have happened already.
fn die_with(parent: Pid, signal: Signal) -> io::Result<()> {
    set_parent_process_death_signal(Some(signal))?;
    if getppid() == Some(parent) { Ok(()) } else { Err(io::ErrorKind::Interrupted.into()) }
}
