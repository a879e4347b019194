//! Walks the bundles of a file that the user named, into archives too.

use std::ffi::OsStr;
use std::path::Path;

use anyhow::{Context, Result};
use indicatif::ProgressBar;

use super::device::{Device, Selection};
use crate::ctl::progress;
use crate::ctl::terminal::printable;
use crate::formats::{self, Bundle, Contents, Entry, Format, Payload};
use crate::toolchain::TargetId;

pub struct Input<'a> {
    pub path: &'a Path,
    pub contents: Contents<'a>,
    /// The size of the file; after a walk, with that of a thin archive's members.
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
    /// Where it starts in the file, or in the member.
    pub offset: u64,
    pub bundle: &'a Bundle<'a>,
    /// The entries for the GPUs that the user asked about.
    pub devices: Vec<Device<'a>>,
}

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
        let mut scan = |member: Option<&OsStr>, bytes: &[u8]| {
            formats::check_not_lto(bytes)?;
            for_each_bundle(bytes, &mut |bundle| {
                *bundles += 1;
                let mut devices = Device::all(bundle)?;
                selection.narrow(&mut devices);
                let offset = formats::offset_in(bytes, bundle.stored);
                visit(&Found { path, member, number: *bundles, offset, bundle, devices })?;
                bar.inc(bundle.stored.len() as u64);
                contents.release();
                Ok(())
            })
        };
        let mut scan_all = || {
            if !formats::is_archive(contents) {
                return scan(None, contents);
            }
            for member in formats::archive_members(path, contents)? {
                let formats::Member { name, bytes } = member?;
                if !matches!(bytes, Contents::Borrowed(_)) {
                    *size += bytes.len() as u64;
                }
                scan(Some(name), &bytes).with_context(|| format!("member {}", printable(name)))?;
            }
            Ok(())
        };
        scan_all().and_then(|()| selection.check()).with_context(|| self.name())
    }
}

/// As [`formats::for_each_bundle`], but bare OpenCL bitcode, SPIR-V or PTX is a bundle of one.
fn for_each_bundle(file: &[u8], visit: &mut dyn FnMut(&Bundle) -> Result<()>) -> Result<()> {
    let module = if formats::is_elf(file) { None } else { Payload::module(file)? };
    let Some(module) = module else { return formats::for_each_bundle(file, visit) };
    let entries = vec![Entry { id: &module.target, payload: file }];
    visit(&Bundle { format: Format::Bare, entries, stored: file, unpacked: file })
}
