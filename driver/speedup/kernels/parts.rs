//! The parts of an optimised module: its frame, the text of its batches, each kernel's key, and
//! what it takes to put their objects together again.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::frame::{Frame, Stubs};
use super::framing::Framing;
use super::order::{self, pointers};
use super::screen::IDENT;
use crate::formats::merge::{self, Batch, Gap, KernelCode, OWN_PREFIX, Placed};
use crate::formats::printed::{Excerpt, ItemId, ItemKind, Names, PrintedModule};
use crate::formats::{Error, Result};
use crate::store::Key;

/// A kernel that is absent from the frame.
pub struct Part {
    /// Of all that its code depends on, less the command.
    pub key: Key,
    /// Of its text, which is a measure of its cost.
    pub size: usize,
    name: String,
    /// The variables and functions that it reaches.
    reached: Vec<String>,
    is_in_text: bool,
}

pub struct Parts {
    pub frame: Frame,
    pub kernels: BTreeMap<ItemId, Part>,
}

impl Parts {
    pub fn new(module: &PrintedModule, framing: &Framing) -> Self {
        let frame = Frame::new(module, framing);
        let absent = frame.gaps.iter().flat_map(|gap| &gap.kernels);
        let kernels = absent.map(|&id| (id, Part::new(module, id, framing.in_text.contains(&id))));
        Self { kernels: kernels.collect(), frame }
    }

    /// The whole module's object, from the frame's and from each part's code, by its key.
    pub fn merge(&self, frame: &[u8], codes: &HashMap<Key, KernelCode>) -> Result<Vec<u8>> {
        if self.kernels.is_empty() {
            return Ok(frame.to_vec());
        }
        let placed = |id: &ItemId| {
            let part @ Part { name, is_in_text, .. } = &self.kernels[id];
            let code = codes.get(&part.key).ok_or(Error::Malformed("a kernel has no code"))?;
            Ok(Placed { name, code, is_in_text: *is_in_text, reached: part.reached() })
        };
        let mut gaps = Vec::new();
        for Stubs { kernels, stub, text_stub, callee } in &self.frame.gaps {
            let (text_stub, callee) = (text_stub.as_deref(), callee.as_deref());
            gaps.push(Gap {
                stub,
                text_stub,
                callee,
                kernels: kernels.iter().map(placed).collect::<Result<_>>()?,
            });
        }
        merge::merge(frame, &Vec::from_iter(self.frame.anchored.iter().map(String::as_str)), &gaps)
    }
}

impl Part {
    fn new(module: &PrintedModule, id: ItemId, is_in_text: bool) -> Self {
        let mut reached = module.reached_from(id);
        // Only a template's first instance has its shared variables ahead of the others.
        reached.sort_by_key(|&id| module[id].is_shared());
        let items = [&[id], &reached[..]].concat();
        let names = items.iter().enumerate().map(|(index, &id)| (id, index.to_string()));
        let text = excerpt(module, &items, names.collect()).finish("");
        // LLVM lays out shared variables of one size and alignment in the order of their names.
        let mut shared: Vec<_> =
            (0..reached.len()).filter(|&it| module[reached[it]].is_shared()).collect();
        shared.sort_by_key(|&index| module[reached[index]].symbol());
        let key = Key::of("kernel").text(text).list(shared.iter().map(usize::to_string)).finish();
        let name =
            |id: ItemId| name_in_batch(module, id).unwrap_or_else(|| module[id].symbol().into());
        let (size, reached) = (module[id].text.len(), reached.into_iter().map(name).collect());
        Self { key, size, name: name(id), reached, is_in_text }
    }

    fn reached(&self) -> Vec<&str> {
        self.reached.iter().map(String::as_str).collect()
    }

    /// Its code, from the object of the [`batch`] that it was in.
    pub fn take_from(&self, batch: &Batch) -> Result<KernelCode> {
        batch.kernel(&self.name, &self.reached())
    }
}

/// A module of these kernels, and of all that they reach.
pub fn batch(module: &PrintedModule, kernels: &[ItemId]) -> String {
    let reached = kernels.iter().flat_map(|&kernel| module.reached_from(kernel));
    let items = Vec::from_iter(reached.chain(kernels.iter().copied()).collect::<BTreeSet<_>>());
    let names: Names =
        items.iter().filter_map(|&id| Some((id, name_in_batch(module, id)?))).collect();
    let order = pointers(module, &items, &names);
    excerpt(module, &items, names).finish(&order::keeper(&order))
}

fn excerpt<'m, 'a>(
    module: &'m PrintedModule<'a>,
    items: &[ItemId],
    names: Names,
) -> Excerpt<'m, 'a> {
    let mut excerpt = Excerpt::new(module, names);
    let metadata = module.all(ItemKind::NamedMetadata).filter(|&id| module[id].name != IDENT);
    items.iter().copied().chain(metadata).for_each(|id| excerpt.add(id));
    excerpt
}

/// The numbers of a batch's unnamed items would have gaps.
fn name_in_batch(module: &PrintedModule, id: ItemId) -> Option<String> {
    module[id].is_unnamed().then(|| format!("{OWN_PREFIX}{}", module[id].symbol()))
}
