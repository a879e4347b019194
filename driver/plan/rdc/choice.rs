//! Which objects take part in a device link, and for which GPUs.

use std::collections::{BTreeSet, HashMap, HashSet};

use anyhow::{Context, Result, bail};

use super::objects::Object;
use crate::formats::{self, Symbol};
use crate::plan::link::Link;
use crate::toolchain::TargetId;

/// How the names of the fat binary and of its handle start. Clang 15 adds nothing to them.
pub const BUNDLE_SYMBOL: &str = "__hip_fatbin";
pub const HANDLE_SYMBOL: &str = "__hip_gpubin_handle";

/// Every translation unit defines one of these, with or without code.
const UNIT_SYMBOL: &str = "__hip_cuid_";

/// An object whose device code no earlier link has taken.
pub struct Candidate<'a> {
    pub object: &'a Object<'a>,
    /// Whether the host's linker will take the object.
    pub is_taken: bool,
}

impl Candidate<'_> {
    /// Whether its host code hands kernels or variables to the runtime.
    pub fn registers(&self) -> bool {
        bundle_symbols(self.object).next().is_some()
    }

    /// Whether it registers, or has no host code to tell by.
    pub fn may_launch(&self) -> bool {
        self.registers() || self.object.host.is_empty()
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

pub fn of_link<'a>(link: &Link, objects: &'a [Object]) -> Result<Vec<Candidate<'a>>> {
    if link.is_device_only {
        Ok(all_candidates(objects))
    } else {
        candidates(objects, &link.inputs.roots)
    }
}

/// The candidates of a host's link, in the order in which clang gives them to lld.
pub fn candidates<'a>(objects: &'a [Object<'a>], roots: &[Vec<u8>]) -> Result<Vec<Candidate<'a>>> {
    let linked = linked_bundles(objects)?;
    let is_linked = |object| {
        let mut names = bundle_symbols(object).peekable();
        names.peek().is_some() && names.all(|symbol| linked.contains(symbol.name))
    };
    let mut taken = vec![true; objects.len()];
    if objects.iter().any(|object| object.is_lazy() && !object.code.is_empty()) {
        let hosts = objects.iter().map(|object| {
            let is_shadowed = object.stored.file.is_shadowed;
            if is_shadowed { (&[][..], true) } else { (&object.symbols[..], object.is_lazy()) }
        });
        taken = resolve(&hosts.collect::<Vec<_>>(), roots);
    }
    let all = objects.iter().zip(taken).map(|(object, is_taken)| Candidate { object, is_taken });
    Ok(in_order(all.filter(|candidate| !is_linked(candidate.object))))
}

/// The candidates of a link of device code alone. With no host code to go by, it takes them all.
pub fn all_candidates<'a>(objects: &'a [Object<'a>]) -> Vec<Candidate<'a>> {
    in_order(objects.iter().map(|object| Candidate { object, is_taken: true }))
}

/// Those of `all` that have device code, each once, as clang orders them.
fn in_order<'a>(all: impl Iterator<Item = Candidate<'a>>) -> Vec<Candidate<'a>> {
    let mut candidates: Vec<_> = all.filter(|each| !each.object.code.is_empty()).collect();
    candidates.sort_by_key(|Candidate { object, .. }| {
        (object.is_member(), object.is_member() && !object.stored.file.is_searched)
    });
    // Build systems put one object into several archives, of which the host takes the first.
    let mut kept: Vec<Candidate> = Vec::new();
    let mut by_size = HashMap::<usize, Vec<usize>>::new();
    for candidate in candidates {
        let bytes = &*candidate.object.stored.bytes;
        let alike = by_size.entry(bytes.len()).or_default();
        let is_copy = |&&index: &&usize| *kept[index].object.stored.bytes == *bytes;
        let original = if candidate.object.is_member() { alike.iter().find(is_copy) } else { None };
        match original {
            Some(&index) => kept[index].is_taken |= candidate.is_taken,
            None => {
                alike.push(kept.len());
                kept.push(candidate);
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
        let fits = move |symbol: &Symbol| symbol.name == shared && symbol.is_defined == is_defined;
        objects().filter(move |object| object.symbols.iter().any(fits))
    };
    let Some(first) = with_shared(true).next() else { return Ok(linked) };
    let has_code = |object: &Object| !object.code.is_empty();
    let mut rivals = with_shared(true).chain(with_shared(false).filter(|object| has_code(object)));
    let is_rival = |object: &&Object| !std::ptr::eq(object.stored.file, first.stored.file);
    let Some(rival) = rivals.find(is_rival) else { return Ok(linked) };
    // A static library keeps its device code, so all of it can be linked afresh.
    if with_shared(true).all(Object::is_lazy) && with_shared(false).all(has_code) {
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

/// The GPUs that all of `candidates` have code for, or failing that those of the first.
pub fn common_gpus(candidates: &[Candidate]) -> Vec<TargetId> {
    let shared_by = |only_taken: bool| -> Vec<TargetId> {
        let counted = candidates.iter().filter(|candidate| candidate.is_taken || !only_taken);
        let objects: Vec<_> = counted.map(|candidate| candidate.object).collect();
        let named: BTreeSet<_> = objects.iter().flat_map(|object| object.gpus()).collect();
        let is_shared = |gpu: &&TargetId| objects.iter().all(|each| each.code_for(gpu).is_some());
        named.into_iter().filter(is_shared).cloned().collect()
    };
    let first = candidates.iter().take(1).flat_map(|first| first.object.gpus()).cloned().collect();
    [shared_by(false), shared_by(true)].into_iter().find(|gpus| !gpus.is_empty()).unwrap_or(first)
}

/// The GPUs that any object which the host's linker takes has code for.
pub fn taken_gpus(candidates: &[Candidate]) -> BTreeSet<TargetId> {
    let taken = candidates.iter().filter(|candidate| candidate.is_taken);
    taken.flat_map(|candidate| candidate.object.gpus()).cloned().collect()
}

/// What lld gets for one GPU.
#[derive(Default)]
pub struct Choice<'a> {
    pub eager: Vec<&'a Object<'a>>,
    /// Those that lld takes only to resolve a symbol.
    pub lazy: Vec<&'a Object<'a>>,
}

/// With `takes_all`, every member of an archive is linked, as clang 19 does.
pub fn choose<'a>(all: &[Candidate<'a>], gpu: &TargetId, takes_all: bool) -> Result<Choice<'a>> {
    let symbols = all.iter().map(|each| each.device_symbols(gpu)).collect::<Result<Vec<_>>>()?;
    let reach = |is_root: &dyn Fn(&Candidate) -> bool| {
        let objects = all.iter().zip(&symbols).map(|(each, own)| (&own[..], !is_root(each)));
        resolve(&objects.collect::<Vec<_>>(), &[])
    };
    // Nothing on the device refers to a kernel, so clang 15 loses one that lies in an archive.
    let is_launched = |candidate: &Candidate| candidate.is_taken && candidate.may_launch();
    let reached = reach(&|candidate| !candidate.object.is_member());
    let needed = reach(&|candidate| !candidate.object.is_member() || is_launched(candidate));
    let mut choice = Choice::default();
    for (index, candidate) in all.iter().enumerate() {
        let object = candidate.object;
        if object.code_for(gpu).is_none() {
            let has_code = symbols[index].iter().any(|own| {
                own.is_defined && !own.is_weak && !own.name.starts_with(UNIT_SYMBOL.as_bytes())
            });
            if needed[index] && (object.is_member() || has_code || candidate.registers()) {
                return Err(lack(&object.stored.title(), object.gpus().collect(), gpu));
            }
        } else if takes_all || !object.is_member() || (is_launched(candidate) && !reached[index]) {
            choice.eager.push(object);
        } else {
            choice.lazy.push(object);
        }
    }
    Ok(choice)
}

/// The error for a file that has code for the GPUs `own`, but not for `gpu`.
pub fn lack(title: &str, own: Vec<&TargetId>, gpu: &TargetId) -> anyhow::Error {
    let own: Vec<_> = own.into_iter().map(TargetId::to_string).collect();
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
    let (eager, lazy): (Vec<_>, Vec<_>) = (0..objects.len()).partition(|&index| taken[index]);
    for &index in eager.iter().chain(&lazy) {
        for symbol in objects[index].0.iter().filter(|symbol| symbol.is_defined) {
            definers.entry(symbol.name).or_insert(index);
        }
    }
    let uses = |index: usize| {
        let needs = objects[index].0.iter().filter(|symbol| !symbol.is_defined && !symbol.is_weak);
        needs.map(|symbol| symbol.name)
    };
    let mut wanted: Vec<_> = roots.iter().map(Vec::as_slice).collect();
    wanted.extend(eager.into_iter().flat_map(uses));
    while let Some(name) = wanted.pop() {
        if let Some(&index) = definers.get(name)
            && !taken[index]
        {
            taken[index] = true;
            wanted.extend(uses(index));
        }
    }
    taken
}
