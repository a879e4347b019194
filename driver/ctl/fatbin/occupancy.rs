//! How many wavefronts of a kernel fit on one SIMD, as the clang that compiled it reports.

use serde::Serialize;

use crate::formats::Kernel;
use crate::toolchain::Capability;
use crate::toolchain::gpus::Gpu;

/// A compute unit has so many, and a workgroup of several wavefronts needs one.
const BARRIERS: u32 = 16;

/// The bit of `COMPUTE_PGM_RSRC1` that spreads a workgroup over a pair of compute units.
const WGP_MODE: u32 = 1 << 29;

const LARGEST_WORKGROUP: u32 = 1024;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Occupancy {
    pub waves: u32,
    /// `None` if the SIMD is full.
    pub limit: Option<Limit>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Limit {
    Vgprs,
    Sgprs,
    Lds,
    Workgroup,
}

impl Limit {
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Vgprs => "VGPRs",
            Self::Sgprs => "SGPRs",
            Self::Lds => "LDS",
            Self::Workgroup => "workgroup",
        }
    }
}

/// What a kernel asks of its GPU.
#[derive(Clone, Copy)]
pub struct Demand {
    gpu: &'static Gpu,
    /// Of the clang that compiled it. Without one, the newest is assumed.
    pub release: u32,
    /// As if its wavefronts had the GPU's usual size.
    vgprs: u32,
    sgprs: u32,
    lds: u32,
    /// The wavefronts of its smallest workgroup, and of its largest.
    workgroups: [u32; 2],
    has_pair: bool,
}

impl Demand {
    pub fn of(kernel: &Kernel, gpu: &'static Gpu) -> Option<Self> {
        let (family, resources) = (gpu.family, kernel.resources?);
        let lanes = kernel.wavefront_size.filter(|&it| it == 64).unwrap_or(gpu.wavefront);
        let largest = kernel.max_workgroup_size.unwrap_or(LARGEST_WORKGROUP);
        let smallest = if kernel.reqd_workgroup_size.is_some() { largest } else { 1 };
        Some(Self {
            gpu,
            release: kernel.clang_release.unwrap_or(u32::MAX),
            // The descriptor may ask for more than the code uses, to obey `amdgpu_waves_per_eu`.
            vgprs: (resources % 64 + 1) * family.vgpr_block,
            sgprs: kernel.sgprs?,
            lds: kernel.lds_size?.try_into().ok()?,
            workgroups: [smallest, largest]
                .map(|it| it.clamp(1, LARGEST_WORKGROUP).div_ceil(lanes)),
            has_pair: family.pairs && resources & WGP_MODE != 0,
        })
    }

    /// As another release of clang would have judged it.
    pub fn under(self, release: u32) -> Self {
        Self { release, ..self }
    }

    pub fn occupancy(&self) -> Occupancy {
        let family = self.gpu.family;
        let by_vgprs = family.vgprs / self.vgprs.next_multiple_of(family.vgpr_granule);
        let has_trap = Capability::CountsTrapSgprs.is_in(self.release);
        let steps = if has_trap { family.trapped_sgprs } else { family.sgprs };
        let step = steps.iter().find(|&&[most, _]| self.sgprs <= most).or(steps.last());
        let limits = [
            (family.waves, None),
            (self.by_workgroups(0), Some(Limit::Workgroup)),
            (by_vgprs, Some(Limit::Vgprs)),
            (step.map_or(family.waves, |&[_, waves]| waves), Some(Limit::Sgprs)),
            (self.by_workgroups(self.lds), Some(Limit::Lds)),
        ];
        let (waves, limit) = limits.into_iter().min_by_key(|&(waves, _)| waves).unwrap_or_default();
        Occupancy { waves: waves.max(1), limit }
    }

    /// The waves that whole workgroups allow, if each takes `lds` bytes.
    fn by_workgroups(&self, lds: u32) -> u32 {
        let (family, [smallest, largest]) = (self.gpu.family, self.workgroups);
        if !Capability::SharesLdsAmongSimds.is_in(self.release) {
            return (family.lds / lds.max(1)).clamp(1, family.waves) * largest;
        }
        let units = if self.has_pair { 2 } else { 1 };
        let simds = if family.pairs { 2 * units } else { 4 };
        let slots = family.waves * simds;
        let groups = |size: u32| {
            let barriers = if size == 1 { slots } else { BARRIERS * units };
            (slots / size).min(barriers).min(family.lds * units / lds.max(1))
        };
        let mut waves = groups(largest) * largest;
        if Capability::ReportsBestWorkgroup.is_in(self.release)
            && groups(smallest) * smallest > waves
        {
            waves = groups(smallest) * largest.min(slots / groups(smallest));
        }
        waves.div_ceil(simds)
    }
}
