//! `fatctl thin`.

use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, Seek, SeekFrom, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use indicatif::HumanBytes;

use super::fatbin::device::{Device, Selection, parse_target};
use super::fatbin::input::Input;
use super::progress;
use super::terminal::{count, printable};
use crate::atomic::{self, Symlink};
use crate::formats::{self, Bundle, Format};
use crate::toolchain::TargetId;

/// Keep only the code for some GPUs
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("destination").required(true))]
pub struct Command {
    /// A program, library, object, archive or bundle
    file: PathBuf,
    /// The GPUs to keep, such as gfx90a or gfx90a:xnack-
    #[arg(long = "target", value_name = "ID", value_delimiter = ',', value_parser = parse_target, required = true)]
    targets: Vec<TargetId>,
    /// Where to write the result
    #[arg(short, long, value_name = "FILE", group = "destination")]
    output: Option<PathBuf>,
    /// Replace the file itself, in one step
    #[arg(long, group = "destination")]
    in_place: bool,
}

/// What thinning did to the bundles.
#[derive(Default)]
struct Tally {
    dropped: usize,
    /// Bundles that had code for none of the GPUs.
    emptied: usize,
}

impl Command {
    pub fn run(self) -> Result<ExitCode> {
        let input = Input::open(&self.file)?;
        let metadata = fs::metadata(&self.file).with_context(|| input.name())?;
        let destination = self.output.as_ref().unwrap_or(&self.file);
        let is_input = fs::canonicalize(destination).ok() == fs::canonicalize(&self.file).ok();
        ensure!(
            self.in_place || !is_input || !metadata.is_file(),
            "{} is the input; to replace it, say --in-place",
            printable(destination)
        );
        ensure!(
            !self.in_place || metadata.is_file(),
            "{} is not a regular file; name an output with -o",
            input.name()
        );

        let (name, mode) = (printable(destination), metadata.mode() & 0o777);
        let written = atomic::write_with(destination, Symlink::Follow, mode, |out| {
            let (tally, thinned) = self.thin(&input, out).with_context(|| input.name())?;
            let size = out.seek(SeekFrom::End(0)).map_err(formats::Error::Write)?;
            if self.in_place {
                take_over(out.get_ref(), &metadata).map_err(formats::Error::Write)?;
            }
            anyhow::Ok((tally, thinned, size))
        });
        let (tally, thinned, size) = match written {
            Err(error) if error.is::<io::Error>() => {
                return Err(error.context(format!("cannot write {name}")));
            }
            written => written?,
        };

        let (before, after) = (HumanBytes(input.size), HumanBytes(size));
        match tally.dropped {
            0 => anstream::eprintln!("{name}: no code for another GPU, so it stays at {after}"),
            _ => anstream::eprintln!("{name}: {before} -> {after}"),
        }
        if tally.emptied > 0 {
            let bundles = count(tally.emptied, "bundle");
            anstream::eprintln!(
                "fatctl: warning: {bundles} had no code for these GPUs, and now none at all; \
                 `fatctl inspect --runs-on` says which"
            );
        }
        if thinned.lost_note_segment {
            anstream::eprintln!(
                "fatctl: note: a note segment made way for the split; debuggers still find the \
                 build id in the file, but not in a core dump"
            );
        }
        Ok(ExitCode::SUCCESS)
    }

    fn thin(
        &self,
        input: &Input,
        out: &mut (impl Write + Seek),
    ) -> Result<(Tally, formats::Thinned)> {
        let bar = progress::bar(input.size, "Thinning");
        let (mut selection, mut tally) = (Selection::new(&self.targets), Tally::default());
        let mut choose = |bundle: &Bundle| {
            input.contents.release();
            bar.inc(bundle.stored.len() as u64);
            let mut devices = Device::all(bundle)?;
            let before = devices.len();
            selection.narrow(&mut devices);
            if bundle.format != Format::Bare {
                tally.dropped += before - devices.len();
                tally.emptied += usize::from(before > 0 && devices.is_empty());
            }
            let mut keep: Vec<_> = bundle.entries.iter().map(|entry| entry.is_host()).collect();
            devices.iter().for_each(|device| keep[device.index] = true);
            Ok(keep)
        };
        let thinned = formats::thin(&input.contents, &mut choose, out)?;
        selection.check()?;
        Ok((tally, thinned))
    }
}

/// Gives `new` the owner and the mode of `old`, and syncs it, since it replaces the only copy.
fn take_over(new: &File, old: &Metadata) -> io::Result<()> {
    // Under another owner, the set-id bits would grant that owner's rights.
    let same_owner = fchown(new, Some(old.uid()), Some(old.gid())).is_ok();
    let mode = old.mode() & if same_owner { 0o7777 } else { 0o777 };
    new.set_permissions(Permissions::from_mode(mode))?;
    new.sync_all()
}
