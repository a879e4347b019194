//! What a tool takes of the machine.

use std::time::Duration;

/// Clang frees little, so a heap that grows in huge pages saves it a tenth of its time.
pub const MALLOC_TUNABLES: (&str, &str) = (
    "GLIBC_TUNABLES",
    "glibc.malloc.hugetlb=1:glibc.malloc.top_pad=0x1000000:glibc.malloc.mmap_threshold=0x2000000",
);

#[derive(Clone, Copy, Default)]
pub struct Usage {
    /// The most bytes of memory.
    pub peak: u64,
    pub cpu: Duration,
}

impl Usage {
    /// Takes in that of a process which has run before or after this one's.
    pub fn add(&mut self, other: Self) {
        (self.peak, self.cpu) = (self.peak.max(other.peak), self.cpu + other.cpu);
    }
}
