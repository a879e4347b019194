//! The kernels of one file, with all that a comparison needs of them.

use std::collections::{BTreeMap, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};

use crate::ctl::fatbin::code::Code;
use crate::ctl::fatbin::device::Device;
use crate::ctl::fatbin::figures::Figures;
use crate::ctl::fatbin::input::Input;
use crate::ctl::fatbin::occupancy::Demand;
use crate::ctl::terminal::printable;
use crate::formats::{Format, Kernel};
use crate::toolchain::TargetId;

/// Under `-fgpu-rdc`, a static kernel's symbol ends with one of these and a hash of its unit id.
const UNIT_SUFFIXES: [&str; 4] = [".intern.", ".static.", "__intern__", "__static__"];

/// Each symbol with its instances, for any GPU and in any bundle.
#[derive(Default)]
pub struct Build(pub BTreeMap<String, Vec<Instance>>);

pub struct Instance {
    pub target: Arc<str>,
    pub figures: Figures,
    pub demand: Option<Demand>,
    /// Of its code and its arguments.
    pub digest: u64,
}

impl Build {
    /// Reads two files side by side.
    pub fn read_both([old, new]: [&Path; 2], targets: &[TargetId]) -> Result<[Self; 2]> {
        std::thread::scope(|scope| {
            let old = scope.spawn(|| Self::read(old, targets, None));
            let new = Self::read(new, targets, Some("Reading"));
            Ok([old.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?, new?])
        })
    }

    fn read(path: &Path, targets: &[TargetId], activity: Option<&str>) -> Result<Self> {
        let mut build = Self::default();
        Input::open(path)?.walk(targets, activity, &mut |found| {
            found.devices.iter().try_for_each(|device| build.add(device, found.bundle.format))
        })?;
        Ok(build)
    }

    fn add(&mut self, device: &Device, format: Format) -> Result<()> {
        let mut code = Code::of(device, format)?;
        let kernels = code.take_kernels()?;
        // To pass over such code would be to pass any check.
        ensure!(
            kernels.is_some(),
            "its {} for {} lists no kernels; compare linked files, or leave it out with --target",
            code.kind,
            printable(&device.name)
        );
        let bodies = device.kernel_bodies()?;
        let codes: HashMap<_, _> = bodies.iter().map(|body| (body.symbol, body.digest())).collect();
        let target = Arc::<str>::from(&*device.name);
        for kernel in kernels.into_iter().flatten() {
            let instance = Instance {
                target: Arc::clone(&target),
                figures: code.figures(&kernel),
                demand: code.demand(&kernel),
                digest: digest(&kernel, codes.get(kernel.symbol.as_bytes())),
            };
            self.0.entry(without_unit(&kernel.symbol).into()).or_default().push(instance);
        }
        Ok(())
    }
}

fn digest(kernel: &Kernel, code: Option<&u128>) -> u64 {
    let mut hasher = DefaultHasher::new();
    (code, kernel.max_workgroup_size, kernel.reqd_workgroup_size).hash(&mut hasher);
    for arg in &kernel.args {
        (&arg.kind, arg.size, &arg.type_name, &arg.address_space).hash(&mut hasher);
    }
    hasher.finish()
}

/// The symbol as any build has it.
pub fn without_unit(symbol: &str) -> &str {
    let is_hash = |text: &str| text.len() <= 32 && text.bytes().all(|it| it.is_ascii_hexdigit());
    let mut splits = UNIT_SUFFIXES.iter().filter_map(|suffix| symbol.rsplit_once(suffix));
    splits.find(|(_, hash)| is_hash(hash)).map_or(symbol, |(stem, _)| stem)
}
