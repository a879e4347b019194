//! The default report: one row for each GPU.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;

use anyhow::Result;
use indicatif::HumanBytes;

use super::report::Report;
use crate::ctl::fatbin::code::Code;
use crate::ctl::fatbin::input::{Found, Input};
use crate::ctl::terminal::{aligned, count, printable};
use crate::formats::Format;

#[derive(Default)]
pub struct Summary {
    rows: BTreeMap<String, Row>,
    compressed: usize,
    /// The kpack archives that hold the code.
    archives: BTreeSet<String>,
}

#[derive(Default)]
struct Row {
    kinds: BTreeSet<String>,
    size: u64,
    /// Its bytes in the file. A compressed bundle's are shared out by unpacked size.
    stored: f64,
    kernels: Option<usize>,
    bundles: usize,
}

impl Report for Summary {
    fn bundle(&mut self, _out: &mut dyn Write, found: &Found) -> Result<()> {
        let bundle = found.bundle;
        self.compressed += usize::from(matches!(
            bundle.format,
            Format::Compressed(_) | Format::Kpack { is_compressed: true }
        ));
        self.archives.extend(found.storage.archives.iter().map(printable));
        let ratio = found.storage.size as f64 / found.storage.unpacked_size.max(1) as f64;
        for device in &found.devices {
            let code = Code::of(device, bundle.format)?;
            let kernels = code.kernel_count()?;
            let row = self.rows.entry(device.name.clone()).or_default();
            row.kinds.insert(code.kind);
            row.size += device.bytes.len() as u64;
            row.stored += device.bytes.len() as f64 * ratio;
            row.kernels = [row.kernels, kernels].into_iter().flatten().reduce(|a, b| a + b);
            row.bundles += 1;
        }
        Ok(())
    }

    fn verdict(&mut self, out: &mut dyn Write, input: &Input) -> Result<bool> {
        let (size, bundles) = (HumanBytes(input.size), count(input.bundles, "bundle"));
        write!(out, "{}: {size}, {bundles}", input.name())?;
        match self.compressed {
            0 => writeln!(out)?,
            all if all == input.bundles => writeln!(out, ", compressed")?,
            some => writeln!(out, ", {some} compressed")?,
        }
        let heading = ["GPU", "CODE", "SIZE", "SHARE", "KERNELS", "BUNDLES"].map(String::from);
        let rows = self.rows.iter().map(|(name, row)| {
            [
                printable(name),
                Vec::from_iter(row.kinds.iter().map(String::as_str)).join(","),
                HumanBytes(row.size).to_string(),
                format!("{:.1}%", 100.0 * row.stored / input.size as f64),
                row.kernels.map_or("-".into(), |kernels| kernels.to_string()),
                row.bundles.to_string(),
            ]
        });
        let mut table: Vec<_> = [heading].into_iter().chain(rows).collect();
        if input.bundles == 1 {
            table.iter_mut().for_each(|[.., bundles]| bundles.clear());
        }
        for line in aligned(&table, 2..table[0].len()) {
            writeln!(out, "  {line}")?;
        }
        for archive in self.archives.iter().filter(|archive| **archive != input.name()) {
            writeln!(out, "  from {archive}")?;
        }
        Ok(true)
    }
}
