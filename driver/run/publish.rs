//! Puts an output in place whole, or not at all.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result};
use rustix::fs::{AtFlags, CWD, Mode, OFlags};

use super::interrupt;

const MODE: u32 = 0o666;

pub fn publish(path: &Path, bytes: &[u8]) -> Result<()> {
    let is_special = path.metadata().is_ok_and(|meta| !meta.is_file())
        || ["/dev/fd", "/dev/stdout", "/dev/stderr", "/proc"].iter().any(|it| path.starts_with(it));
    let written = if is_special { fs::write(path, bytes) } else { replace(path, bytes) };
    written.with_context(|| format!("cannot write '{}'", path.display()))
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = path.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(".".as_ref());
    let _postponed = interrupt::postpone();
    let mut names = tempfile::Builder::new();
    names.prefix(".fatcc-").permissions(Permissions::from_mode(MODE));
    // A file without a name leaves nothing behind, even after SIGKILL.
    let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
    match rustix::fs::open(folder, flags, Mode::from(MODE)).map(File::from) {
        Ok(mut file) => {
            file.write_all(bytes)?;
            let nameless = format!("/proc/self/fd/{}", file.as_raw_fd());
            let link = |to: &Path| {
                Ok(rustix::fs::linkat(CWD, &nameless, CWD, to, AtFlags::SYMLINK_FOLLOW)?)
            };
            if link(path).is_ok() {
                return Ok(());
            }
            if let Ok(named) = names.make_in(folder, link) {
                return Ok(named.persist(path).map(drop)?);
            }
        }
        // The file itself may be writable where its folder is not.
        Err(rustix::io::Errno::ACCESS) if path.is_file() => return fs::write(path, bytes),
        Err(error @ (rustix::io::Errno::ACCESS | rustix::io::Errno::NOENT)) => {
            return Err(error.into());
        }
        Err(_) => {}
    }
    let mut named = names.tempfile_in(folder)?;
    named.as_file_mut().write_all(bytes)?;
    Ok(named.persist(path).map(drop)?)
}
