//! Whether a command's first word names a compiler or an input.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use object::elf::{DF_1_PIE, DT_FLAGS_1, ET_EXEC, FileHeader32, FileHeader64, PT_INTERP};
use object::read::elf::{Dyn, FileHeader, ProgramHeader};
use object::{Endianness, FileKind};

use super::translate::is_for_linker;
use crate::formats::{self, Contents};
use crate::invocation::{Environment, Language};
use crate::toolchain::{is_script, search_dirs};

/// The programs that the first word may mean, in the order of `PATH`. There are none if it is an
/// option or an input.
///
/// `is_compilers_name` tells the names that a stray text file in the working directory cannot hide.
pub fn programs(
    argv: &[OsString],
    environment: &Environment,
    is_compilers_name: fn(&OsStr) -> bool,
) -> Result<Vec<PathBuf>> {
    let Some(word) = argv.first() else { return Ok(Vec::new()) };
    let path = Path::new(word);
    if matches!(word.as_bytes(), [] | [b'-' | b'@', ..])
        || Language::from_extension(path) != Language::LinkerInput
        || is_for_linker(path)
    {
        return Ok(Vec::new());
    }
    let is_path = word.as_bytes().contains(&b'/');
    let found = match content(path) {
        Content::Program if is_path => vec![path.to_owned()],
        _ if is_path => Vec::new(),
        Content::ForLinker => Vec::new(),
        Content::Other if !is_compilers_name(word) => Vec::new(),
        _ => on_path(word, environment),
    };
    // With that option, an input is looked for elsewhere.
    let is_moved = argv.iter().any(|word| word.as_bytes().starts_with(b"-working-directory"));
    let is_file = path.metadata().is_ok_and(|meta| !meta.is_dir() || !is_compilers_name(word));
    if found.is_empty() && !is_file && !is_moved {
        let place = if is_path { "there" } else { "of that name on PATH" };
        bail!(
            "no such file or directory: '{}', and no compiler {place}; install it or correct the name",
            path.display()
        );
    }
    Ok(found)
}

/// Each program of this name, in the order in which a shell would try them.
pub fn on_path(name: &OsStr, environment: &Environment) -> Vec<PathBuf> {
    let usual = || std::env::join_paths(search_dirs(environment)).ok();
    let dirs = environment.get("PATH").map(OsStr::to_owned).or_else(usual);
    which::which_in_all(name, dirs, &environment.cwd).into_iter().flatten().collect()
}

enum Content {
    /// There is no such file, or it is a directory.
    Nothing,
    Program,
    /// An object, an archive, a shared library or bitcode.
    ForLinker,
    /// Such as a linker script or a pipe.
    Other,
}

/// A file's mode says nothing here: libraries are executable, as is every file on some disks.
fn content(path: &Path) -> Content {
    match path.metadata() {
        Ok(meta) if meta.is_file() => {}
        Ok(meta) if !meta.is_dir() => return Content::Other,
        _ => return Content::Nothing,
    }
    // A program that cannot be read may still be run, and an input could not be used.
    if is_script(path) || File::open(path).is_err() {
        return Content::Program;
    }
    let Ok(bytes) = Contents::open(path) else { return Content::Other };
    let is_program = match FileKind::parse(&*bytes) {
        Ok(FileKind::Elf32) => is_elf_program::<FileHeader32<Endianness>>(&bytes),
        Ok(FileKind::Elf64) => is_elf_program::<FileHeader64<Endianness>>(&bytes),
        _ if formats::is_archive(&bytes) || formats::is_bitcode(&bytes) => Ok(false),
        _ => return Content::Other,
    };
    if is_program.unwrap_or(false) { Content::Program } else { Content::ForLinker }
}

/// A position-independent program has a shared library's type, but an interpreter or a flag too.
fn is_elf_program<Header: FileHeader>(bytes: &[u8]) -> object::Result<bool> {
    let header = Header::parse(bytes)?;
    let endian = header.endian()?;
    if header.e_type(endian) == ET_EXEC {
        return Ok(true);
    }
    let marks_program = |entry: &Header::Dyn| {
        entry.d_tag(endian).into() == DT_FLAGS_1
            && entry.d_val(endian).into() & u64::from(DF_1_PIE) != 0
    };
    for segment in header.program_headers(endian, bytes)? {
        if segment.p_type(endian) == PT_INTERP
            || segment.dynamic(endian, bytes)?.unwrap_or_default().iter().any(marks_program)
        {
            return Ok(true);
        }
    }
    Ok(false)
}
