//! The table of AMD GPUs.

#[derive(Debug, PartialEq, Eq)]
pub struct Gpu {
    pub name: &'static str,
    /// The low byte of a code object's `e_flags`.
    pub machine: u8,
    pub wavefront: u32,
    pub family: &'static Family,
    /// What a target id may switch.
    pub features: &'static [&'static str],
    /// What is always on, and so is no part of a target id.
    pub fixed: &'static [&'static str],
    /// The generic target whose code also runs on this GPU.
    pub generic: Option<&'static str>,
}

/// What one compute unit shares among wavefronts. `toolchains/families.toml` explains the fields.
#[derive(Debug, PartialEq, Eq)]
pub struct Family {
    pub waves: u32,
    pub vgprs: u32,
    pub vgpr_granule: u32,
    pub vgpr_block: u32,
    pub sgprs: &'static [[u32; 2]],
    pub trapped_sgprs: &'static [[u32; 2]],
    pub lds: u32,
    pub pairs: bool,
}

include!(concat!(env!("OUT_DIR"), "/gpus.rs"));

pub fn by_name(name: &str) -> Option<&'static Gpu> {
    GPUS.iter().find(|gpu| gpu.name == name)
}

pub fn by_machine(machine: u8) -> Option<&'static Gpu> {
    GPUS.iter().find(|gpu| gpu.machine == machine)
}

/// The known GPU that `typo` most likely meant.
pub fn nearest(typo: &str) -> Option<&'static str> {
    // Letters that look like digits are the commonest slip.
    let typo = typo.to_ascii_lowercase();
    let digits = typo.replace('o', "0").replace('l', "1");
    let distance = |name: &str| {
        let to = |typed: &str| strsim::damerau_levenshtein(typed, name);
        to(&typo).min(to(&digits)).min(to(&format!("gfx{typo}")))
    };
    let shared = |name: &str| name.bytes().zip(digits.bytes()).take_while(|(a, b)| a == b).count();
    GPUS.iter()
        .map(|gpu| gpu.name)
        .min_by_key(|name| (distance(name), std::cmp::Reverse(shared(name))))
        .filter(|name| distance(name) <= 2)
}
