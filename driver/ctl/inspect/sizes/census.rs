//! Adds up a file's bytes, bundle by bundle.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use bstr::{BStr, BString};

use crate::ctl::fatbin::device::Device;
use crate::ctl::fatbin::input::Found;
use crate::formats::{self, Compression, Format, HeaderVersion, Method, Payload};

/// About so many bytes are compressed to foresee what all would come to.
const SAMPLE: u64 = 96 << 20;

/// Stands for a section's name, for what lies in none.
const OUTSIDE: &str = "(headers and padding)";

#[derive(Default)]
pub struct Census {
    file_size: u64,
    /// The bytes that the bundles take in the file.
    pub stored: u64,
    pub gpus: BTreeMap<String, GpuTotals>,
    pub sections: HashMap<BString, u64>,
    /// The index of each symbol in `kernels`.
    pub symbols: HashMap<BString, usize>,
    pub kernels: Vec<KernelTotals>,
    /// The bytes of the bundles that could be compressed, of the sampled ones, and of those afterwards.
    plain: u64,
    sampled: u64,
    compressed: u64,
}

#[derive(Default)]
pub struct GpuTotals {
    pub size: u64,
    /// Its bytes in the file. A compressed bundle's are shared out by unpacked size.
    pub stored: f64,
    pub debug: u64,
    /// For each digest of code, the first kernel that had it.
    firsts: HashMap<u128, usize>,
}

/// Of one symbol, over all GPUs and bundles.
#[derive(Clone, Copy, Default)]
pub struct KernelTotals {
    pub size: u64,
    pub count: u64,
    /// The bytes and the number of the later kernels that have the same code as this one.
    pub repeated_size: u64,
    pub repeats: u64,
}

impl Census {
    pub fn new(file_size: u64) -> Self {
        Self { file_size, ..Self::default() }
    }

    pub fn add(&mut self, found: &Found) -> Result<()> {
        let (storage, bundle) = (&found.storage, found.bundle);
        let mut ratio = storage.size as f64 / storage.unpacked_size.max(1) as f64;
        if bundle.format == Format::Rdc {
            // Its bundle is the whole object, with the host's code.
            let devices = bundle.entries.iter().filter(|entry| !entry.is_host());
            self.stored += devices.map(|entry| entry.payload.len() as u64).sum::<u64>();
            ratio = 1.0;
        } else {
            self.stored += storage.size;
        }
        for device in &found.devices {
            self.add_device(device, ratio)?;
        }
        if bundle.format == Format::Plain {
            self.sample(bundle.stored)?;
        }
        Ok(())
    }

    fn add_device(&mut self, device: &Device, ratio: f64) -> Result<()> {
        let size = device.bytes.len() as u64;
        let whole = |name: &'static str| Ok(vec![(name.as_bytes(), size)]);
        let mut sections = device.ask(|payload| match payload {
            Payload::CodeObject(_) => formats::section_sizes(device.bytes),
            Payload::Bitcode => whole("(bitcode)"),
            Payload::SpirV => whole("(SPIR-V)"),
            Payload::Other => whole("(text or unknown)"),
        })?;
        let gpu = self.gpus.entry(device.name.clone()).or_default();
        gpu.size += size;
        gpu.stored += size as f64 * ratio;
        let inside: u64 = sections.iter().map(|&(_, size)| size).sum();
        sections.extend((inside < size).then(|| (OUTSIDE.as_bytes(), size - inside)));
        for (name, size) in sections {
            if name.starts_with(b".debug_") || name.starts_with(b".rela.debug_") {
                gpu.debug += size;
            }
            // Under -ffunction-sections each function has some of its own.
            let stems = [".text.", ".rela.text.", ".rodata.", ".data."].map(str::as_bytes);
            let stem = stems.into_iter().find(|stem| name.starts_with(stem));
            let name = stem.map_or(name, |stem| &stem[..stem.len() - 1]);
            *self.sections.entry(name.into()).or_default() += size;
        }
        for body in device.kernel_bodies()? {
            let index = self.symbols.get(BStr::new(body.symbol)).copied().unwrap_or_else(|| {
                self.symbols.insert(body.symbol.into(), self.kernels.len());
                self.kernels.push(KernelTotals::default());
                self.kernels.len() - 1
            });
            let size = body.code.len() as u64;
            self.kernels[index].size += size;
            self.kernels[index].count += 1;
            match gpu.firsts.entry(body.digest()) {
                Entry::Vacant(first) => drop(first.insert(index)),
                Entry::Occupied(first) => {
                    self.kernels[*first.get()].repeated_size += size;
                    self.kernels[*first.get()].repeats += 1;
                }
            }
        }
        Ok(())
    }

    /// Compresses whole bundles, evenly through the file.
    fn sample(&mut self, bundle: &[u8]) -> Result<()> {
        let size = bundle.len() as u64;
        self.plain += size;
        let due = self.plain as f64 * SAMPLE as f64 / self.file_size as f64;
        if self.sampled == 0 || (self.sampled + size / 2) as f64 <= due {
            let zstd =
                Compression { version: HeaderVersion::V2, method: Method::Zstd, level: None };
            self.compressed += formats::compress(bundle, zstd)?.len() as u64;
            self.sampled += size;
        }
        Ok(())
    }

    /// `None` if no bundle is plain.
    pub fn saved_by_compression(&self) -> Option<u64> {
        let saved = self.sampled.saturating_sub(self.compressed) as f64;
        (self.sampled > 0).then(|| (saved * self.plain as f64 / self.sampled as f64) as u64)
    }
}
