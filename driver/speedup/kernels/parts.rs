//! The parts of an optimised module: the text of its frame and of its batches, each kernel's key, and
//! what it takes to put their objects together again.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use super::partition::frame_kernels;
use super::screen::IDENT;
use crate::formats::merge::{self, ANCHORS, Batch, Gap, KernelCode, OWN_PREFIX, Placed};
use crate::formats::printed::{Excerpt, ItemId, ItemKind, Names, PrintedModule};
use crate::formats::{self};
use crate::store::Key;

/// A kernel that is absent from the frame.
pub struct Part {
    pub id: ItemId,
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
    pub frame: String,
    pub kernels: Vec<Part>,
    /// Each run of `kernels` that a stub stands for.
    gaps: Vec<Range<usize>>,
    anchored: Vec<String>,
}

impl Parts {
    /// With `has_function_sections`, no two kernels share a section.
    pub fn of(module: &PrintedModule, has_function_sections: bool) -> Self {
        let is_in_text = |kernel: ItemId| !has_function_sections && !module[kernel].is("comdat");
        Self::around(module, &frame_kernels(module, &is_in_text), &is_in_text)
    }

    /// The frame has all kernels.
    pub fn whole(module: &PrintedModule) -> Self {
        Self::around(module, &module.all(ItemKind::Kernel).collect(), &|_| false)
    }

    fn around(
        module: &PrintedModule,
        kept: &BTreeSet<ItemId>,
        is_in_text: &dyn Fn(ItemId) -> bool,
    ) -> Self {
        let is_absent = |id: &ItemId| module[*id].kind == ItemKind::Kernel && !kept.contains(id);
        let has_body =
            |id: &ItemId| matches!(module[*id].kind, ItemKind::Kernel | ItemKind::Function);
        let bodies: Vec<_> = module.ids().filter(has_body).collect();
        let absent = || bodies.iter().copied().filter(is_absent);
        let kernels: Vec<_> = absent().map(|id| Part::new(module, id, is_in_text(id))).collect();
        let anchored = absent().flat_map(|id| module.named_by(id, ItemKind::Variable));
        let anchored: BTreeSet<_> = anchored.filter(|&id| !module[id].is_shared()).collect();

        let needed: BTreeSet<_> = kept.iter().flat_map(|&id| module.reached_from(id)).collect();
        let mut variables: Vec<_> = module.all(ItemKind::Variable).collect();
        variables.retain(|id| !module[*id].is_shared() || needed.contains(id));
        let mut frame = Excerpt::new(module, Names::new());
        let (mut order, mut gaps) = (pointers(module, &variables, &Names::new()), Vec::new());
        variables.iter().for_each(|&id| frame.add(id));
        frame.add_text(&anchors(&pointers(
            module,
            &Vec::from_iter(anchored.clone()),
            &Names::new(),
        )));
        for run in bodies.chunk_by(|one, next| is_absent(one) && is_absent(next)) {
            if !is_absent(&run[0]) {
                frame.add(run[0]);
                order.push(format!("ptr {}", module[run[0]].name));
                continue;
            }
            let start = gaps.last().map_or(0, |gap: &Range<usize>| gap.end);
            let (stub, text_stub) = stubs(gaps.len(), &kernels[start..][..run.len()]);
            gaps.push(start..start + run.len());
            frame.add_text(&format!(
                "${stub} = comdat any\ndefine amdgpu_kernel void @{stub}() comdat {{\n  \
                 call void asm sideeffect \"{stub}.label:\", \"\"()\n  ret void\n}}\n"
            ));
            if let Some(stub) = &text_stub {
                frame
                    .add_text(&format!("define amdgpu_kernel void @{stub}() {{\n  ret void\n}}\n"));
            }
            order.extend([stub].into_iter().chain(text_stub).map(|stub| format!("ptr @{stub}")));
        }
        module.all(ItemKind::NamedMetadata).for_each(|id| frame.add(id));
        let anchored = anchored.into_iter().map(|id| module[id].symbol().to_owned()).collect();
        Self { frame: frame.finish(&keeper_of_order(&order)), kernels, gaps, anchored }
    }

    /// The whole module's object, from the frame's and from each part's code, by its key.
    pub fn merge(
        &self,
        frame: &[u8],
        codes: &HashMap<Key, KernelCode>,
    ) -> formats::Result<Vec<u8>> {
        if self.gaps.is_empty() {
            return Ok(frame.to_vec());
        }
        let mut gaps = Vec::new();
        for (index, run) in self.gaps.iter().enumerate() {
            let parts = &self.kernels[run.clone()];
            let kernels = parts.iter().map(|part| {
                let code = codes.get(&part.key);
                let code =
                    code.ok_or_else(|| formats::Error::Unexpected("a kernel without code".into()))?;
                Ok(Placed {
                    name: &part.name,
                    code,
                    is_in_text: part.is_in_text,
                    reached: part.reached(),
                })
            });
            let (stub, text_stub) = stubs(index, parts);
            gaps.push(Gap { stub, text_stub, kernels: kernels.collect::<formats::Result<_>>()? });
        }
        merge::merge(frame, &Vec::from_iter(self.anchored.iter().map(String::as_str)), &gaps)
    }
}

impl Part {
    fn new(module: &PrintedModule, id: ItemId, is_in_text: bool) -> Self {
        let reached = module.reached_from(id);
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
        Self { id, key, size, name: name(id), reached, is_in_text }
    }

    fn reached(&self) -> Vec<&str> {
        self.reached.iter().map(String::as_str).collect()
    }

    /// Its code, from the object of the [`batch`] that it was in.
    pub fn take_from(&self, batch: &Batch) -> formats::Result<KernelCode> {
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
    excerpt(module, &items, names).finish(&keeper_of_order(&order))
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

/// The names of the stubs of a gap.
fn stubs(gap: usize, parts: &[Part]) -> (String, Option<String>) {
    let has_text = parts.iter().any(|part| part.is_in_text);
    (format!("{OWN_PREFIX}gap{gap}"), has_text.then(|| format!("{OWN_PREFIX}text{gap}")))
}

/// Each item's address with its type. LLVM's own lists have none.
fn pointers(module: &PrintedModule, items: &[ItemId], names: &Names) -> Vec<String> {
    let pointer = |id: &ItemId| {
        let item = &module[*id];
        let space = if item.kind == ItemKind::Variable { item.address_space() } else { "0" };
        format!("ptr addrspace({space}) @{}", names.get(id).map_or(&item.name[1..], String::as_str))
    };
    items.iter().filter(|&&id| !module[id].name.starts_with("@llvm.")).map(pointer).collect()
}

fn anchors(pointers: &[String]) -> String {
    if pointers.is_empty() {
        return String::new();
    }
    let type_of = |pointer: &String| pointer.split(" @").next().unwrap_or_default().to_owned();
    let inside = |pointer| format!("{} getelementptr (i8, {pointer}, i64 1)", type_of(pointer));
    let types: Vec<_> = pointers.iter().map(type_of).collect();
    let values: Vec<_> = pointers.iter().map(inside).collect();
    let (types, values) = (types.join(", "), values.join(", "));
    format!(
        "@{ANCHORS} = addrspace(1) global {{ {types} }} {{ {values} }}, section \".{ANCHORS}\"\n"
    )
}

/// A first variable, which no object gets. Where a module is linked into an empty one, LLVM takes
/// over each item when it is first named, so this names them all in their order.
fn keeper_of_order(pointers: &[String]) -> String {
    let list = pointers.join(", ");
    format!(
        "@{OWN_PREFIX}order = addrspace(1) global i8 0, section \"llvm.metadata\", !order !{{{list}}}\n"
    )
}
