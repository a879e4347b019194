//! The report of `--json`, written one bundle at a time.

use std::borrow::Cow;
use std::io::{self, Write};

use anyhow::Result;
use serde::Serialize;

use super::code::Code;
use super::names::NameFilter;
use super::report::Report;
use super::runs_on::{Answer, Question};
use crate::ctl::fatbin::input::{Found, Input};
use crate::ctl::terminal::is_control;
use crate::formats::{ArgInfo, Compression, Format, Kernel, Method, arg_info};

/// The one document that holds the bundles of all files. It starts with its first bundle.
#[derive(Default)]
pub struct Document {
    is_open: bool,
}

impl Document {
    fn push(&mut self, out: &mut dyn Write, bundle: &BundleJson) -> Result<()> {
        out.write_all(if self.is_open { b",\n" } else { b"{\"bundles\":[\n" })?;
        self.is_open = true;
        // JSON itself asks only for the lowest control characters to be escaped.
        let text = serde_json::to_string(bundle)?;
        let mut done = 0;
        for (at, control) in text.char_indices().filter(|&(_, character)| is_control(character)) {
            write!(out, "{}\\u{:04x}", &text[done..at], u32::from(control))?;
            done = at + control.len_utf8();
        }
        Ok(out.write_all(&text.as_bytes()[done..])?)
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
    #[serde(skip_serializing_if = "Option::is_none")]
    arg_info: Option<Vec<ArgInfo<'a>>>,
}

pub struct Listing<'a> {
    pub document: &'a mut Document,
    pub names: NameFilter<'a>,
    pub question: Option<Question<'a>>,
}

impl Report for Listing<'_> {
    fn bundle(&mut self, out: &mut dyn Write, found: &Found) -> Result<()> {
        let bundle = found.bundle;
        let mut picked = Vec::new();
        for device in &found.devices {
            let mut code = Code::of(device, bundle.format)?;
            picked.push((device, self.names.pick(&mut code)?.unwrap_or_default().1, code));
        }
        let describe =
            |kernel| KernelJson { name: Kernel::name(kernel), kernel, arg_info: arg_info(kernel) };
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
        self.document.push(out, &json)
    }

    fn verdict(&mut self, _out: &mut dyn Write, input: &Input) -> Result<bool> {
        self.names.check(input)?;
        Ok(self.question.as_ref().is_none_or(Question::all_run))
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
