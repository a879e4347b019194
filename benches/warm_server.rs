//! `fatctl warm` in the foreground, such that its compilers' CPU time counts as this process's children's.

use std::io::{self, BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};

pub struct WarmServer(Child);

impl WarmServer {
    /// Returns once `fatctl_warm` serves.
    pub fn start(mut fatctl_warm: Command) -> Result<Self> {
        // A warm compiler outlasts the compile that has started it.
        rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
        let mut child = fatctl_warm.stdout(Stdio::piped()).spawn().context("cannot run fatctl")?;
        let mut stdout = BufReader::new(child.stdout.take().context("it has no output")?);
        stdout.read_line(&mut String::new())?;
        std::thread::spawn(move || io::copy(&mut stdout, &mut io::sink()));
        Ok(Self(child))
    }
}

impl Drop for WarmServer {
    /// Waits for all children, so no other may be running.
    fn drop(&mut self) {
        let _ = self.0.kill();
        while rustix::process::wait(rustix::process::WaitOptions::empty()).is_ok() {}
    }
}
