//! The project's history, through the `git` program.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

pub struct Commit {
    pub id: String,
    pub subject: String,
}

impl Commit {
    pub fn short_id(&self) -> &str {
        self.id.get(..8).unwrap_or(&self.id)
    }
}

/// The top of the checkout that holds `dir`.
pub fn top_of(dir: &Path) -> Result<PathBuf> {
    let line = git(dir, &["rev-parse", "--show-toplevel"])?;
    Ok(OsStr::from_bytes(line.trim_ascii_end()).into())
}

/// The commits of `FIRST..LAST` along first parents, oldest first, with `FIRST` itself.
pub fn commits(checkout: &Path, range: &str) -> Result<Vec<Commit>> {
    let first = match range.split_once("..") {
        Some((first, last)) if !first.is_empty() && !last.starts_with('.') => first,
        _ => bail!("the range '{range}' is not of the form FIRST..LAST"),
    };
    let mut commits = log(checkout, "--max-count=1", first)?;
    commits.extend(log(checkout, "--reverse", range)?);
    ensure!(commits.len() > 1, "the range '{range}' has no commit after '{first}'");
    Ok(commits)
}

fn log(checkout: &Path, option: &str, revisions: &str) -> Result<Vec<Commit>> {
    let format = ["--first-parent", "--no-show-signature", "--format=%H %s"];
    let args = [&["log", option], &format[..], &["--end-of-options", revisions, "--"]].concat();
    let text = git(checkout, &args)?;
    let mut commits = Vec::new();
    for line in String::from_utf8_lossy(&text).lines() {
        let (id, subject) = line.split_once(' ').context("git printed no commit")?;
        commits.push(Commit { id: id.to_owned(), subject: subject.to_owned() });
    }
    Ok(commits)
}

/// The absolute paths of the files that git tracks.
pub fn tracked_files(checkout: &Path) -> Result<HashSet<PathBuf>> {
    let list = git(checkout, &["ls-files", "-z"])?;
    Ok(list.split(|&byte| byte == 0).map(|name| checkout.join(OsStr::from_bytes(name))).collect())
}

/// Makes a clone with no files in the empty directory `copy`. Unlike a worktree, it leaves no
/// record in `checkout`.
pub fn clone(checkout: &Path, copy: &Path) -> Result<()> {
    let checkout = checkout.to_str().context("the checkout's path is not UTF-8")?;
    git(copy, &["clone", "--quiet", "--shared", "--no-checkout", checkout, "."]).map(drop)
}

/// Rewrites the files that differ in `commit`, and no others.
pub fn check_out(copy: &Path, commit: &Commit) -> Result<()> {
    git(copy, &["checkout", "--quiet", "--force", "--detach", &commit.id]).map(drop)
}

fn git(dir: &Path, args: &[&str]) -> Result<Vec<u8>> {
    let mut command = Command::new("git");
    // These would turn a command for the copy on another repository.
    for name in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"] {
        command.env_remove(name);
    }
    let output = command.arg("-C").arg(dir).args(args).output().context("cannot run git")?;
    let said = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "git {} in '{}': {}", args[0], dir.display(), said.trim());
    Ok(output.stdout)
}
