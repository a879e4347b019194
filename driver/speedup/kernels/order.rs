//! Keeps a module's order where it is linked into an empty one, in which LLVM takes over each item
//! when it is first named.

use crate::formats::merge::OWN_PREFIX;
use crate::formats::printed::{ItemId, ItemKind, Names, PrintedModule};

/// Each item's address with its type. LLVM's own lists have none.
pub fn pointers(module: &PrintedModule, items: &[ItemId], names: &Names) -> Vec<String> {
    let pointer = |id: &ItemId| {
        let item = &module[*id];
        let space = if item.kind == ItemKind::Variable { item.address_space() } else { "0" };
        format!("ptr addrspace({space}) @{}", names.get(id).map_or(&item.name[1..], String::as_str))
    };
    items.iter().filter(|&&id| !module[id].name.starts_with("@llvm.")).map(pointer).collect()
}

/// A first variable, which names all those items in their order, and which no object gets.
pub fn keeper(pointers: &[String]) -> String {
    let list = pointers.join(", ");
    format!(
        "@{OWN_PREFIX}order = addrspace(1) global i8 0, section \"llvm.metadata\", !order !{{{list}}}\n"
    )
}
