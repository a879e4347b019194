//! The code for one GPU, and which GPUs it serves.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail};

use crate::ctl::terminal::{list, printable};
use crate::formats::{self, Bundle, CodeObject, Entry, EntryId, Format, KernelBody, Payload};
use crate::toolchain::{TargetId, gpus};

/// The target whose SPIR-V the runtime compiles for whatever GPU it finds.
pub const PORTABLE: &str = "amdgcnspirv";

/// What comes before the target id in the name of an instruction set, and in an entry's id.
pub const TRIPLE: &str = "amdgcn-amd-amdhsa--";

/// The kinds of entry that comgr hands to the HIP runtime.
const LOADED_KINDS: [&str; 3] = ["hip", "hipv4", "hcc"];

/// A target id from the command line, alone or as the end of the name that rocminfo prints.
pub fn parse_target(text: &str) -> Result<TargetId> {
    let mut parts = Vec::from_iter(text.strip_prefix(TRIPLE).unwrap_or(text).split(':'));
    let fixed = gpus::by_name(parts[0]).map_or(&[][..], |gpu| gpu.fixed);
    parts.retain(|part| part.strip_suffix(['+', '-']).is_none_or(|name| !fixed.contains(&name)));
    parts.join(":").parse()
}

/// As [`parse_target`], but the id of an entry stands for its GPU too.
pub fn parse_gpu(text: &str) -> Result<TargetId> {
    let whole_id = EntryId(text).target().filter(|_| text.starts_with("hip"));
    parse_target(whole_id.unwrap_or(text))
}

/// An entry that is not the host's.
pub struct Device<'a> {
    /// Its place among the entries of its bundle.
    pub index: usize,
    /// The entry's id; for a bare code object, the name of its instruction set.
    pub id: String,
    /// The target id, or the whole id if that has none.
    pub name: String,
    pub target: Option<TargetId>,
    pub bytes: &'a [u8],
}

/// How closely a device entry's processor fits a GPU. The runtime takes the closest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    Exact,
    Generic,
    Portable,
}

impl<'a> Device<'a> {
    /// The device entries of `bundle`.
    pub fn all(bundle: &Bundle<'a>) -> formats::Result<Vec<Self>> {
        let entries = bundle.entries.iter().enumerate().filter(|(_, entry)| !entry.is_host());
        entries.map(|(index, entry)| Self::new(bundle.format, index, entry)).collect()
    }

    fn new(format: Format, index: usize, entry: &Entry<'a>) -> formats::Result<Self> {
        let mut id = entry.id.to_owned();
        let mut name = entry.target().unwrap_or(entry.id).to_owned();
        if format == Format::Bare
            && let Payload::CodeObject(code) = Payload::identify(entry.payload)?
        {
            name = built_for(&code).to_string();
            id = format!("{TRIPLE}{name}");
        } else if format == Format::Bare {
            name.clone_from(&id);
        }
        Ok(Self { index, id, target: name.parse().ok(), name, bytes: entry.payload })
    }

    /// Asks `question` of the payload, and names the entry if the payload is damaged.
    pub fn ask<T>(&self, question: impl FnOnce(Payload<'a>) -> formats::Result<T>) -> Result<T> {
        let answer = Payload::identify(self.bytes).and_then(question);
        answer.with_context(|| format!("the code for {}", printable(&self.name)))
    }

    /// Only a code object has any.
    pub fn kernel_bodies(&self) -> Result<Vec<KernelBody<'a>>> {
        self.ask(|payload| match payload {
            Payload::CodeObject(_) => formats::kernel_bodies(self.bytes),
            _ => Ok(Vec::new()),
        })
    }

    /// Whether the id has the one spelling that the runtime looks for in a fat binary.
    pub fn has_loadable_id(&self) -> bool {
        self.name == PORTABLE
            || LOADED_KINDS.iter().any(|kind| self.id == format!("{kind}-{TRIPLE}{}", self.name))
    }

    /// How the processor fits `gpu`, whatever the features.
    pub fn fit(&self, gpu: &TargetId) -> Option<Fit> {
        let generic = gpu.gpu().and_then(|known| known.generic);
        match self.target.as_ref()?.processor.as_str() {
            processor if processor == gpu.processor => Some(Fit::Exact),
            processor if Some(processor) == generic => Some(Fit::Generic),
            PORTABLE => Some(Fit::Portable),
            _ => None,
        }
    }

    /// Each feature that the code needs set in a way that `gpu` does not state.
    pub fn unmet_features(&self, gpu: &TargetId) -> impl Iterator<Item = (&str, bool)> {
        let needs = self.target.iter().flat_map(|target| &target.features);
        let needs = needs.map(|(name, &on)| (name.as_str(), on));
        needs.filter(|(name, on)| gpu.features.get(*name) != Some(on))
    }

    /// Whether `gpu` states the opposite of a feature that the code needs.
    pub fn conflicts_with(&self, gpu: &TargetId) -> bool {
        self.unmet_features(gpu).any(|(name, _)| gpu.features.contains_key(name))
    }
}

/// The target that the header of `code` states.
pub fn built_for(code: &CodeObject) -> TargetId {
    let gpu = gpus::by_machine(code.machine());
    let processor =
        gpu.map_or_else(|| format!("unknown{:#04x}", code.machine()), |gpu| gpu.name.into());
    let features =
        code.features().filter(|(name, _)| gpu.is_none_or(|gpu| gpu.features.contains(name)));
    TargetId { processor, features: features.map(|(name, on)| (name.to_owned(), on)).collect() }
}

/// Whether `code` is what an entry for `target` should hold, as far as the GPU table can tell.
pub fn is_built_for(code: &CodeObject, target: &TargetId) -> bool {
    let built = built_for(code);
    let same_processor =
        built.processor == target.processor || (built.gpu().is_none() && target.gpu().is_none());
    // Before version 4, code for either setting of a feature says "on".
    let same_features = match code.version() {
        ..4 => target.features.iter().all(|(name, on)| built.features.get(name) == Some(on)),
        _ => built.features == target.features,
    };
    same_processor && same_features
}

/// Picks the entries for the GPUs that the user named, and remembers which names found none.
pub struct Selection<'a> {
    wanted: &'a [TargetId],
    served: BTreeSet<&'a TargetId>,
    seen: BTreeSet<String>,
}

impl<'a> Selection<'a> {
    /// With no GPU named, every entry is picked.
    pub fn new(wanted: &'a [TargetId]) -> Self {
        Self { wanted, served: BTreeSet::new(), seen: BTreeSet::new() }
    }

    /// Keeps those of one bundle's `devices` that a wanted GPU might run.
    pub fn narrow(&mut self, devices: &mut Vec<Device>) {
        self.seen.extend(devices.iter().map(|device| device.name.clone()));
        let mut picked = BTreeSet::new();
        for gpu in self.wanted {
            let own = pick(devices, gpu);
            if !own.is_empty() {
                self.served.insert(gpu);
            }
            picked.extend(own);
        }
        devices.retain(|device| self.wanted.is_empty() || picked.contains(&device.index));
    }

    /// Refuses a file with no device code, or with none for some wanted GPU.
    pub fn check(&self) -> Result<()> {
        if self.seen.is_empty() {
            bail!(
                "no device code found; name a program, library, object, archive, bundle or code \
                 object that was built from GPU kernels"
            );
        }
        if let Some(gpu) = self.wanted.iter().find(|gpu| !self.served.contains(gpu)) {
            bail!("no code for {gpu}; choose from {}", list(&self.seen));
        }
        Ok(())
    }
}

/// The indices of the entries for `gpu`, which may leave features open or be a whole id.
fn pick(devices: &[Device], gpu: &TargetId) -> Vec<usize> {
    let id = gpu.to_string();
    if let Some(device) = devices.iter().find(|device| device.id == id) {
        return vec![device.index];
    }
    let mut picked = Vec::new();
    for fit in [Fit::Exact, Fit::Generic, Fit::Portable] {
        let is_usable =
            |device: &&Device| device.fit(gpu) == Some(fit) && !device.conflicts_with(gpu);
        let mut usable = devices.iter().filter(is_usable);
        picked.extend(usable.clone().map(|device| device.index));
        if usable.any(|device| device.unmet_features(gpu).next().is_none()) {
            break;
        }
    }
    picked
}
