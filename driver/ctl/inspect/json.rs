//! The report of `--json`, written one bundle at a time.

use std::borrow::Cow;
use std::io::{self, Write};

use anyhow::Result;
use serde::Serialize;

use super::names::NameFilter;
use super::order::Order;
use super::report::Report;
use super::runs_on::{Answer, Question};
use crate::ctl::fatbin::code::Code;
use crate::ctl::fatbin::figures::Figures;
use crate::ctl::fatbin::input::{Found, Input};
use crate::ctl::fatbin::occupancy::Limit;
use crate::ctl::terminal::write_json;
use crate::formats::{ArgInfo, Compression, Format, Kernel, Method, arg_info};

/// The one document that holds what all files have. It starts with its first item.
#[derive(Default)]
pub struct Document {
    is_open: bool,
}

impl Document {
    /// Adds to its one list, which has this `key`.
    pub fn push(
        &mut self,
        out: &mut dyn Write,
        key: &str,
        item: &impl Serialize,
    ) -> io::Result<()> {
        if self.is_open { out.write_all(b",\n") } else { writeln!(out, "{{\"{key}\":[") }?;
        self.is_open = true;
        write_json(out, item)
    }

    pub fn close(self, out: &mut dyn Write) -> io::Result<()> {
        if self.is_open { out.write_all(b"\n]}\n") } else { Ok(()) }
    }
}

#[derive(Serialize)]
struct BundleJson<'a> {
    file: Cow<'a, str>,
    member: Option<Cow<'a, str>>,
    format: &'static str,
    compressed: bool,
    compression: Option<CompressionJson>,
    offset: u64,
    size: u64,
    host: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    runs_on: Option<Answer>,
    entries: Vec<EntryJson<'a>>,
}

#[derive(Serialize)]
struct CompressionJson {
    version: u16,
    method: &'static str,
}

#[derive(Serialize)]
struct EntryJson<'a> {
    id: &'a str,
    target: &'a str,
    size: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    archive: Option<Cow<'a, str>>,
    content: &'static str,
    code_object_version: Option<u32>,
    kernels: Vec<KernelJson<'a>>,
}

#[derive(Serialize)]
struct KernelJson<'a> {
    name: String,
    #[serde(flatten)]
    kernel: &'a Kernel,
    occupancy: Option<u32>,
    occupancy_limit: Option<Limit>,
    #[serde(skip_serializing_if = "Option::is_none")]
    arg_info: Option<Vec<ArgInfo<'a>>>,
}

pub struct Listing<'a> {
    pub document: &'a mut Document,
    pub names: NameFilter<'a>,
    pub question: Option<Question<'a>>,
    /// Of each entry's kernels.
    pub order: Option<Order>,
}

impl Report for Listing<'_> {
    fn bundle(&mut self, out: &mut dyn Write, found: &Found) -> Result<()> {
        let bundle = found.bundle;
        let mut picked = Vec::new();
        for device in &found.devices {
            let mut code = Code::of(device, bundle.format)?;
            let kernels = self.names.pick(&mut code)?.unwrap_or_default().1.into_iter();
            let mut kernels = Vec::from_iter(kernels.map(|kernel| (code.figures(&kernel), kernel)));
            if let Some(order) = self.order {
                order.apply(&mut kernels, |(figures, kernel)| (&kernel.symbol, figures));
            }
            picked.push((device, kernels, code));
        }
        let entries = picked.iter().map(|(device, kernels, code)| EntryJson {
            id: &device.id,
            target: &device.name,
            size: device.bytes.len(),
            archive: found.storage.archives.get(device.index).map(|path| path.to_string_lossy()),
            content: code.content,
            code_object_version: code.version,
            kernels: kernels.iter().map(describe).collect(),
        });
        let (format, compression) = format(bundle.format);
        let json = BundleJson {
            file: found.path.to_string_lossy(),
            member: found.member.map(|name| name.to_string_lossy()),
            format,
            compressed: compression.is_some(),
            compression,
            offset: found.storage.offset,
            size: found.storage.size,
            host: bundle.entries.iter().find(|entry| entry.is_host()).map(|entry| entry.id),
            entries: entries.collect(),
            runs_on: self.question.as_mut().map(|question| question.ask(found)).transpose()?,
        };
        Ok(self.document.push(out, "bundles", &json)?)
    }

    fn verdict(&mut self, _out: &mut dyn Write, input: &Input) -> Result<bool> {
        self.names.check(input)?;
        Ok(self.question.as_ref().is_none_or(Question::all_run))
    }
}

fn describe((figures, kernel): &(Figures, Kernel)) -> KernelJson<'_> {
    let Figures { occupancy, occupancy_limit, .. } = *figures;
    KernelJson {
        name: kernel.name(),
        kernel,
        occupancy,
        occupancy_limit,
        arg_info: arg_info(kernel),
    }
}

fn format(format: Format) -> (&'static str, Option<CompressionJson>) {
    match format {
        Format::Plain => ("binary", None),
        Format::Compressed(Compression { version, method, .. }) => {
            let method = if method == Method::Zlib { "zlib" } else { "zstd" };
            ("binary", Some(CompressionJson { version: version as u16, method }))
        }
        Format::Text { .. } => ("text", None),
        Format::Rdc => ("rdc", None),
        Format::Offload => ("offload-binary", None),
        Format::Kpack { is_compressed } => {
            ("kpack", is_compressed.then_some(CompressionJson { version: 1, method: "zstd" }))
        }
        Format::Bare => ("bare", None),
    }
}
