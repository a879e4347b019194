//! Whose GPUs hipcc builds for.

use anyhow::{Result, bail};

use super::cuda::Cuda;
use crate::session::Session;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Platform {
    pub name: &'static str,
    pub compiler: &'static str,
    pub runtime: &'static str,
    /// The flags by which a plain compiler tells HIP's headers the platform.
    pub macros: [&'static str; 2],
}

impl Platform {
    pub const AMD: Self = Self {
        name: "amd",
        compiler: "clang",
        runtime: "rocclr",
        macros: ["-D__HIP_PLATFORM_HCC__=", "-D__HIP_PLATFORM_AMD__="],
    };
    pub const NVIDIA: Self = Self {
        name: "nvidia",
        compiler: "nvcc",
        runtime: "cuda",
        macros: ["-D__HIP_PLATFORM_NVCC__=", "-D__HIP_PLATFORM_NVIDIA__="],
    };

    /// The one that `HIP_PLATFORM` names, by its present name or its old one. Without that variable
    /// it is AMD's, unless there is an nvcc and no clang.
    pub fn find(session: &Session) -> Result<Self> {
        let Some(name) = session.environment.get("HIP_PLATFORM") else {
            let has_only_nvcc = session.settings.clang.is_none()
                && Cuda::find(&session.environment).is_ok()
                && session.default_toolchain().is_err();
            return Ok(if has_only_nvcc { Self::NVIDIA } else { Self::AMD });
        };
        match name.to_str() {
            Some("amd" | "hcc") => Ok(Self::AMD),
            Some("nvidia" | "nvcc") => Ok(Self::NVIDIA),
            _ => bail!(
                "HIP_PLATFORM is '{}'; set it to amd or nvidia, or to spirv for chipStar",
                name.display()
            ),
        }
    }
}
