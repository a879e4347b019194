//! What a fair comparison with ccache needs: files that it trusts, and proof that it cached.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

/// Neither cache trusts a file that is younger than this.
pub const TRUSTED_AGE: Duration = Duration::from_millis(2100);

/// The hits among the last `calls` calls of the cache in `dir`, whose counts then start again.
/// It is an error if ccache only passed a call on, since it is no peer then.
pub fn take_hits(dir: &Path, calls: usize) -> Result<usize> {
    let mut command = Command::new("ccache");
    command.arg("--dir").arg(dir).args(["--print-stats", "--zero-stats"]);
    let output = command.output().context("cannot run ccache")?;
    ensure!(output.status.success(), "ccache: {}", String::from_utf8_lossy(&output.stderr));

    let text = String::from_utf8_lossy(&output.stdout);
    let (mut hits, mut misses) = (0, 0);
    for (name, count) in text.lines().filter_map(|line| line.split_once('\t')) {
        match name {
            "direct_cache_hit" | "preprocessed_cache_hit" => hits += count.parse::<usize>()?,
            "cache_miss" => misses += count.parse::<usize>()?,
            _ => {}
        }
    }
    let counts: Vec<_> = text.lines().filter(|line| !line.ends_with("\t0")).collect();
    ensure!(
        hits + misses == calls,
        "ccache could cache only {} of {calls} compiles. Its counts:\n{}",
        hits + misses,
        counts.join("\n")
    );
    Ok(hits)
}
