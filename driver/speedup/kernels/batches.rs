//! Deals kernels into batches.

use std::collections::{BTreeSet, HashSet};

use crate::formats::printed::{ItemId, PrintedModule};

/// Deals `kernels` into `count` batches of about equal work, each in the module's order. A batch
/// compiles each function that its kernels call, so those that call the same tend to meet.
pub fn deal(module: &PrintedModule, kernels: &[ItemId], count: usize) -> Vec<Vec<ItemId>> {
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
        let callees = module.callees_of(kernel);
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
