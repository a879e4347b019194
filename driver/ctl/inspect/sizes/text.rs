//! A breakdown for the terminal.

use std::io::{self, Write};

use indicatif::HumanBytes;

use super::breakdown::{Breakdown, Gpu, Part};
use crate::ctl::table::{Table, share};
use crate::ctl::terminal::{printable, shortened};

pub fn print(breakdown: &Breakdown, out: &mut dyn Write) -> io::Result<()> {
    let Breakdown { size, host_size, device_size, .. } = *breakdown;
    let (file, stored) = (printable(&breakdown.file), size - host_size);
    write!(out, "{file}: {}, of which {} is device code", bytes(size), bytes(stored))?;
    if device_size > stored {
        write!(out, " ({} unpacked)", bytes(device_size))?;
    }
    writeln!(out)?;
    let gpu = |gpu: &Gpu| {
        let (debug, thinned) =
            (share(gpu.debug_size, gpu.size), size - gpu.saved_by_thin.min(size));
        [bytes(gpu.size), share(gpu.size, device_size), debug, bytes(thinned), gpu.target.clone()]
    };
    let section = |it: &Part| [bytes(it.size), share(it.size, device_size), it.name.clone()];
    let kernels = |title: &str, [counted, named]: [&'static str; 2], parts: &[Part]| {
        let row = |it: &Part| {
            let count = it.count.unwrap_or_default().to_string();
            [bytes(it.size), share(it.size, device_size), count, shortened(&it.name)]
        };
        Table::new(title, (["Size", "Share", counted, named], 3), parts.iter().map(row))
    };
    let gpu_columns = (["Size", "Share", "Debug", "File if thinned", "GPU"], 4);
    let tables = [
        Table::new("GPUs", gpu_columns, breakdown.gpus.iter().map(gpu)),
        Table::new(
            "Sections",
            (["Size", "Share", "Section"], 2),
            breakdown.sections.iter().map(section),
        ),
        kernels("Kernels, over all GPUs", ["Copies", "Kernel"], &breakdown.kernels),
        kernels("Template families", ["Kernels", "Template"], &breakdown.templates),
        kernels("Code that one GPU has again", ["Repeats", "First in"], &breakdown.duplicates),
        savings(breakdown),
    ];
    tables.iter().try_for_each(|table| table.print(out))
}

fn savings(breakdown: &Breakdown) -> Table {
    let stored = (breakdown.size - breakdown.host_size) as f64;
    let in_file =
        |size: u64| (size as f64 * (stored / breakdown.device_size as f64).min(1.0)) as u64;
    let mut savings = vec![
        (
            breakdown.saved_by_compression.unwrap_or(0),
            "compression: build with --offload-compress (clang 19 or later)".to_owned(),
        ),
        (
            in_file(breakdown.debug_size),
            "no debug information for the GPUs: build with -Xarch_device -g0".into(),
        ),
        (
            in_file(breakdown.duplicate_size),
            "no repeated kernels: instantiate each in one file, and once for equal types".into(),
        ),
    ];
    if let [largest, _, ..] = &breakdown.gpus[..] {
        let advice = format!("one GPU alone: fatctl thin --target {}", largest.target);
        savings.push((largest.saved_by_thin, advice));
    }
    savings.retain(|&(saved, _)| saved > breakdown.size / 200);
    savings.sort_by_key(|&(saved, _)| std::cmp::Reverse(saved));
    let rows = savings.into_iter().map(|(it, how)| [bytes(it), share(it, breakdown.size), how]);
    Table::new("What each of these would save", (["About", "Of file", "Remedy"], 2), rows)
}

fn bytes(size: u64) -> String {
    HumanBytes(size).to_string()
}
