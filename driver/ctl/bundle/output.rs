//! Writes a file whole or not at all.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Seek};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result};

use crate::ctl::inspect::words::printable;

/// Lets `fill` write a temporary file, which then becomes `path` in one step.
///
/// A symbolic link stays, and what it names is replaced. The umask applies to `mode`.
pub fn write_atomically<T>(
    path: &Path,
    mode: u32,
    fill: impl FnOnce(&mut BufWriter<&File>) -> Result<T>,
) -> Result<T> {
    let cannot_write = || format!("cannot write {}", printable(path));
    let write = |file: &File| -> Result<T> {
        let mut out = BufWriter::with_capacity(64 << 10, file);
        let outcome = fill(&mut out)?;
        io::Write::flush(&mut out).with_context(cannot_write)?;
        Ok(outcome)
    };

    // A pipe or a device must not be replaced by a file.
    if fs::metadata(path).is_ok_and(|metadata| !metadata.is_file()) {
        let mut sink = File::options().write(true).open(path).with_context(cannot_write)?;
        let mut staged = tempfile::tempfile().with_context(cannot_write)?;
        let outcome = write(&staged)?;
        staged
            .rewind()
            .and_then(|()| io::copy(&mut staged, &mut sink))
            .with_context(cannot_write)?;
        return Ok(outcome);
    }

    let real =
        fs::canonicalize(path).or_else(|_| std::path::absolute(path)).with_context(cannot_write)?;
    let staged = tempfile::Builder::new()
        .prefix(".fatctl-")
        .permissions(Permissions::from_mode(mode))
        .tempfile_in(real.parent().unwrap_or(&real))
        .with_context(cannot_write)?;
    let outcome = write(staged.as_file())?;
    staged.persist(&real).map_err(|error| error.error).with_context(cannot_write)?;
    Ok(outcome)
}
