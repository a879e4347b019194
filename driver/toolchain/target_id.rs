//! Target ids: a processor and its switched features, as in `gfx90a:sramecc+:xnack-`.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use anyhow::{Error, Result, bail, ensure};

use super::gpus::{self, Gpu};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TargetId {
    pub processor: String,
    /// A feature that is absent may be either on or off.
    pub features: BTreeMap<String, bool>,
}

impl TargetId {
    /// The GPU of a name such as `amdgpu9.0a`, which from clang 24 on may start a triple.
    pub fn processor_of(name: &str) -> Option<String> {
        let number = name.split('-').next()?.strip_prefix("amdgpu")?;
        number.contains('.').then(|| format!("gfx{}", number.replace('.', "")))
    }

    /// The processor's entry, if the table has one.
    pub fn gpu(&self) -> Option<&'static Gpu> {
        gpus::by_name(&self.processor)
    }
}

impl FromStr for TargetId {
    type Err = Error;

    /// Accepts a processor that the table lacks, since a newer clang may know it.
    fn from_str(text: &str) -> Result<Self> {
        let mut parts = text.split(':');
        let processor = parts.next().unwrap_or_default();
        let is_name = |name: &str| {
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        ensure!(is_name(processor), "{text:?} does not start with a GPU's name, such as gfx90a");
        let mut id = Self { processor: processor.to_owned(), features: BTreeMap::new() };
        for part in parts {
            let Some(feature) = part.strip_suffix(['+', '-']).filter(|name| is_name(name)) else {
                bail!("in {text:?}, write each feature as a name and a sign, such as :xnack+");
            };
            if let Some(gpu) = id.gpu().filter(|gpu| !gpu.features.contains(&feature)) {
                let is_fixed = gpu.fixed.contains(&feature);
                ensure!(!is_fixed, "{processor} always has {feature} on; leave out :{part}");
                let fault = format!("{processor} has no feature '{feature}'");
                ensure!(!gpu.features.is_empty(), "{fault} nor any other; use {processor}");
                bail!("{fault}, only {}", gpu.features.join(" and "));
            }
            let earlier = id.features.insert(feature.to_owned(), part.ends_with('+'));
            ensure!(earlier.is_none(), "'{text}' names {feature} twice; keep one");
        }
        Ok(id)
    }
}

impl fmt::Display for TargetId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.processor)?;
        let sign = |is_on: &bool| if *is_on { '+' } else { '-' };
        self.features.iter().try_for_each(|(name, is_on)| write!(f, ":{name}{}", sign(is_on)))
    }
}
