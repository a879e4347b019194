//! A file's bytes, divided in several ways. This is also the JSON.

use std::cmp::Reverse;
use std::collections::HashMap;

use bstr::{BString, ByteSlice};
use serde::Serialize;

use super::census::{Census, KernelTotals};
use crate::ctl::fatbin::input::Input;
use crate::demangle::{signature, source_name, template_of};

/// All but `size`, `host_size` and what is saved count unpacked bytes.
#[derive(Serialize)]
pub struct Breakdown {
    pub file: String,
    pub size: u64,
    /// All that is not in a bundle.
    pub host_size: u64,
    pub device_size: u64,
    pub debug_size: u64,
    /// Of the kernels whose code an earlier one for the same GPU has too.
    pub duplicate_size: u64,
    pub saved_by_compression: Option<u64>,
    pub gpus: Vec<Gpu>,
    pub sections: Vec<Part>,
    pub kernels: Vec<Part>,
    pub templates: Vec<Part>,
    pub duplicates: Vec<Part>,
}

#[derive(Serialize)]
pub struct Gpu {
    pub target: String,
    pub size: u64,
    pub debug_size: u64,
    /// By `fatctl thin` for this GPU alone.
    pub saved_by_thin: u64,
}

#[derive(Serialize)]
pub struct Part {
    pub name: String,
    pub size: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub count: Option<u64>,
}

impl Breakdown {
    pub fn new(census: &Census, input: &Input, top: usize) -> Self {
        let gpus = census.gpus.iter().map(|(target, gpu)| Gpu {
            target: target.clone(),
            size: gpu.size,
            debug_size: gpu.debug,
            saved_by_thin: census.stored.saturating_sub(gpu.stored as u64),
        });
        let mut gpus = Vec::from_iter(gpus);
        gpus.sort_by_key(|gpu| Reverse(gpu.size));
        let sections = census.sections.iter().map(|(name, &size)| (name, size, None));
        let kernels = || census.symbols.iter().map(|(name, &index)| (name, census.kernels[index]));
        let own = kernels().map(|(name, it)| (name, it.size, Some(it.count)));
        let repeats = kernels().map(|(name, it)| (name, it.repeated_size, Some(it.repeats)));
        let templates = templates(kernels());
        let templates = templates.iter().map(|(name, it)| (name, it.size, Some(it.count)));
        Self {
            file: input.path.to_string_lossy().into(),
            size: input.size,
            host_size: input.size.saturating_sub(census.stored),
            device_size: gpus.iter().map(|gpu| gpu.size).sum(),
            debug_size: gpus.iter().map(|gpu| gpu.debug_size).sum(),
            duplicate_size: census.kernels.iter().map(|kernel| kernel.repeated_size).sum(),
            saved_by_compression: census.saved_by_compression(),
            gpus,
            sections: largest(sections, top),
            kernels: largest(own, top),
            templates: largest(templates, top),
            duplicates: largest(repeats, top),
        }
    }
}

fn templates<'a>(
    kernels: impl Iterator<Item = (&'a BString, KernelTotals)>,
) -> HashMap<BString, KernelTotals> {
    let mut templates = HashMap::<_, KernelTotals>::new();
    for (symbol, kernel) in kernels {
        if let Some(template) = template_of(&source_name(&symbol.to_str_lossy())) {
            let totals = templates.entry(template.into()).or_default();
            totals.size += kernel.size;
            totals.count += kernel.count;
        }
    }
    templates
}

/// Each of `parts` has a name or a symbol, a size and a count.
fn largest<'a>(
    parts: impl Iterator<Item = (&'a BString, u64, Option<u64>)>,
    top: usize,
) -> Vec<Part> {
    let mut parts = Vec::from_iter(parts.filter(|&(_, size, _)| size > 0));
    parts.sort_by_key(|&(name, size, _)| (Reverse(size), name));
    let parts = parts.into_iter().take(top);
    parts
        .map(|(name, size, count)| Part { name: signature(&name.to_str_lossy()), size, count })
        .collect()
}
