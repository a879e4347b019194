//! Which objects take part in a device link, and for which GPUs.

use std::collections::{BTreeSet, HashMap, HashSet};

use anyhow::{Context, Result, bail};

use super::objects::Object;
use crate::formats::{self, Symbol};
use crate::toolchain::TargetId;

/// How the names of the fat binary and of its handle start. Clang 15 adds nothing to them.
pub const BUNDLE_SYMBOL: &str = "__hip_fatbin";
pub const HANDLE_SYMBOL: &str = "__hip_gpubin_handle";

/// Every unit defines one of these, with or without code.
const UNIT_SYMBOL: &str = "__hip_cuid_";

/// An object whose device code no earlier link has taken.
pub struct Unit<'a> {
    pub object: &'a Object<'a>,
    /// Whether the host's linker will take the object.
    pub is_taken: bool,
}

impl Unit<'_> {
    /// Whether its host code hands kernels or variables to the runtime.
    pub fn registers(&self) -> bool {
        bundle_symbols(self.object).next().is_some()
    }

    /// The symbols of its code for `gpu`, or failing that for another.
    fn device_symbols(&self, gpu: &TargetId) -> Result<Vec<Symbol<'_>>> {
        let other = || self.object.code.first().map(|(_, files)| &files[..]);
        let mut symbols = Vec::new();
        for file in self.object.code_for(gpu).or_else(other).unwrap_or_default() {
            let place = || format!("in '{}'", self.object.stored.title());
            symbols.extend(formats::global_symbols(file).with_context(place)?);
        }
        Ok(symbols)
    }
}

/// The units of a link, in the order in which clang gives them to lld.
pub fn units<'a>(objects: &'a [Object<'a>], roots: &[Vec<u8>]) -> Result<Vec<Unit<'a>>> {
    let linked = linked_bundles(objects)?;
    let is_linked = |object| {
        let mut names = bundle_symbols(object).peekable();
        names.peek().is_some() && names.all(|symbol| linked.contains(symbol.name))
    };
    let hosts = objects.iter().map(|object| match object.stored.file.is_shadowed {
        true => (&[][..], true),
        false => (&object.symbols[..], object.is_lazy()),
    });
    let taken = match objects.iter().any(|object| object.is_lazy() && !object.code.is_empty()) {
        true => resolve(&hosts.collect::<Vec<_>>(), roots),
        false => vec![true; objects.len()],
    };
    let units = objects.iter().zip(taken).map(|(object, is_taken)| Unit { object, is_taken });
    Ok(in_order(units.filter(|unit| !is_linked(unit.object))))
}

/// The units of a link of device code alone. With no host code to go by, it takes them all.
pub fn all_units<'a>(objects: &'a [Object<'a>]) -> Vec<Unit<'a>> {
    in_order(objects.iter().map(|object| Unit { object, is_taken: true }))
}

/// Those of `units` that have device code, each once, as clang orders them.
fn in_order<'a>(units: impl Iterator<Item = Unit<'a>>) -> Vec<Unit<'a>> {
    let mut units: Vec<_> = units.filter(|unit| !unit.object.code.is_empty()).collect();
    units.sort_by_key(|Unit { object, .. }| {
        (object.is_member(), object.is_member() && !object.stored.file.is_searched)
    });
    // Build systems put one object into several archives, of which the host takes the first.
    let mut kept: Vec<Unit> = Vec::new();
    let mut by_size = HashMap::<usize, Vec<usize>>::new();
    for unit in units {
        let bytes = &*unit.object.stored.bytes;
        let alike = by_size.entry(bytes.len()).or_default();
        let twin = alike.iter().find(|&&index| *kept[index].object.stored.bytes == *bytes);
        match twin.filter(|_| unit.object.is_member()) {
            Some(&index) => kept[index].is_taken |= unit.is_taken,
            None => {
                alike.push(kept.len());
                kept.push(unit);
            }
        }
    }
    kept
}

fn bundle_symbols<'a>(object: &'a Object) -> impl Iterator<Item = &'a Symbol<'a>> {
    object.symbols.iter().filter(|symbol| {
        let rest = symbol.name.strip_prefix(BUNDLE_SYMBOL.as_bytes());
        matches!(rest, Some([] | [b'_', ..])) && rest != Some(b"_wrapper")
    })
}

/// The names of the fat binaries that earlier device links made.
fn linked_bundles<'a>(objects: &'a [Object]) -> Result<HashSet<&'a [u8]>> {
    let objects = || objects.iter().filter(|object| object.is_static());
    let defined = objects().flat_map(bundle_symbols).filter(|symbol| symbol.is_defined);
    let mut linked: HashSet<_> = defined.map(|symbol| symbol.name).collect();

    // Clang 15 gives every fat binary one name, so a program can have only one.
    let shared = BUNDLE_SYMBOL.as_bytes();
    let with_shared = |is_defined| {
        let is_it = move |symbol: &Symbol| symbol.name == shared && symbol.is_defined == is_defined;
        objects().filter(move |object| object.symbols.iter().any(is_it))
    };
    let Some(first) = with_shared(true).next() else { return Ok(linked) };
    let mut rivals = with_shared(true).chain(with_shared(false).filter(|it| !it.code.is_empty()));
    let Some(rival) = rivals.find(|it| !std::ptr::eq(it.stored.file, first.stored.file)) else {
        return Ok(linked);
    };
    // A static library keeps its device code, so all of it can be linked afresh.
    if with_shared(true).all(Object::is_lazy) && with_shared(false).all(|it| !it.code.is_empty()) {
        linked.remove(shared);
        return Ok(linked);
    }
    bail!(
        "'{}' comes from an earlier device link, and clang 15's objects allow only one in a \
         program, so '{}' would lose its kernels; link the original objects in one command, or \
         build them with a newer clang",
        first.stored.title(),
        rival.stored.title()
    )
}

/// The GPUs that all of `units` have code for, or failing that those of the first.
pub fn common_gpus(units: &[Unit]) -> Vec<TargetId> {
    let all: BTreeSet<_> = units.iter().flat_map(|unit| unit.object.gpus()).collect();
    let shared_by = |only_taken: bool| -> Vec<TargetId> {
        let units = || units.iter().filter(|unit| unit.is_taken || !only_taken);
        let is_shared = |gpu: &&TargetId| units().all(|unit| unit.object.code_for(gpu).is_some());
        let is_named = |gpu: &&TargetId| units().any(|it| it.object.gpus().any(|own| own == *gpu));
        all.iter().copied().filter(is_shared).filter(is_named).cloned().collect()
    };
    let first = units.iter().take(1).flat_map(|unit| unit.object.gpus()).cloned().collect();
    [shared_by(false), shared_by(true)].into_iter().find(|gpus| !gpus.is_empty()).unwrap_or(first)
}

/// What lld gets for one GPU.
#[derive(Default)]
pub struct Choice<'a> {
    pub eager: Vec<&'a Object<'a>>,
    /// Those that lld takes only to resolve a symbol.
    pub lazy: Vec<&'a Object<'a>>,
}

/// With `takes_all`, every member of an archive is linked, as clang 19 does.
pub fn choose<'a>(units: &[Unit<'a>], gpu: &TargetId, takes_all: bool) -> Result<Choice<'a>> {
    let symbols = units.iter().map(|unit| unit.device_symbols(gpu)).collect::<Result<Vec<_>>>()?;
    let reach = |is_root: &dyn Fn(&Unit) -> bool| {
        let objects = units.iter().zip(&symbols).map(|(unit, own)| (&own[..], !is_root(unit)));
        resolve(&objects.collect::<Vec<_>>(), &[])
    };
    // Nothing on the device refers to a kernel, so clang 15 loses one that lies in an archive.
    let is_launched =
        |unit: &Unit| unit.is_taken && (unit.registers() || unit.object.host.is_empty());
    let reached = reach(&|unit| !unit.object.is_member());
    let needed = reach(&|unit| !unit.object.is_member() || is_launched(unit));
    let mut choice = Choice::default();
    for (index, unit) in units.iter().enumerate() {
        let object = unit.object;
        if object.code_for(gpu).is_none() {
            let is_own = |it: &Symbol| !it.is_weak && !it.name.starts_with(UNIT_SYMBOL.as_bytes());
            let has_code = symbols[index].iter().any(|it| it.is_defined && is_own(it));
            if needed[index] && (object.is_member() || has_code || unit.registers()) {
                return Err(lack(&object.stored.title(), object.gpus(), gpu));
            }
        } else if takes_all || !object.is_member() || (is_launched(unit) && !reached[index]) {
            choice.eager.push(object);
        } else {
            choice.lazy.push(object);
        }
    }
    Ok(choice)
}

/// Whether code for `own` runs on `gpu`. A feature that it leaves open suits either setting.
pub fn serves(own: &TargetId, gpu: &TargetId) -> bool {
    own.processor == gpu.processor
        && own.features.iter().all(|(name, on)| gpu.features.get(name) == Some(on))
}

/// The error for a file that has code for the GPUs `own`, but not for `gpu`.
pub fn lack<'a>(
    title: &str,
    own: impl Iterator<Item = &'a TargetId>,
    gpu: &TargetId,
) -> anyhow::Error {
    let own: Vec<_> = own.map(TargetId::to_string).collect();
    anyhow::anyhow!(
        "'{title}' has device code for {} but not for {gpu}; compile it with --offload-arch={gpu}, or \
         link with --offload-arch={}",
        own.join(", "),
        own.join(",")
    )
}

/// Which objects a linker takes, given each one's symbols and whether it is lazy.
fn resolve(objects: &[(&[Symbol], bool)], roots: &[Vec<u8>]) -> Vec<bool> {
    let mut taken: Vec<_> = objects.iter().map(|(_, is_lazy)| !is_lazy).collect();
    if !taken.contains(&false) {
        return taken;
    }
    let mut definers = HashMap::new();
    for are_lazy in [false, true] {
        for (index, (symbols, _)) in objects.iter().enumerate().filter(|(_, it)| it.1 == are_lazy) {
            for symbol in symbols.iter().filter(|symbol| symbol.is_defined) {
                definers.entry(symbol.name).or_insert(index);
            }
        }
    }
    let uses = |index: usize| {
        objects[index].0.iter().filter(|it| !it.is_defined && !it.is_weak).map(|it| it.name)
    };
    let mut wanted: Vec<_> = roots.iter().map(Vec::as_slice).collect();
    wanted.extend((0..objects.len()).filter(|&index| taken[index]).flat_map(uses));
    while let Some(name) = wanted.pop() {
        if let Some(&index) = definers.get(name)
            && !std::mem::replace(&mut taken[index], true)
        {
            wanted.extend(uses(index));
        }
    }
    taken
}
