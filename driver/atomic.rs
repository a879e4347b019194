//! Writes a file in one step, so that nobody sees a part of it.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Seek, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Mode, OFlags};
use rustix::io::Errno;

/// The mode of an ordinary file, before the umask.
pub const PLAIN_MODE: u32 = 0o666;

/// What happens if the path is a symbolic link.
#[derive(Clone, Copy)]
pub enum Symlink {
    /// The new file takes the link's place, as with clang.
    Replace,
    /// The link stays, and the file that it names is replaced.
    Follow,
}

fn destination(path: &Path, symlink: Symlink) -> PathBuf {
    match symlink {
        Symlink::Replace => path.to_owned(),
        Symlink::Follow => fs::canonicalize(path).unwrap_or_else(|_| path.to_owned()),
    }
}

/// Whether `path` is a pipe, a device or a descriptor. No file may replace one, and a write to it
/// may block.
pub fn is_special(path: &Path) -> bool {
    let descriptors = ["/dev/fd", "/dev/stdout", "/dev/stderr", "/proc"];
    path.metadata().is_ok_and(|metadata| !metadata.is_file())
        || descriptors.iter().any(|prefix| path.starts_with(prefix))
}

/// Makes `bytes` the contents of `path`. A special file is written in place, and so is a file in a
/// directory that is not writable.
pub fn write(path: &Path, symlink: Symlink, bytes: &[u8]) -> io::Result<()> {
    let path = &destination(path, symlink);
    if is_special(path) {
        return fs::write(path, bytes);
    }
    match replace(path, PLAIN_MODE, |mut file| file.write_all(bytes)) {
        Err(error) if Errno::from_io_error(&error) == Some(Errno::ACCESS) && path.is_file() => {
            fs::write(path, bytes)
        }
        written => written,
    }
}

/// Has `fill` write a new file with `mode`, less the umask, which then becomes `path`.
///
/// `fill` may read the old file, and may be called twice. If it fails, `path` stays as it was.
pub fn write_with<T, E: From<io::Error>>(
    path: &Path,
    symlink: Symlink,
    mode: u32,
    mut fill: impl FnMut(&mut BufWriter<&File>) -> Result<T, E>,
) -> Result<T, E> {
    let mut fill = |file: &File| -> Result<T, E> {
        let mut out = BufWriter::with_capacity(64 << 10, file);
        let outcome = fill(&mut out)?;
        out.flush()?;
        Ok(outcome)
    };
    let path = &destination(path, symlink);
    if !is_special(path) {
        return replace(path, mode, fill);
    }
    let (mut sink, mut staged) = (File::options().write(true).open(path)?, tempfile::tempfile()?);
    let outcome = fill(&staged)?;
    staged.rewind()?;
    io::copy(&mut staged, &mut sink)?;
    Ok(outcome)
}

fn replace<T, E: From<io::Error>>(
    path: &Path,
    mode: u32,
    mut fill: impl FnMut(&File) -> Result<T, E>,
) -> Result<T, E> {
    let parent = path.parent().filter(|parent| !parent.as_os_str().is_empty());
    let dir = parent.unwrap_or(".".as_ref());
    let mut names = tempfile::Builder::new();
    names.prefix(".fatcc-").permissions(Permissions::from_mode(mode));
    // A file without a name leaves nothing behind, even after SIGKILL.
    let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
    match rustix::fs::open(dir, flags, Mode::from(mode)).map(File::from) {
        Ok(file) => {
            let outcome = fill(&file)?;
            let nameless = format!("/proc/self/fd/{}", file.as_raw_fd());
            let link = |to: &Path| {
                Ok(rustix::fs::linkat(CWD, &nameless, CWD, to, AtFlags::SYMLINK_FOLLOW)?)
            };
            if link(path).is_ok() {
                return Ok(outcome);
            }
            // A link cannot replace a file, but a rename can.
            if let Ok(named) = names.make_in(dir, link) {
                named.persist(path).map_err(io::Error::from)?;
                return Ok(outcome);
            }
        }
        Err(error @ (Errno::ACCESS | Errno::NOENT)) => return Err(io::Error::from(error).into()),
        Err(_) => {}
    }
    // The file system has no nameless files, or /proc is missing.
    let named = names.tempfile_in(dir)?;
    let outcome = fill(named.as_file())?;
    named.persist(path).map_err(io::Error::from)?;
    Ok(outcome)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_is_followed_or_replaced_as_asked() {
        let dir = tempfile::tempdir().unwrap();
        let [real, link] = ["real", "link"].map(|name| dir.path().join(name));
        fs::write(&real, "old").unwrap();
        std::os::unix::fs::symlink("real", &link).unwrap();
        write(&link, Symlink::Follow, b"followed").unwrap();
        assert!(link.is_symlink());
        write(&link, Symlink::Replace, b"replaced").unwrap();
        assert_eq!([real, link].map(|path| fs::read(path).unwrap()), [b"followed", b"replaced"]);
    }
}
