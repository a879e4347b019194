//! The clang and the ROCm of one command, and the flags that make them work together.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;

use super::quirks::{self, Quirk};
use super::roots::CLANGS_ORDER;
use super::{
    Capability, Clang, DriverProbe, ProbeRequest, Probed, Question, Rocm, TargetId, discovery,
    mixing, named, watched,
};
use crate::invocation::{Environment, Invocation, Language, Settings, quietly, word};
use crate::options::{Args, Opt};

const HIP_MACROS: &[&str] = &["__HIP_PLATFORM_AMD__", "__HIP_PLATFORM_HCC__"];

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
        let named = discovery::named_clang(settings, environment, probe)?;
        let rocm = Rocm::find(args, environment, named.as_ref().map(|clang| &*clang.path));
        let clang = match named {
            Some(clang) => clang,
            None => discovery::find_clang(rocm.as_ref().ok(), args, environment, probe)?,
        };
        Ok(Self { clang, rocm, probe })
    }

    /// This clang, and the ROCm that it would take by itself.
    pub fn of(
        clang: Clang,
        args: &Args,
        environment: &Environment,
        probe: &'a dyn DriverProbe,
    ) -> Self {
        let rocm = Rocm::find_among(CLANGS_ORDER, args, environment, Some(&clang.path));
        Self { clang, rocm, probe }
    }

    pub fn rocm(&self) -> Result<&Rocm> {
        self.rocm.as_ref().map_err(|why| anyhow::anyhow!("{why}"))
    }

    /// What clang's driver would run for `argv`.
    pub fn ask(&self, invocation: &Invocation, argv: Vec<OsString>) -> Result<Probed> {
        let (clang, mut watched) = (&self.clang, watched(&invocation.args));
        if invocation.program.finds_rocm_itself && invocation.compiles_hip() {
            watched.extend(named::signs_of_install(self.rocm.iter().map(|rocm| &*rocm.root)));
        }
        let request = ProbeRequest { clang, question: Question::Driver, argv, watched };
        Ok(Probed::new(&self.probe.ask(&request)?))
    }

    /// The quirks in force for an input of `language` that runs on an AMD GPU.
    pub fn quirks(&self, invocation: &Invocation, language: Language) -> Vec<&'static Quirk> {
        let applicable = |rocm| quirks::applicable(&self.clang, rocm, invocation, language);
        self.rocm.as_ref().map(applicable).unwrap_or_default()
    }

    /// Tells clang where ROCm is, for a command that may not need it.
    pub fn rocm_location(&self, invocation: &Invocation) -> Vec<OsString> {
        let Some(rocm) = self.rocm_to_name(invocation) else { return Vec::new() };
        let mut flags = vec![word([&"--rocm-path=", &rocm.root])];
        flags.extend(self.hip_path_flag(rocm, &invocation.environment));
        flags.extend(rocm.hip().map(|hip| word([&"--hip-version=", &hip.full])));
        if let (None, Ok(dir)) = (given_libraries(invocation), rocm.device_libraries()) {
            flags.push(word([&"--rocm-device-lib-path=", &dir]));
        }
        flags.extend(
            invocation.languages.iter().flat_map(|&each| self.host_flags(invocation, each)),
        );
        quietly(flags)
    }

    /// What a C or C++ source that calls the HIP runtime needs in order to get the headers of the
    /// runtime that it will be linked with.
    pub fn host_flags(&self, invocation: &Invocation, language: Language) -> Vec<OsString> {
        let rocm = self.rocm_to_name(invocation).filter(|_| names_hip_platform(&invocation.args));
        rocm.map_or(Vec::new(), |rocm| mixing::header_flags(rocm, &invocation.args, language))
    }

    fn rocm_to_name(&self, invocation: &Invocation) -> Option<&Rocm> {
        self.rocm.as_ref().ok().filter(|_| !invocation.program.finds_rocm_itself)
    }

    /// Overrides `HIP_PATH`, which clang would prefer to `--rocm-path` even where it names no HIP.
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
        let given = given_libraries(invocation);
        let needs_rocm =
            needs_headers || (needs_libraries && (given.is_none() || self.rocm.is_ok()));
        if !needs_rocm || invocation.program.finds_rocm_itself {
            return Ok(Vec::new());
        }
        let rocm = self.rocm()?;
        let mut flags = vec![word([&"--rocm-path=", &rocm.root])];
        if needs_headers {
            flags.extend(self.hip_path_flag(rocm, &invocation.environment));
            flags.push(word([&"--hip-version=", &rocm.hip()?.full]));
            flags.extend(mixing::header_flags(rocm, args, language));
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
            flags.extend(quirk.argv(&libraries, gpus, args));
        }
        Ok(quietly(flags))
    }
}

/// Whether a macro is defined that a C or C++ source needs in order to include HIP's headers.
pub fn names_hip_platform(args: &Args) -> bool {
    let mut macros = args.all(Opt::Define).map(|arg| arg.value().as_encoded_bytes());
    macros.any(|name| HIP_MACROS.iter().any(|known| name.starts_with(known.as_bytes())))
}

/// The directory of device libraries that the user names.
fn given_libraries(invocation: &Invocation) -> Option<PathBuf> {
    let flagged = invocation.args.value(Opt::DeviceLibraryPath).map(PathBuf::from);
    flagged.or_else(|| invocation.environment.path("HIP_DEVICE_LIB_PATH"))
}
