//! `--sort` and `--top`: which kernels come first, and how many.

use std::cmp::Reverse;

use crate::ctl::fatbin::figures::Figures;
use crate::demangle::signature;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum SortKey {
    Size,
    Vgprs,
    Agprs,
    Sgprs,
    Spills,
    Scratch,
    Lds,
    Occupancy,
    Name,
}

#[derive(Clone, Copy)]
pub struct Order {
    pub key: SortKey,
    pub top: usize,
}

impl Order {
    /// Keeps the worst of `kernels`, the very worst first. Among equals the larger code comes first.
    pub fn apply<T>(self, kernels: &mut Vec<T>, describe: impl Fn(&T) -> (&str, &Figures)) {
        if self.key == SortKey::Name {
            kernels.sort_by_cached_key(|kernel| signature(describe(kernel).0));
        } else {
            kernels.sort_by_cached_key(|kernel| Reverse(self.badness(describe(kernel).1)));
        }
        kernels.truncate(self.top);
    }

    fn badness(self, figures: &Figures) -> [Option<u32>; 3] {
        let (first, second) = match self.key {
            SortKey::Size | SortKey::Name => (None, None),
            SortKey::Vgprs => (figures.vgprs, None),
            SortKey::Agprs => (figures.agprs, None),
            SortKey::Sgprs => (figures.sgprs, None),
            SortKey::Spills => (figures.vgpr_spills, figures.sgpr_spills),
            SortKey::Scratch => (figures.scratch_size, None),
            SortKey::Lds => (figures.lds_size, None),
            SortKey::Occupancy => (figures.occupancy.map(|waves| u32::MAX - waves), None),
        };
        [first, second, figures.code_size]
    }
}
