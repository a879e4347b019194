//! The figures by which kernels are listed, sorted and compared.

use serde::Serialize;

use super::occupancy::{Demand, Limit};
use crate::formats::Kernel;

/// The columns of [`Figures::cells`].
pub const HEADINGS: [&str; 9] =
    ["BYTES", "VGPRS", "AGPRS", "SGPRS", "VSPILLS", "SSPILLS", "SCRATCH", "LDS", "OCCUPANCY"];

/// What its format does not record is `None`. In JSON they have the keys of `inspect`.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Figures {
    pub code_size: Option<u32>,
    pub vgprs: Option<u32>,
    pub agprs: Option<u32>,
    pub sgprs: Option<u32>,
    pub vgpr_spills: Option<u32>,
    pub sgpr_spills: Option<u32>,
    pub scratch_size: Option<u32>,
    pub lds_size: Option<u32>,
    pub occupancy: Option<u32>,
    pub occupancy_limit: Option<Limit>,
}

impl Figures {
    pub fn of(kernel: &Kernel, demand: Option<Demand>) -> Self {
        let narrow = |bytes: Option<u64>| bytes.map(|it| it.try_into().unwrap_or(u32::MAX));
        let figures = Self {
            code_size: narrow(kernel.code_size),
            vgprs: kernel.vgprs,
            agprs: kernel.agprs,
            sgprs: kernel.sgprs,
            vgpr_spills: kernel.vgpr_spills,
            sgpr_spills: kernel.sgpr_spills,
            scratch_size: narrow(kernel.scratch_size),
            lds_size: narrow(kernel.lds_size),
            ..Self::default()
        };
        figures.with_occupancy(demand)
    }

    pub fn with_occupancy(self, demand: Option<Demand>) -> Self {
        let occupancy = demand.map(|demand| demand.occupancy());
        let occupancy_limit = occupancy.and_then(|it| it.limit);
        Self { occupancy: occupancy.map(|it| it.waves), occupancy_limit, ..self }
    }

    pub fn cells(&self) -> [String; 9] {
        let numbers = [
            self.code_size,
            self.vgprs,
            self.agprs,
            self.sgprs,
            self.vgpr_spills,
            self.sgpr_spills,
            self.scratch_size,
            self.lds_size,
            self.occupancy,
        ];
        numbers.map(|number| number.map_or("-".into(), |number| number.to_string()))
    }

    /// The cell for what limits its occupancy.
    pub fn limit(&self) -> String {
        self.occupancy_limit.map_or("-", Limit::in_words).into()
    }
}
