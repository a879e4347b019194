//! `fatctl bundle`.

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use indicatif::{ProgressBar, ProgressFinish};

use super::fatbin::device::{PORTABLE, TRIPLE, built_for, is_built_for, parse_gpu};
use super::fatbin::input::Input;
use super::terminal::printable;
use crate::atomic::{self, PLAIN_MODE, Symlink};
use crate::formats::{
    self, Compression, Entry, FATBIN_ALIGNMENT, HOST_ID, HeaderVersion, Method, Payload,
};
use crate::toolchain::TargetId;

/// Make a fat binary from code objects
#[derive(clap::Args)]
pub struct Command {
    /// Code objects. An ID, such as gfx90a:xnack-, is checked against the code, and by default read from it
    #[arg(value_name = "[ID=]FILE", required = true)]
    inputs: Vec<OsString>,
    /// Where to write the bundle
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Compress the bundle with zstd
    #[arg(long)]
    compress: bool,
    /// How hard to compress, from 1 to 22 [default: 3]
    #[arg(long, value_name = "LEVEL", requires = "compress", value_parser = clap::value_parser!(i32).range(1..=22))]
    compression_level: Option<i32>,
    /// The version of the compressed header, 2 or 3 [default: 2 up to 4 GiB, which more runtimes read]
    #[arg(long, value_name = "VERSION", requires = "compress", value_parser = clap::value_parser!(u8).range(2..=3))]
    compression_version: Option<u8>,
}

/// A code object whose id has been checked.
struct Checked<'a> {
    input: Input<'a>,
    target: TargetId,
    id: String,
}

impl Command {
    pub fn run(self) -> Result<ExitCode> {
        let inputs = self.inputs.iter().map(|word| check(word)).collect::<Result<Vec<_>>>()?;
        check_together(&inputs)?;
        let devices =
            inputs.iter().map(|code| Entry { id: &code.id, payload: &code.input.contents });
        let host = Entry { id: HOST_ID, payload: b"" };
        let entries: Vec<_> = [host].into_iter().chain(devices).collect();
        ensure!(
            formats::table_size(&entries) as u64 <= FATBIN_ALIGNMENT,
            "the ids of {} code objects outgrow the {FATBIN_ALIGNMENT} bytes that a runtime reads; \
             split them between bundles, or use generic targets",
            inputs.len()
        );
        atomic::write_with(&self.output, Symlink::Follow, PLAIN_MODE, |out| {
            self.write(out, &entries)
        })
        .with_context(|| format!("cannot write {}", printable(&self.output)))?;
        Ok(ExitCode::SUCCESS)
    }

    fn write(&self, mut out: impl Write, entries: &[Entry]) -> std::io::Result<()> {
        if !self.compress {
            return formats::write_plain(out, entries, FATBIN_ALIGNMENT);
        }
        // A high level takes minutes, in one call that reports nothing.
        let spinner = ProgressBar::new_spinner()
            .with_message("Compressing")
            .with_finish(ProgressFinish::AndClear);
        spinner.tick();
        spinner.enable_steady_tick(Duration::from_millis(100));
        let version =
            if self.compression_version == Some(3) { HeaderVersion::V3 } else { HeaderVersion::V2 };
        let compression =
            Compression { version, method: Method::Zstd, level: self.compression_level };
        let plain = formats::plain_bundle(entries, FATBIN_ALIGNMENT);
        out.write_all(&formats::compress(&plain, compression)?)
    }
}

/// Splits `[ID=]FILE`. A word that names a file is never split.
fn split(word: &OsStr) -> Result<(Option<TargetId>, &Path)> {
    let bytes = word.as_bytes();
    let equals = bytes.iter().position(|&byte| byte == b'=');
    let Some(at) = equals.filter(|_| !Path::new(word).exists()) else {
        return Ok((None, word.as_ref()));
    };
    let id = String::from_utf8_lossy(&bytes[..at]);
    Ok((Some(parse_gpu(&id)?), OsStr::from_bytes(&bytes[at + 1..]).as_ref()))
}

fn check(word: &OsStr) -> Result<Checked<'_>> {
    let (claimed, path) = split(word)?;
    let input = Input::open(path)?;
    let (target, id) = identify(&input.contents, claimed).with_context(|| input.name())?;
    Ok(Checked { input, target, id })
}

/// The target and the entry id for `bytes`.
fn identify(bytes: &[u8], claimed: Option<TargetId>) -> Result<(TargetId, String)> {
    let payload = Payload::identify(bytes)?;
    if let Payload::CodeObject(code) = &payload {
        code.kernels()?;
    }
    let code = match payload {
        Payload::CodeObject(code) if code.is_linked() => code,
        Payload::CodeObject(_) | Payload::Bitcode => {
            bail!("no runtime loads unlinked code; link it into a code object first")
        }
        Payload::SpirV if claimed.as_ref().is_some_and(|target| target.processor == PORTABLE) => {
            return Ok((PORTABLE.parse()?, format!("hip-spirv64-amd-amdhsa--{PORTABLE}")));
        }
        Payload::SpirV => bail!(
            "HIP loads only SPIR-V that was built for {PORTABLE}; if this is, say {PORTABLE}=FILE"
        ),
        Payload::Other => {
            bail!("not an AMD GPU code object; `fatctl extract` takes those out of other files")
        }
    };
    let built = built_for(&code);
    ensure!(
        claimed.is_some() || built.gpu().is_some(),
        "fatcc does not know the GPU numbered {:#x}; name it, as in ID=FILE",
        code.machine()
    );
    let target = claimed.unwrap_or_else(|| built.clone());
    ensure!(
        is_built_for(&code, &target),
        "the code is for {built}, not {target}; correct the id, or leave it out"
    );
    let kind = formats::code_object_kind(code.version());
    let id = format!("{kind}-{TRIPLE}{target}");
    Ok((target, id))
}

/// Refuses two entries between which a runtime could not choose.
fn check_together(inputs: &[Checked]) -> Result<()> {
    for (index, later) in inputs.iter().enumerate() {
        for earlier in &inputs[..index] {
            let (first, second) = (&earlier.target, &later.target);
            let are_opposite = first != second && first.features.keys().eq(second.features.keys());
            ensure!(
                first.processor != second.processor || are_opposite,
                "{} ({first}) and {} ({second}) are for the same GPU; leave one out, or build \
                 them with opposite settings of the same features",
                earlier.input.name(),
                later.input.name()
            );
        }
    }
    Ok(())
}
