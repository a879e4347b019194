//! Chooses the kernels that stay in the frame, and deals the others into batches.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::table::{LAUNCH_ATTRIBUTES, key_of, lists};
use crate::formats::printed::{ItemId, ItemKind, PrintedModule};

/// The kernels that the frame needs for its functions to come out as in the whole module, and those
/// that would come out otherwise anywhere else. `is_in_text` tells those that share `.text`.
pub fn frame_kernels(
    module: &PrintedModule,
    is_in_text: &dyn Fn(ItemId) -> bool,
) -> BTreeSet<ItemId> {
    let kernels: Vec<_> = module.all(ItemKind::Kernel).collect();
    // LLVM numbers these at their first mention.
    let names_unnamed = |&kernel: &ItemId| {
        let kinds = [ItemKind::Variable, ItemKind::Function].into_iter();
        kinds.flat_map(|kind| module.named_by(kernel, kind)).any(|id| module[id].is_unnamed())
    };
    let mut frame: BTreeSet<_> = kernels.iter().copied().filter(names_unnamed).collect();

    let mut callers: HashMap<_, Vec<_>> = HashMap::new();
    let mut tail_calls = HashMap::new();
    for &kernel in &kernels {
        let mut reached = module.reached_from(kernel);
        reached.retain(|&id| module[id].kind == ItemKind::Function);
        reached.iter().for_each(|&function| callers.entry(function).or_default().push(kernel));
        let calls = reached.into_iter().chain([kernel]).flat_map(|id| tail_callees(module, id));
        tail_calls.insert(kernel, calls.collect::<HashSet<_>>());
    }
    let hands_down_late = !has_inferred_attributes(module);
    for function in module.all(ItemKind::Function) {
        let callers = callers.remove(&function).unwrap_or_default();
        // LLVM emits a function in the module's order, or else ahead of its first caller. The padding
        // of its loops depends on the size of the kernel before it.
        let first = callers.first().copied();
        let before =
            |id: ItemId| kernels.iter().rfind(|&&kernel| kernel < id && is_in_text(kernel));
        frame.extend([function].into_iter().chain(first).filter_map(before).chain(&first));

        // A function saves other registers once any call of it is marked as a tail call.
        let (marked, unmarked): (Vec<ItemId>, Vec<ItemId>) =
            callers.iter().partition(|kernel| tail_calls[*kernel].contains(&function));
        if let Some(&one) = marked.first() {
            frame.extend(unmarked.into_iter().chain([one]));
        }
        let launch = |&kernel: &ItemId| {
            let attributes = module.attributes_of(kernel);
            Vec::from_iter(attributes.filter(|it| lists(LAUNCH_ATTRIBUTES, key_of(it))))
        };
        if hands_down_late && callers.iter().map(launch).collect::<HashSet<_>>().len() > 1 {
            frame.extend(callers);
        }
    }
    frame
}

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

/// Whether the optimiser has handed the kernels' attributes down, as it does from LLVM 18 or so.
fn has_inferred_attributes(module: &PrintedModule) -> bool {
    module.all(ItemKind::Attributes).any(|group| module[group].text.contains("\"amdgpu-no-"))
}

/// Deals `kernels` into `count` batches of about equal work, each in the module's order. A batch
/// compiles each function that its kernels call, so those that call the same tend to meet.
pub fn batches(module: &PrintedModule, kernels: &[ItemId], count: usize) -> Vec<Vec<ItemId>> {
    #[derive(Clone, Default)]
    struct Batch {
        size: usize,
        kernels: Vec<ItemId>,
        functions: HashSet<ItemId>,
    }
    let size_of = |id: &ItemId| module[*id].text.len();
    let mut largest_first = kernels.to_vec();
    largest_first.sort_by_key(|kernel| std::cmp::Reverse(size_of(kernel)));
    let mut batches = vec![Batch::default(); count];
    for kernel in largest_first {
        let mut callees = module.reached_from(kernel);
        callees.retain(|&id| module[id].kind == ItemKind::Function);
        let grown = |batch: &Batch| {
            let new = callees.iter().filter(|callee| !batch.functions.contains(callee));
            batch.size + new.chain([&kernel]).map(size_of).sum::<usize>()
        };
        if let Some(batch) = batches.iter_mut().min_by_key(|batch| grown(batch)) {
            batch.size = grown(batch);
            batch.kernels.push(kernel);
            batch.functions.extend(callees);
        }
    }
    batches.retain(|batch| !batch.kernels.is_empty());
    batches
        .into_iter()
        .map(|batch| BTreeSet::from_iter(batch.kernels).into_iter().collect())
        .collect()
}
