//! Starts one child, and waits for it.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Output;

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, getpid, getppid, set_parent_process_death_signal};

use super::interrupt;
use super::scratch::Scratch;
use crate::options::response;

/// Longer command lines go through a response file. Linux allows 128 KiB for one word.
const LONGEST_LINE: usize = 120 << 10;

/// Clang frees little, so a heap that grows in huge pages saves it a tenth of its time.
const MALLOC: &str =
    "glibc.malloc.hugetlb=1:glibc.malloc.top_pad=0x1000000:glibc.malloc.mmap_threshold=0x2000000";

/// The call of a tool, with its temporary files in the scratch folder.
pub fn tool(
    program: &Path,
    mut args: Vec<OsString>,
    environment: Option<&[(OsString, OsString)]>,
    scratch: &Scratch,
) -> Result<duct::Expression> {
    let is_front_end = args.first().is_some_and(|word| word == "-cc1");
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
    let call = duct::cmd(program.as_os_str(), args).env("TMPDIR", scratch.folder()?).unchecked();
    Ok(match environment {
        Some(variables) if is_front_end => {
            call.env("GLIBC_TUNABLES", MALLOC).full_env(variables.iter().cloned())
        }
        Some(variables) => call.full_env(variables.iter().cloned()),
        // Clang needs one to find the linker.
        None if std::env::var_os("PATH").is_none() => {
            call.env("PATH", "/usr/local/bin:/usr/bin:/bin")
        }
        None => call,
    })
}

pub fn wait_for(call: &duct::Expression, program: &Path) -> Result<Output> {
    let call = call.before_spawn(|command| {
        let parent = getpid();
        // SAFETY: the hook only makes system calls.
        unsafe { command.pre_exec(move || die_with(parent)) };
        Ok(())
    });
    let started = {
        let _postponed = interrupt::postpone();
        call.start()
    };
    let output = started.and_then(duct::Handle::into_output);
    interrupt::yield_to_signal();
    output.with_context(|| format!("cannot run '{}'", program.display()))
}

/// Ends a new child even if its parent gets SIGKILL, which may have happened already.
fn die_with(parent: Pid) -> io::Result<()> {
    set_parent_process_death_signal(Some(Signal::KILL))?;
    if getppid() == Some(parent) { Ok(()) } else { Err(io::ErrorKind::Interrupted.into()) }
}
