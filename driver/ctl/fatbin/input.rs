//! Walks the bundles of a file that the user named, into archives too.

use std::ffi::OsStr;
use std::path::Path;

use anyhow::{Context, Result};
use indicatif::ProgressBar;

use super::device::{Device, Selection};
use super::kpack::{self, Scattered};
use crate::ctl::progress;
use crate::ctl::terminal::printable;
use crate::formats::{self, Bundle, Contents, Entry, Format, KpackReference, Payload};
use crate::toolchain::TargetId;

pub struct Input<'a> {
    pub path: &'a Path,
    pub contents: Contents<'a>,
    /// The size of the file; after a walk, with that of a thin archive's members, and of its own
    /// code in kpack archives.
    pub size: u64,
    /// How many bundles the walk has found.
    pub bundles: usize,
}

/// A bundle, and where it lies.
pub struct Found<'a> {
    pub path: &'a Path,
    pub member: Option<&'a OsStr>,
    /// Counts from 1, through the whole file.
    pub number: usize,
    pub storage: Storage<'a>,
    pub bundle: &'a Bundle<'a>,
    /// The entries for the GPUs that the user asked about.
    pub devices: Vec<Device<'a>>,
}

/// How a bundle is stored.
pub struct Storage<'a> {
    /// Where it starts in the file, or in the member. It is 0 in kpack archives.
    pub offset: u64,
    pub size: u64,
    pub unpacked_size: u64,
    /// The kpack archive of each entry, if they lie in any.
    pub archives: Vec<&'a Path>,
}

/// Takes each bundle in turn, with the name of the member that holds it.
type Visitor<'v> = &'v mut dyn FnMut(Option<&OsStr>, &Bundle, Storage) -> Result<()>;

impl Found<'_> {
    /// Such as `bundle 2` or `bundle 2 (b.o)`.
    pub fn place(&self) -> String {
        let member = self.member.map(|name| format!(" ({})", printable(name)));
        format!("bundle {}{}", self.number, member.unwrap_or_default())
    }
}

impl<'a> Input<'a> {
    pub fn open(path: &'a Path) -> Result<Self> {
        let contents =
            Contents::open(path).with_context(|| format!("cannot read {}", printable(path)))?;
        Ok(Self { path, size: contents.len() as u64, contents, bundles: 0 })
    }

    pub fn name(&self) -> String {
        printable(self.path)
    }

    /// Shows `visit` every bundle, narrowed to `targets`, under a progress bar for `activity`.
    ///
    /// Only one bundle is in memory at a time.
    pub fn walk(
        &mut self,
        targets: &[TargetId],
        activity: Option<&str>,
        visit: &mut dyn FnMut(&Found) -> Result<()>,
    ) -> Result<()> {
        let bar = activity.map_or_else(ProgressBar::hidden, |what| progress::bar(self.size, what));
        let mut selection = Selection::new(targets);
        let Self { path, contents, size, bundles } = self;
        let scanned = scan(path, contents, size, &mut |member, bundle, storage| {
            *bundles += 1;
            let mut devices = Device::all(bundle)?;
            selection.narrow(&mut devices);
            let size = storage.size;
            visit(&Found { path, member, number: *bundles, storage, bundle, devices })?;
            bar.inc(size);
            contents.release();
            Ok(())
        });
        scanned.and_then(|()| selection.check()).with_context(|| self.name())
    }
}

/// Visits the bundles of any file, and adds to `size` what lies in other files.
fn scan(path: &Path, file: &[u8], size: &mut u64, visit: Visitor) -> Result<()> {
    if formats::is_archive(file) {
        for member in formats::archive_members(path, file)? {
            let formats::Member { name, bytes } = member?;
            if !matches!(bytes, Contents::Borrowed(_)) {
                *size += bytes.len() as u64;
            }
            scan_member(Some(name), &bytes, visit)
                .with_context(|| format!("member {}", printable(name)))?;
        }
    } else if formats::is_kpack(file) {
        for (name, bundle) in kpack::bundles_in(path, file)? {
            scan_scattered(Some(name.as_ref()), &bundle, visit)?;
        }
    } else if let Some(reference) = KpackReference::of(file)? {
        // A small `.hip_fatbin` stays in such a file, but the runtime no longer reads it.
        let archives = kpack::open_archives(path, &reference)?;
        for bundle in kpack::bundles_of(&reference.name, &archives)? {
            *size += bundle.stored_size();
            scan_scattered(None, &bundle, visit)?;
            archives.iter().for_each(kpack::Archive::release);
        }
    } else {
        scan_member(None, file, visit)?;
    }
    Ok(())
}

fn scan_member(name: Option<&OsStr>, bytes: &[u8], visit: Visitor) -> Result<()> {
    formats::check_not_lto(bytes)?;
    for_each_bundle(bytes, &mut |bundle| {
        let storage = Storage {
            offset: formats::offset_in(bytes, bundle.stored),
            size: bundle.stored.len() as u64,
            unpacked_size: bundle.unpacked.len() as u64,
            archives: Vec::new(),
        };
        visit(name, bundle, storage)
    })
}

fn scan_scattered(name: Option<&OsStr>, scattered: &Scattered, visit: Visitor) -> Result<()> {
    scattered.visit(|bundle| {
        let unpacked_size = bundle.entries.iter().map(|entry| entry.payload.len() as u64).sum();
        let (size, archives) = (scattered.stored_size(), scattered.archives());
        visit(name, bundle, Storage { offset: 0, size, unpacked_size, archives })
    })
}

/// As [`formats::for_each_bundle`], but bare OpenCL bitcode, SPIR-V or PTX is a bundle of one.
fn for_each_bundle(file: &[u8], visit: &mut dyn FnMut(&Bundle) -> Result<()>) -> Result<()> {
    let module = if formats::is_elf(file) { None } else { Payload::module(file)? };
    let Some(module) = module else { return formats::for_each_bundle(file, visit) };
    let entries = vec![Entry { id: &module.target, payload: file }];
    visit(&Bundle { format: Format::Bare, entries, stored: file, unpacked: file })
}
