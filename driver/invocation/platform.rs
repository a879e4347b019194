//! Whose GPUs hipcc builds for.

use anyhow::{Result, bail};

use super::Environment;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Platform {
    Amd,
    Nvidia,
}

impl Platform {
    /// The one that `HIP_PLATFORM` names, by its present name or its old one.
    pub fn named(environment: &Environment) -> Result<Option<Self>> {
        let Some(name) = environment.get("HIP_PLATFORM") else { return Ok(None) };
        match name.to_str() {
            Some("amd" | "hcc") => Ok(Some(Self::Amd)),
            Some("nvidia" | "nvcc") => Ok(Some(Self::Nvidia)),
            _ => bail!("HIP_PLATFORM is '{}'; set it to amd or nvidia", name.display()),
        }
    }

    pub fn name(self) -> &'static str {
        self.either("amd", "nvidia")
    }

    pub fn compiler(self) -> &'static str {
        self.either("clang", "nvcc")
    }

    pub fn runtime(self) -> &'static str {
        self.either("rocclr", "cuda")
    }

    /// The flags by which a plain compiler tells HIP's headers the platform.
    pub fn macros(self) -> [&'static str; 2] {
        self.either(
            ["-D__HIP_PLATFORM_HCC__=", "-D__HIP_PLATFORM_AMD__="],
            ["-D__HIP_PLATFORM_NVCC__=", "-D__HIP_PLATFORM_NVIDIA__="],
        )
    }

    fn either<T>(self, amd: T, nvidia: T) -> T {
        if self == Self::Amd { amd } else { nvidia }
    }
}
