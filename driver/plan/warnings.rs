//! The names of fatcc's own warnings, which clang does not know.

use crate::tools::Word;

/// An item of `-cl-ext` has no effect.
pub const IDLE_ITEM: &str = "cl-ext";

/// A kernel calls a kernel that has `__local` variables.
pub const NESTED_KERNEL: &str = "nested-kernel-local";

/// A command takes parts from two installs of ROCm.
pub const MIXED_ROCM: &str = "mixed-rocm";

/// Whether `word` is a `-W` option for one of them.
pub fn is_own_option(word: &Word) -> bool {
    let Some(name) = word.text().and_then(|text| text.to_str()?.strip_prefix("-W")) else {
        return false;
    };
    let name = name.strip_prefix("no-").unwrap_or(name);
    [IDLE_ITEM, NESTED_KERNEL, MIXED_ROCM].contains(&name.strip_prefix("error=").unwrap_or(name))
}
