//! Where the linker looks for a library without being told to.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::line::{Dir, Origin};
use crate::invocation::Invocation;
use crate::options::{Arg, Opt};
use crate::plan::Planner;
use crate::toolchain::{DUMMY_SOURCE, Toolchain};

/// The options that move clang's directories, beside the target and the sysroot, by how they start.
const MOVING_OPTIONS: &[&str] = &["--gcc-", "-B", "-m32", "-m64", "-resource-dir", "-stdlib="];

/// The directories under the sysroot that are built into GNU ld.
const LINKER_DIRS: &[&str] =
    &["usr/local/lib64", "lib64", "usr/lib64", "usr/local/lib", "lib", "usr/lib"];

/// Adds to the `dirs` that the command names those of clang, `LIBRARY_PATH`, ROCm and the linker.
pub fn add_defaults(planner: &Planner, dirs: &mut Vec<Dir>) {
    let (invocation, toolchain) = (planner.invocation, planner.toolchain);
    let listed = invocation.environment.get("LIBRARY_PATH");
    let listed: Vec<_> = listed.into_iter().flat_map(std::env::split_paths).collect();
    let mut early = clangs_dirs(invocation, toolchain);
    early.retain(|dir| !listed.contains(dir));

    let root = Path::new(invocation.args.value(Opt::Sysroot).unwrap_or("/".as_ref()));
    let rocm = toolchain.rocm.as_ref().ok().filter(|rocm| !rocm.is_system());
    let mut late = Vec::from_iter(rocm.and_then(|rocm| rocm.runtime().ok()));
    // Debian's linker also has a directory for the target, such as `x86_64-linux-gnu`.
    let mut names = early.iter().filter_map(|dir| dir.file_name());
    let target = names.find(|name| name.as_bytes().contains_str("-linux-"));
    late.extend(target.map(|name| root.join("usr/local/lib").join(name)));
    late.extend(LINKER_DIRS.iter().map(|dir| root.join(dir)));

    // Clang's come straight after those of `-L`, and ahead of those of `-Wl,-L`.
    let default = |path| Dir { path, origin: Origin::Default };
    let at = dirs.iter().take_while(|dir| dir.origin == Origin::Driver).count();
    dirs.splice(at..at, early.into_iter().map(default));
    dirs.extend(listed.into_iter().map(|path| Dir { path, origin: Origin::Driver }));
    dirs.extend(late.into_iter().map(default));
}

/// The `-L` directories that clang adds. It is asked with only the options that move them, so that one
/// answer serves most links. If it refuses these or cannot be asked, the link itself will say what is
/// wrong, if anything is.
fn clangs_dirs(invocation: &Invocation, toolchain: &Toolchain) -> Vec<PathBuf> {
    let moves_dirs = |arg: &&Arg| {
        matches!(arg.id(), Opt::Target | Opt::Sysroot) || arg.starts_with_any(MOVING_OPTIONS)
    };
    let mut argv: Vec<OsString> =
        invocation.args.iter().filter(moves_dirs).flat_map(Arg::render).collect();
    argv.push(DUMMY_SOURCE.into());
    let transcript = toolchain.ask(invocation, argv).ok().and_then(|probed| probed.accepted());
    let transcript = transcript.unwrap_or_default();
    let link = transcript.commands.last().into_iter().flatten();
    let dirs = link.filter_map(|word| word.as_bytes().strip_prefix(b"-L"));
    dirs.map(|dir| OsStr::from_bytes(dir).into()).collect()
}
