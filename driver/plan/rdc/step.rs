//! The parts of a device link that fatcc does itself.

use std::collections::BTreeSet;
use std::io::Cursor;

use anyhow::{Context, Result, bail, ensure};

use super::choice::{self, BUNDLE_SYMBOL, HANDLE_SYMBOL, Unit};
use super::objects::{Object, Stored};
use crate::formats::{self, Contents, Member};
use crate::plan::link::inputs::{LinkFile, LinkInputs};
use crate::plan::{Artifact, Launcher, Outcome};
use crate::toolchain::{Capability, TargetId};

#[derive(Clone, Debug)]
pub enum Step {
    /// Gives bitcode this name for its source.
    Rename(Vec<u8>),
    Unbundle(Unbundle),
    /// Puts the fat binary (input 1) into the hollow stub (input 0).
    Stub,
    /// Makes an object or an archive fit for the host's linker.
    Host {
        file: LinkFile,
        strips: bool,
    },
    /// Writes a static library of the inputs' objects.
    Archive {
        files: Vec<LinkFile>,
        contents: Keep,
    },
}

/// How much of an rdc object is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keep {
    All,
    /// The device code may stay only where the host's linker ignores it.
    Linkable,
    Host,
}

/// Reads the link's files. Writes a stub without its fat binary if there is a host, then for each
/// GPU an archive of the bitcode that lld must link and, unless it `takes_all`, one of the bitcode
/// that it may.
#[derive(Clone, Debug)]
pub struct Unbundle {
    pub inputs: LinkInputs,
    pub gpus: Vec<TargetId>,
    pub takes_all: bool,
    /// Whether clang compiles sources afterwards, so that the host may take any archive's member.
    pub has_later_sources: bool,
    /// `None` in a link of device code alone.
    pub host_triple: Option<String>,
    /// The release of clang, whose lld links the bitcode.
    pub release: u32,
}

impl Step {
    pub fn verb(&self) -> &'static str {
        match self {
            Self::Unbundle(_) | Self::Host { .. } => "unbundle",
            Self::Rename(_) => "rename",
            Self::Stub => "embed",
            Self::Archive { .. } => "archive",
        }
    }

    pub fn run(&self, inputs: &[Artifact], launcher: &dyn Launcher) -> Result<Outcome> {
        let contents = inputs.iter().map(Artifact::read).collect::<Result<Vec<_>>>()?;
        let bytes = match (self, &contents[..]) {
            (Self::Unbundle(step), _) => {
                return step.run(&contents, launcher).map(Outcome::success);
            }
            (Self::Rename(name), [bitcode]) => match formats::with_source_name(bitcode, name) {
                Some(renamed) => renamed,
                None => {
                    launcher.explain("kept the source's path: the bitcode has an unknown form");
                    return Ok(Outcome::success(inputs.to_vec()));
                }
            },
            (Self::Stub, [hollow, bundle]) => {
                let symbols = formats::global_symbols(hollow)?;
                stub(hollow, bundle, symbols.iter().map(|symbol| symbol.name))?
            }
            (Self::Host { file, strips }, [whole]) => {
                let stored = Stored::all(std::slice::from_ref(file), &contents)?;
                let keep = if *strips { Keep::Host } else { Keep::Linkable };
                match &stored[..] {
                    [object] if !formats::is_archive(whole) => kept(object, keep)?.to_vec(),
                    _ => archive_of(&stored, keep)?,
                }
            }
            (Self::Archive { files, contents: keep }, _) => {
                archive_of(&Stored::all(files, &contents)?, *keep)?
            }
            _ => bail!("a job of fatcc's own has the wrong inputs; please report this"),
        };
        Ok(Outcome::success(vec![launcher.keep(bytes)?]))
    }
}

impl Unbundle {
    fn run(&self, contents: &[Contents], launcher: &dyn Launcher) -> Result<Vec<Artifact>> {
        let stored = Stored::all(&self.inputs.files, contents)?;
        let objects = Object::all(&stored)?;
        let mut outputs = Vec::new();
        let units = match &self.host_triple {
            Some(triple) => {
                let mut units = choice::units(&objects, &self.inputs.roots)?;
                if self.has_later_sources && !self.takes_all {
                    units.iter_mut().for_each(|unit| unit.is_taken |= unit.object.is_static());
                }
                outputs.push(launcher.keep(self.hollow_stub(&units, triple)?)?);
                units
            }
            None => choice::all_units(&objects),
        };
        for gpu in &self.gpus {
            let choice = choice::choose(&units, gpu, self.takes_all)?;
            outputs.push(launcher.keep(self.bitcode_archive(&choice.eager, gpu)?)?);
            if !self.takes_all {
                outputs.push(launcher.keep(self.bitcode_archive(&choice.lazy, gpu)?)?);
            }
        }
        Ok(outputs)
    }

    /// A member that lacks a GPU gets no symbols, so the host cannot take it unnoticed.
    fn hollow_stub(&self, units: &[Unit], host_triple: &str) -> Result<Vec<u8>> {
        let objects = || units.iter().map(|unit| unit.object);
        let complete =
            objects().filter(|it| self.gpus.iter().all(|gpu| it.code_for(gpu).is_some()));
        let used = complete.flat_map(|object| &object.symbols).filter(|it| !it.is_defined);
        let host = match objects().find(|object| formats::is_elf(object.host)) {
            Some(object) => Contents::Borrowed(object.host),
            None => Contents::Owned(formats::empty_object(host_triple)?),
        };
        stub(&host, b"", used.map(|symbol| symbol.name))
    }

    fn bitcode_archive(&self, objects: &[&Object], gpu: &TargetId) -> Result<Vec<u8>> {
        let mut members = Vec::new();
        for object in objects {
            for &bitcode in object.code_for(gpu).unwrap_or_default() {
                let release = formats::bitcode_release(bitcode).unwrap_or(self.release);
                let states_version = Capability::StatesCodeObjectVersion.is_in(release);
                ensure!(
                    release == self.release || (release < self.release && states_version),
                    "'{}' comes from clang {release}, whose device code clang {} cannot link; \
                     link with FATCC_CLANG=clang-{release}, or compile it again",
                    object.stored.title(),
                    self.release
                );
                members.push((object.stored.name(), Contents::Borrowed(bitcode)));
            }
        }
        archive(members)
    }
}

/// An object that gives the fat binary and its handle those of `names` that are theirs.
fn stub<'a>(host: &[u8], bundle: &[u8], names: impl Iterator<Item = &'a [u8]>) -> Result<Vec<u8>> {
    let names: BTreeSet<_> = names.filter_map(|name| str::from_utf8(name).ok()).collect();
    let starting = |start| Vec::from_iter(names.iter().filter(|name| name.starts_with(start)));
    Ok(formats::stub_object(host, bundle, &starting(BUNDLE_SYMBOL), &starting(HANDLE_SYMBOL))?)
}

fn kept<'a>(object: &'a Stored, keep: Keep) -> Result<Contents<'a>> {
    let (host, entries) = object.parts()?;
    Ok(match keep {
        Keep::All => Contents::Borrowed(&object.bytes),
        Keep::Host if !entries.is_empty() && formats::is_elf(host) => Contents::Owned(
            formats::without_rdc_entries(host)
                .with_context(|| format!("in '{}'", object.title()))?,
        ),
        Keep::Host | Keep::Linkable => Contents::Borrowed(host),
    })
}

fn archive_of(objects: &[Stored], keep: Keep) -> Result<Vec<u8>> {
    let members = objects.iter().map(|object| Ok((object.name(), kept(object, keep)?)));
    archive(members.collect::<Result<_>>()?)
}

fn archive(members: Vec<(std::ffi::OsString, Contents)>) -> Result<Vec<u8>> {
    let members = members.iter().map(|(name, it)| Member { name, bytes: Contents::Borrowed(it) });
    let mut out = Cursor::new(Vec::new());
    formats::write_archive(&mut out, &members.collect::<Vec<_>>())
        .context("cannot make an archive of the objects; build or copy them again")?;
    Ok(out.into_inner())
}
