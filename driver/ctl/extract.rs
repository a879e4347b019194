//! `fatctl extract`.

use std::collections::HashSet;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::fatbin::device::{Device, parse_target};
use super::fatbin::input::{Found, Input};
use super::terminal::printable;
use crate::formats::{Format, Payload};
use crate::toolchain::TargetId;

/// The extension for the text of each comment prefix.
const TEXT_EXTENSIONS: [(&str, &str); 3] = [("//", "hipi"), (";", "ll"), ("#", "s")];

/// Write each code object of a file to a file of its own
#[derive(clap::Args)]
pub struct Command {
    /// A program, library, object, archive, kpack archive or bundle
    file: PathBuf,
    /// Extract only the code for these GPUs, such as gfx90a or gfx90a:xnack-
    #[arg(long = "target", value_name = "ID", value_delimiter = ',', value_parser = parse_target)]
    targets: Vec<TargetId>,
    /// The directory to write to, which is made if need be
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
}

impl Command {
    pub fn run(self) -> Result<ExitCode> {
        let mut input = Input::open(&self.file)?;
        let cannot_write = || format!("cannot write to {}", printable(&self.output));
        // Files wait in a directory of their own, so that a fault late in the input leaves nothing.
        let staging = staging_dir(&self.output).with_context(cannot_write)?;
        let mut names = Vec::new();
        input.walk(&self.targets, Some("Extracting"), &mut |found| {
            let files = name_files(found)?;
            write_all(staging.path(), &files).with_context(cannot_write)?;
            names.extend(files.into_iter().map(|(name, _)| name));
            Ok(())
        })?;

        fs::create_dir_all(&self.output).with_context(cannot_write)?;
        let mut listing = String::new();
        for name in names {
            let path = self.output.join(&name);
            fs::rename(staging.path().join(&name), &path)
                .with_context(|| format!("cannot write {}", printable(&path)))?;
            listing += &(printable(&path) + "\n");
        }
        io::stdout().write_all(listing.as_bytes())?;
        Ok(ExitCode::SUCCESS)
    }
}

/// A temporary directory on the file system on which `output` is, or will be.
fn staging_dir(output: &Path) -> io::Result<TempDir> {
    let output = std::path::absolute(output)?;
    let existing = output.ancestors().find(|dir| dir.exists()).unwrap_or(&output);
    TempDir::with_prefix_in(".fatctl-", existing)
}

/// A name and the contents for each entry, such as `gfx90a_xnack-.3.co` in the third bundle.
fn name_files<'a>(found: &Found<'a>) -> Result<Vec<(String, &'a [u8])>> {
    let mut taken = HashSet::new();
    let files = found.devices.iter().map(|device| {
        let mut stem = format!("{}.{}", safe_stem(&device.name), found.number);
        // Some file systems ignore case.
        if !taken.insert(stem.to_ascii_lowercase()) {
            stem += &format!(".{}", device.index);
        }
        Ok((format!("{stem}.{}", extension(device, found.bundle.format)?), device.bytes))
    });
    files.collect()
}

/// `name` with nothing that a path, a shell or an option parser would act on.
fn safe_stem(name: &str) -> String {
    let is_safe = |at, c: char| c.is_ascii_alphanumeric() || (at > 0 && "+-".contains(c));
    let characters = name.chars().take(100).enumerate();
    let stem: String = characters.map(|(at, c)| if is_safe(at, c) { c } else { '_' }).collect();
    if stem.is_empty() { "_".to_owned() } else { stem }
}

fn extension(device: &Device, format: Format) -> Result<&'static str> {
    let text = TEXT_EXTENSIONS.iter().find(|&&(comment, _)| format == Format::Text { comment });
    Ok(match device.ask(Ok)? {
        Payload::CodeObject(_) => "co",
        Payload::Bitcode => "bc",
        Payload::SpirV => "spv",
        Payload::Other => text.map_or("bin", |&(_, extension)| extension),
    })
}

/// Writes the files on all cores, since copying into the page cache is bound by the processor.
fn write_all(dir: &Path, files: &[(String, &[u8])]) -> io::Result<()> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let write = |share: &[(String, &[u8])]| {
        share.iter().try_for_each(|(name, bytes)| write_mapped(&dir.join(name), bytes))
    };
    std::thread::scope(|scope| {
        let mut shares = files.chunks(files.len().div_ceil(cores).max(1));
        let own = shares.next().unwrap_or_default();
        let spawn = |share| std::thread::Builder::new().spawn_scoped(scope, move || write(share));
        let helpers = shares.map(spawn).collect::<io::Result<Vec<_>>>()?;
        write(own)?;
        helpers.into_iter().try_for_each(|helper| helper.join().expect("writing does not panic"))
    })
}

/// Touches each page first: a write is several times slower if it has to fault them in.
fn write_mapped(path: &Path, bytes: &[u8]) -> io::Result<()> {
    std::hint::black_box(bytes.iter().step_by(4096).fold(0, |sum, byte| sum ^ byte));
    fs::write(path, bytes)
}
