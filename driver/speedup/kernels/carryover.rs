//! Finds out whether what LLVM's code generator remembers of one function may shape the next.
//!
//! Its passes keep what they have learned about the register classes. That is harmless while all
//! functions would teach them the same.

use std::collections::HashSet;

use super::table::{self, key_of, lists};
use crate::formats::printed::{ItemId, ItemKind, PrintedModule, tokens};
use crate::toolchain::{Capability, TargetId};

/// A kernel with more threads has at most half of a SIMD's registers.
const THREADS_FOR_ALL_REGISTERS: u32 = 256;

/// No GPU with AGPRs runs more waves on a SIMD, and LLVM ignores a request for more.
const MOST_WAVES: u32 = 8;

/// What the module has, if its kernels must stay together.
pub fn find(module: &PrintedModule, gpu: &TargetId, release: u32) -> Option<&'static str> {
    let bodies = || module.ids().filter(|&id| module[id].has_body());
    let agprs: HashSet<_> = bodies().map(|id| gets_agprs(module, id, release)).collect();
    let occupancies: HashSet<_> =
        module.all(ItemKind::Kernel).map(|kernel| occupancy_inputs(module, kernel)).collect();
    let has_fixed_limits = !Capability::SinksByStoredLimits.is_in(release)
        || lists(table::FIXED_LIMITS, &format!("{release}:{}", gpu.processor));
    if !lists(table::UNIFORM_AGPRS, &gpu.processor) && (agprs.len() > 1 || agprs.contains(&None)) {
        Some("functions with and without AGPRs")
    } else if !has_fixed_limits && occupancies.len() > 1 {
        Some("kernels that differ in launch bounds or shared memory")
    } else if bodies().any(|id| changes_target_id(module, id, gpu)) {
        Some("a function with its own xnack or sramecc")
    } else {
        None
    }
}

/// Whether the register allocator may use AGPRs, if that is certain. Once it has, it treats a later
/// function's VGPRs as if that had some too.
fn gets_agprs(module: &PrintedModule, id: ItemId, release: u32) -> Option<bool> {
    let numbers = |key: &str| {
        let attribute = module.attributes_of(id).find(|it| key_of(it) == key)?;
        let values = attribute.split('"').nth(3).unwrap_or_default().split(',');
        Some(values.filter_map(|number| number.parse().ok()).collect::<Vec<u32>>())
    };
    let has_few_registers = match (
        numbers("amdgpu-flat-work-group-size").as_deref().unwrap_or(&[1, 1024]),
        numbers("amdgpu-waves-per-eu").as_deref().unwrap_or(&[1]),
    ) {
        _ if numbers("amdgpu-num-vgpr").is_some() => return None,
        (&[least, most], _) if least > most || most > 1024 => return None,
        (&[_, most], _) if most > THREADS_FOR_ALL_REGISTERS => true,
        ([_, _], [0 | 1, ..]) => false,
        ([_, _], [2..=MOST_WAVES]) => true,
        ([_, _], &[least, most]) if least <= most && most <= MOST_WAVES => true,
        _ => return None,
    };
    let asks_for_none = match Capability::AllotsAgprsByAttribute.is_in(release) {
        true => numbers("amdgpu-agpr-alloc").is_some_and(|counts| counts == [0]),
        false if module[id].kind == ItemKind::Function => return Some(true),
        false => numbers("amdgpu-no-agpr").is_some(),
    };
    match (has_few_registers, asks_for_none) {
        (false, _) => Some(true),
        (true, true) => Some(false),
        (true, false) => None,
    }
}

/// What decides a kernel's limits of register pressure, which the next kernel may inherit: its
/// launch bounds, and the form of each of its shared variables.
fn occupancy_inputs<'a>(module: &PrintedModule<'a>, kernel: ItemId) -> Vec<&'a str> {
    let bounds = module.attributes_of(kernel).filter(|it| lists(table::LAUNCH_BOUNDS, key_of(it)));
    let shared = module.reached_from(kernel).into_iter().filter(|&id| module[id].is_shared());
    let form = |id: ItemId| {
        let words = tokens(module[id].text).map(|token| token.text);
        words.skip_while(|word| *word != "global")
    };
    bounds.chain(shared.flat_map(form)).collect()
}

/// The object's target id comes from the first function that has such a feature.
fn changes_target_id(module: &PrintedModule, id: ItemId, gpu: &TargetId) -> bool {
    let features = module.attributes_of(id).filter(|it| key_of(it) == "target-features");
    features.flat_map(|list| list.split(['"', ','])).any(|feature| {
        let name = feature.trim_start_matches(['+', '-']);
        matches!(name, "xnack" | "sramecc")
            && gpu.features.get(name) != Some(&feature.starts_with('+'))
    })
}
