//! Puts an output in place complete, or not at all.

use std::path::Path;

use anyhow::{Context, Result};

use super::interrupt;
use crate::atomic::{self, Symlink};

pub fn publish(path: &Path, bytes: &[u8]) -> Result<()> {
    // A signal waits for a temporary name to go, but not for a pipe's reader.
    let write = || atomic::write(path, Symlink::Replace, bytes);
    if atomic::is_special(path) { write() } else { interrupt::uninterrupted(write) }
        .with_context(|| format!("cannot write '{}'", path.display()))
}
