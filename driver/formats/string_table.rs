//! The table of names in an object, as LLVM writes it.

use std::collections::HashMap;

/// The table, and each name's offset in it. LLVM sorts the names by their reversed bytes, the
/// greatest first, and stores none that ends the one before it.
pub fn string_table(names: &[&[u8]]) -> (Vec<u8>, Vec<u32>) {
    let mut sorted = names.to_vec();
    sorted.sort_unstable_by(|one, other| other.iter().rev().cmp(one.iter().rev()));
    let (mut table, mut offsets, mut last) = (vec![0], HashMap::new(), &[][..]);
    for name in sorted.into_iter().filter(|name| !name.is_empty()) {
        if !last.ends_with(name) {
            table.extend(name.iter().chain(b"\0"));
            last = name;
        }
        offsets.insert(name, (table.len() - 1 - name.len()) as u32);
    }
    (table, names.iter().map(|name| offsets.get(name).copied().unwrap_or(0)).collect())
}
