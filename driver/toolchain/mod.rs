//! Finds clang, lld and ROCm, checks target ids, and has clang lower a compile to its commands.

pub mod backend;
mod clang;
mod cuda;
pub mod frontend;
mod gpu_list;
pub mod gpus;
mod layouts;
mod lowering;
mod probe;
mod quirks;
mod releases;
mod rocm;
mod target_id;

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;

use crate::invocation::{Environment, Invocation, Language, Settings, quietly, word};
use crate::options::{Args, Opt};
pub use clang::Clang;
pub use cuda::Cuda;
pub use gpu_list::{chosen_gpus, present_gpus};
pub use lowering::{BundleStep, Lowered, Lowering, Request, Step, Tool, watched};
pub use probe::{DUMMY_SOURCE, DriverProbe, ProbeOutput, ProbeRequest, SCRATCH, Transcript};
pub use quirks::Quirk;
pub use releases::Capability;
pub use rocm::Rocm;
pub use target_id::TargetId;

/// The tools for one command.
pub struct Toolchain<'a> {
    pub clang: Clang,
    /// Only some inputs need ROCm, so its absence is an error only for them.
    pub rocm: Result<Rocm, String>,
    pub probe: &'a dyn DriverProbe,
}

impl<'a> Toolchain<'a> {
    pub fn find(
        args: &Args,
        environment: &Environment,
        settings: &Settings,
        probe: &'a dyn DriverProbe,
    ) -> Result<Self> {
        let named = Clang::named(settings, environment, probe)?;
        let rocm = Rocm::find(args, environment, named.as_ref());
        let clang = match named {
            Some(clang) => clang,
            None => Clang::find(rocm.as_ref().ok(), args, environment, probe)?,
        };
        Ok(Self { clang, rocm, probe })
    }

    pub fn rocm(&self) -> Result<&Rocm> {
        self.rocm.as_ref().map_err(|why| anyhow::anyhow!("{why}"))
    }

    /// The quirks in force for an input of `language` that runs on an AMD GPU.
    pub fn quirks(&self, invocation: &Invocation, language: Language) -> Vec<&'static Quirk> {
        let applicable = |rocm| quirks::applicable(&self.clang, rocm, invocation, language);
        self.rocm.as_ref().map(applicable).unwrap_or_default()
    }

    /// Tells clang where ROCm is, for a command that may not need it.
    pub fn rocm_location(&self, invocation: &Invocation) -> Vec<OsString> {
        let (Ok(rocm), environment) = (&self.rocm, &invocation.environment) else {
            return Vec::new();
        };
        let mut flags = vec![word([&"--rocm-path=", &rocm.root])];
        flags.extend(self.hip_path_flag(rocm, environment));
        flags.extend(rocm.hip().map(|hip| word([&"--hip-version=", &hip.full])));
        if environment.get("HIP_DEVICE_LIB_PATH").is_none()
            && !invocation.args.has(Opt::DeviceLibraryPath)
        {
            flags.extend(rocm.device_libraries().map(|it| word([&"--rocm-device-lib-path=", &it])));
        }
        quietly(flags)
    }

    /// Clang prefers the variable, even where it names no HIP.
    fn hip_path_flag(&self, rocm: &Rocm, environment: &Environment) -> Option<OsString> {
        let misleads = environment.path("HIP_PATH").is_some_and(|path| path != rocm.root);
        (misleads && self.clang.has(Capability::ReadsHipPath))
            .then(|| word([&"--hip-path=", &rocm.root]))
    }

    /// What clang needs, beside the user's options, to build such an input for `gpus`.
    pub fn rocm_flags(
        &self,
        invocation: &Invocation,
        language: Language,
        gpus: &[TargetId],
    ) -> Result<Vec<OsString>> {
        let args = &invocation.args;
        let needs_headers = language == Language::Hip && !args.has(Opt::NoHipHeaders);
        let needs_libraries = !args.has(Opt::NoDeviceLibraries);
        let given = args.value(Opt::DeviceLibraryPath).map(PathBuf::from);
        let given = given.or_else(|| invocation.environment.path("HIP_DEVICE_LIB_PATH"));
        if !needs_headers && (!needs_libraries || (given.is_some() && self.rocm.is_err())) {
            return Ok(Vec::new());
        }
        let rocm = self.rocm()?;
        let mut flags = vec![word([&"--rocm-path=", &rocm.root])];
        if needs_headers {
            flags.extend(self.hip_path_flag(rocm, &invocation.environment));
            flags.push(word([&"--hip-version=", &rocm.hip()?.full]));
        }
        let libraries = match given {
            None if needs_libraries => {
                let found = rocm.device_libraries()?;
                flags.push(word([&"--rocm-device-lib-path=", &found]));
                found.to_owned()
            }
            given => given.unwrap_or_default(),
        };
        for quirk in self.quirks(invocation, language) {
            flags.extend(quirk.words(&libraries, gpus, args));
        }
        Ok(quietly(flags))
    }
}
