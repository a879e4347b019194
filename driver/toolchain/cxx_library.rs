//! Tells whether clang finds the C++ library's headers, which every HIP source includes.
//!
//! Clang takes the newest GCC's. A system often has that GCC for C or Fortran alone.

use std::path::Path;

use bstr::ByteSlice;

use super::{DUMMY_SOURCE, Toolchain};
use crate::invocation::Invocation;
use crate::options::{Arg, Opt};
use crate::tools::{Cc1, SearchPath};

/// The options that move the C++ library, beside the target and the sysroot, by how they start.
const MOVING_OPTIONS: &[&str] = &["--gcc-", "-stdlib", "-m32", "-m64", "-isystem", "-I"];

/// The options by which the user does without it.
const LEAVING_OPTIONS: &[&str] = &["-nostdinc", "-nostdlibinc", "-ffreestanding"];

/// A header of each C++ library, for which clang has no wrapper of its own.
const HEADER: &str = "cstdlib";

/// What is missing and how to get it, if a C++ source would find no standard headers.
pub fn missing_cxx_library(toolchain: &Toolchain, invocation: &Invocation) -> Option<String> {
    let args = &invocation.args;
    if args.iter().any(|arg| arg.starts_with_any(LEAVING_OPTIONS)) {
        return None;
    }
    let moves = |arg: &&Arg| {
        matches!(arg.id(), Opt::Target | Opt::Sysroot) || arg.starts_with_any(MOVING_OPTIONS)
    };
    let mut argv: Vec<_> = args.iter().filter(moves).flat_map(Arg::render).collect();
    argv.extend(["-v", "-fsyntax-only", "-x", "c++", DUMMY_SOURCE].map(Into::into));
    let transcript = toolchain.ask(invocation, argv).ok()?.accepted()?;
    let search = SearchPath::of(&transcript.commands.iter().find_map(Cc1::parse)?);
    if search.all().any(|dir| dir.join(HEADER).exists()) {
        return None;
    }
    if args.iter().any(|arg| arg.starts_with_any(&["-stdlib=libc++"])) {
        let release = toolchain.clang.version.0;
        return Some(format!("libc++ has no headers here; install libc++-{release}-dev"));
    }
    let mut lines = transcript.banner.lines();
    let Some(gcc) = lines.find_map(|line| line.strip_prefix(b"Selected GCC installation: ")) else {
        return Some("clang finds no GCC, and so no C++ headers; install g++".into());
    };
    let gcc = gcc.to_str_lossy();
    let release = Path::new(&*gcc).file_name()?.to_str()?.split('.').next()?;
    Some(format!(
        "clang takes its C++ headers from the GCC in {gcc}, which has none; install \
         libstdc++-{release}-dev (libstdc++-devel with dnf), or name another GCC with \
         --gcc-install-dir or --gcc-toolchain"
    ))
}
