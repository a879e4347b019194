//! Puts an output in place whole, or not at all.

use std::path::Path;

use anyhow::{Context, Result};

use super::interrupt;
use crate::atomic::{self, Symlink};

pub fn publish(path: &Path, bytes: &[u8]) -> Result<()> {
    // A signal waits for a temporary name to go, but not for a pipe's reader.
    let _postponed = (!atomic::is_special(path)).then(interrupt::postpone);
    atomic::write(path, Symlink::Replace, bytes)
        .with_context(|| format!("cannot write '{}'", path.display()))
}
