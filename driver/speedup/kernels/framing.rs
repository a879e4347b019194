//! Which kernels stay in the frame.
//!
//! The frame's functions must come out as in the whole module, and in the same places. So must the
//! copies of them that a batch has, but for their places.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::formats::printed::{Item, ItemId, ItemKind, PrintedModule};

pub struct Framing {
    pub kept: BTreeSet<ItemId>,
    /// The kernels that are the first to call a function. If one is absent, its stub makes that call.
    pub first_calls: HashMap<ItemId, Call>,
    /// The kernels that lie in `.text`, and not in a section of their own.
    pub in_text: BTreeSet<ItemId>,
}

#[derive(Clone, Copy)]
pub struct Call {
    pub callee: ItemId,
    pub is_tail: bool,
}

impl Framing {
    /// Keeps all kernels.
    pub fn whole(module: &PrintedModule) -> Self {
        let kept = module.all(ItemKind::Kernel).collect();
        Self { kept, first_calls: HashMap::new(), in_text: BTreeSet::new() }
    }

    /// Keeps as few as will do. With `has_function_sections`, no two kernels share a section.
    pub fn least(module: &PrintedModule, has_function_sections: bool) -> Self {
        let kernels = || module.all(ItemKind::Kernel);
        let in_text = kernels().filter(|&id| !has_function_sections && !module[id].is("comdat"));
        // LLVM numbers these at their first mention.
        let names_unnamed = |&kernel: &ItemId| {
            let kinds = [ItemKind::Variable, ItemKind::Function].into_iter();
            kinds.flat_map(|kind| module.named_by(kernel, kind)).any(|id| module[id].is_unnamed())
        };
        let kept = kernels().filter(names_unnamed).collect();
        let mut framing = Self { kept, first_calls: HashMap::new(), in_text: in_text.collect() };
        let callees: Vec<_> = kernels().map(|kernel| (kernel, module.callees_of(kernel))).collect();
        framing.keep_places(module, &callees);
        framing.keep_tail_calls(module, &callees);
        framing.keep_loads_and_stores(module);
        framing
    }

    /// LLVM emits a function in the module's order, or else ahead of its first caller. The padding of
    /// its loops depends on the size of the kernel before it.
    fn keep_places(&mut self, module: &PrintedModule, callees: &[(ItemId, Vec<ItemId>)]) {
        let before = |id: ItemId| self.in_text.range(..id).next_back();
        self.kept.extend(module.all(ItemKind::Function).filter_map(before));
        let mut called = HashSet::new();
        for (kernel, functions) in callees {
            let direct = module.named_by(*kernel, ItemKind::Function);
            let new: BTreeSet<_> = direct.filter(|function| !called.contains(function)).collect();
            called.extend(functions.iter().copied());
            let Some(&callee) = new.first() else { continue };
            self.kept.extend(before(*kernel));
            // Only LLVM knows in which order it meets several calls.
            if new.len() > 1 {
                self.kept.insert(*kernel);
            }
            let is_tail = tail_callees(module, *kernel).any(|other| other == callee);
            self.first_calls.insert(*kernel, Call { callee, is_tail });
        }
    }

    /// A function saves other registers once any call of it is marked as a tail call.
    fn keep_tail_calls(&mut self, module: &PrintedModule, callees: &[(ItemId, Vec<ItemId>)]) {
        let bodies = module.all(ItemKind::Function).chain(module.all(ItemKind::Kernel));
        let marks: HashMap<_, HashSet<_>> =
            bodies.map(|id| (id, tail_callees(module, id).collect())).collect();
        let marked: HashSet<_> = marks.values().flatten().collect();
        let mut in_frame: HashSet<_> =
            module.all(ItemKind::Function).flat_map(|id| &marks[&id]).collect();
        in_frame.extend(self.first_calls.values().filter(|it| it.is_tail).map(|it| &it.callee));
        for (kernel, functions) in callees {
            let in_batch: HashSet<_> =
                functions.iter().chain([kernel]).flat_map(|id| &marks[id]).collect();
            let lacks_mark =
                functions.iter().any(|id| marked.contains(id) && !in_batch.contains(id));
            if lacks_mark || marks[kernel].iter().any(|id| !in_frame.contains(id)) {
                self.kept.insert(*kernel);
                in_frame.extend(&marks[kernel]);
            }
        }
    }

    /// LLVM remembers each address that any function has loaded into a scalar register, and waits
    /// before a later store to it. Only a constant address can come again in another function.
    fn keep_loads_and_stores(&mut self, module: &PrintedModule) {
        let (mut loaders, mut storers) = (Users::new(), Users::new());
        for id in module.ids().filter(|&id| module[id].has_body()) {
            let item = &module[id];
            if ["inttoptr (", "addrspace(1) null"].iter().any(|fixed| item.text.contains(fixed)) {
                self.kept.insert(id);
            }
            let is_writable =
                |target: &Item| target.kind == ItemKind::Variable && target.address_space() == "1";
            for (place, variable) in item.links.iter().filter(|it| is_writable(&module[it.1])) {
                let line = item.line_before(place.start).trim_start();
                let operation = line.split_once(" = ").map_or(line, |(_, operation)| operation);
                let lists = match operation.split(' ').next() {
                    Some("getelementptr") => vec![],
                    Some("load") => vec![&mut loaders],
                    Some("store" | "atomicrmw" | "cmpxchg") => vec![&mut storers],
                    _ => vec![&mut loaders, &mut storers],
                };
                lists
                    .into_iter()
                    .for_each(|list| _ = list.entry(*variable).or_default().insert(id));
            }
        }
        for (variable, loaders) in &loaders {
            let Some(storers) = storers.get(variable) else { continue };
            if loaders.union(storers).count() > 1 {
                self.kept.extend(loaders.union(storers));
            }
        }
        self.kept.retain(|&id| module[id].kind == ItemKind::Kernel);
    }
}

/// For each variable, some of the functions that name it.
type Users = HashMap<ItemId, HashSet<ItemId>>;

fn tail_callees<'m>(
    module: &'m PrintedModule,
    caller: ItemId,
) -> impl Iterator<Item = ItemId> + 'm {
    let item = &module[caller];
    let calls = item.links.iter().filter(|(_, target)| module[*target].kind == ItemKind::Function);
    calls
        .filter(|(place, _)| item.line_before(place.start).contains(" tail call "))
        .map(|call| call.1)
}
