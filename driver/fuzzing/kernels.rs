//! Fuzzes what cuts a module into kernels, and what merges their objects.

use bstr::ByteSlice;

use crate::formats::merge::{self, Batch, Gap, Placed};
pub use crate::speedup::exercise::printed_module;

/// Reads a frame's object that a batch's follows, and puts the kernel `k` into the first gap.
pub fn merge(bytes: &[u8]) {
    let (frame, batch) = bytes.split_at(bytes.rfind(b"\x7fELF").unwrap_or_default());
    let reached = vec!["v", "f"];
    let Ok(code) = Batch::read(batch).and_then(|batch| batch.kernel("k", &reached)) else { return };
    for is_in_text in [false, true] {
        let gap = Gap {
            stub: "__fatcc_gap0",
            text_stub: is_in_text.then_some("__fatcc_text0"),
            callee: None,
            kernels: vec![Placed { name: "k", code: &code, is_in_text, reached: reached.clone() }],
        };
        let _ = merge::merge(frame, &["v"], &[gap]);
    }
}
