//! The parts of a device link that fatcc does itself.

use std::collections::BTreeSet;
use std::io::Cursor;

use anyhow::{Context, Result, ensure};

use super::choice::{self, BUNDLE_SYMBOL, Candidate, HANDLE_SYMBOL};
use super::objects::{Object, Stored};
use crate::formats::{self, Contents, Member};
use crate::graph::{Artifact, Builtin, Content, Launcher, of_type, read_all};
use crate::plan::link::LinkFile;
use crate::plan::link::inputs::LinkInputs;
use crate::toolchain::{Capability, TargetId};
use crate::tools::FileType;

pub enum RdcAction {
    /// Gives bitcode this name for its source.
    Rename(Vec<u8>),
    Unbundle(Unbundle),
    /// Puts the fat binary into the hollow stub.
    Stub,
    /// Makes an object or an archive fit for the host's linker.
    Host {
        file: LinkFile,
        keep: Keep,
    },
    /// Writes a static library of the inputs' objects.
    Archive {
        files: Vec<LinkFile>,
        keep: Keep,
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

impl Builtin for RdcAction {
    fn verb(&self) -> &'static str {
        match self {
            Self::Unbundle(_) | Self::Host { .. } => "unbundle",
            Self::Rename(_) => "rename",
            Self::Stub => "embed",
            Self::Archive { .. } => "archive",
        }
    }

    fn run(&self, inputs: &[Artifact], launcher: &dyn Launcher) -> Result<Vec<Content>> {
        let contents = read_all(inputs)?;
        let bytes = match self {
            Self::Unbundle(unbundle) => return unbundle.run(&contents, launcher),
            Self::Rename(name) => {
                let bitcode = contents.first().map_or(&[][..], |bitcode| bitcode);
                formats::with_source_name(bitcode, name).unwrap_or_else(|| {
                    launcher.explain("kept the source's path: the bitcode has an unknown form");
                    bitcode.to_vec()
                })
            }
            Self::Stub => {
                let hollow = of_type(inputs, FileType::Object)?.read()?;
                let (bundle, symbols) =
                    (of_type(inputs, FileType::Bundle)?, formats::global_symbols(&hollow)?);
                stub(&hollow, &bundle.read()?, symbols.iter().map(|symbol| symbol.name))?
            }
            Self::Host { file, keep } => {
                match &Stored::all(std::slice::from_ref(file), &contents)?[..] {
                    [object] if !contents.iter().any(|file| formats::is_archive(file)) => {
                        kept(object, *keep)?.to_vec()
                    }
                    members => archive_of(members, *keep)?,
                }
            }
            Self::Archive { files, keep } => archive_of(&Stored::all(files, &contents)?, *keep)?,
        };
        Ok(vec![launcher.keep(bytes)?])
    }
}

impl Unbundle {
    fn run(&self, contents: &[Contents], launcher: &dyn Launcher) -> Result<Vec<Content>> {
        let stored = Stored::all(&self.inputs.files, contents)?;
        let objects = Object::all(&stored)?;
        let mut outputs = Vec::new();
        let candidates = match &self.host_triple {
            Some(triple) => {
                let mut candidates = choice::candidates(&objects, &self.inputs.roots)?;
                if self.has_later_sources && !self.takes_all {
                    for candidate in &mut candidates {
                        candidate.is_taken |= candidate.object.is_static();
                    }
                }
                outputs.push(launcher.keep(self.hollow_stub(&candidates, triple)?)?);
                candidates
            }
            None => choice::all_candidates(&objects),
        };
        for gpu in &self.gpus {
            let choice = choice::choose(&candidates, gpu, self.takes_all)?;
            outputs.push(launcher.keep(self.bitcode_archive(&choice.eager, gpu)?)?);
            if !self.takes_all {
                outputs.push(launcher.keep(self.bitcode_archive(&choice.lazy, gpu)?)?);
            }
        }
        Ok(outputs)
    }

    /// The stub without its fat binary. It defines no symbols for a member that lacks a GPU, so the
    /// host's link fails if it takes that member.
    fn hollow_stub(&self, candidates: &[Candidate], host_triple: &str) -> Result<Vec<u8>> {
        let objects = || candidates.iter().map(|candidate| candidate.object);
        let has_all = |object: &&Object| self.gpus.iter().all(|gpu| object.code_for(gpu).is_some());
        let symbols = objects().filter(has_all).flat_map(|object| &object.symbols);
        let host = match objects().find(|object| formats::is_elf(object.host)) {
            Some(object) => Contents::Borrowed(object.host),
            None => Contents::Owned(formats::empty_object(host_triple)?),
        };
        stub(&host, b"", symbols.filter(|symbol| !symbol.is_defined).map(|symbol| symbol.name))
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

/// An object that holds `bundle`, and defines those of `names` that name a fat binary or its handle.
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
    let members = members.iter().map(|(name, own)| Member { name, bytes: Contents::Borrowed(own) });
    let mut out = Cursor::new(Vec::new());
    formats::write_archive(&mut out, &members.collect::<Vec<_>>())
        .context("cannot make an archive of the objects; build or copy them again")?;
    Ok(out.into_inner())
}
