//! The compiled form of `toolchains/quirks.toml`.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use super::{Clang, Rocm, TargetId};
use crate::invocation::{Invocation, Language};
use crate::options::{Args, Condition, Opt, Version};

/// Turns on the HCC mode of HIP's headers, which is the fact `hcc`.
pub const HCC_MODE_FLAG: &str = "-D__HIP_HCC_COMPAT_MODE__=1";

/// What clang assumes for the host pass, and for its default GPU.
const DEFAULT_WAVEFRONT: u32 = 64;

#[derive(Debug)]
pub struct Quirk {
    when: &'static str,
    unless: Option<&'static str>,
    pub why: &'static str,
    pub flags: &'static [&'static str],
    pub each_pass: &'static [&'static str],
}

include!(concat!(env!("OUT_DIR"), "/quirks.rs"));

pub fn applicable(
    clang: &Clang,
    rocm: &Rocm,
    invocation: &Invocation,
    language: Language,
) -> Vec<&'static Quirk> {
    let args = &invocation.args;
    // Without headers to tell, the device libraries are taken for the oldest.
    let version = Some(rocm.hip().map_or(Version::default(), |hip| hip.short));
    let hip = version.filter(|_| language == Language::Hip);
    let own_libraries = args.value(Opt::DeviceLibraryPath).is_none_or(|given| {
        Path::new(given).canonicalize().ok()
            == rocm.device_libraries().ok().and_then(|own| own.canonicalize().ok())
    });
    let facts = |name: &str| match name {
        "clang" => Some(clang.version),
        "hip" => hip,
        "headers" => hip.filter(|_| !args.has(Opt::NoHipHeaders)),
        "libraries" => version.filter(|_| own_libraries && !args.has(Opt::NoDeviceLibraries)),
        "hcc" => version.filter(|_| args.all(Opt::Define).any(|arg| arg.typed == [HCC_MODE_FLAG])),
        _ => version.filter(|_| args.has(Opt::FlushDenormals) || args.has(Opt::ClDenormsAreZero)),
    };
    let is_decided = |start: &str| {
        let mut argv = args.options().flat_map(|arg| arg.render());
        argv.any(|word| word.as_encoded_bytes().starts_with(start.as_bytes()))
    };
    let applies = |quirk: &&Quirk| {
        Condition::is_met(quirk.when, &facts) && !quirk.unless.is_some_and(is_decided)
    };
    QUIRKS.iter().filter(applies).collect()
}

impl Quirk {
    pub(super) fn argv(&self, libraries: &Path, gpus: &[TargetId], args: &Args) -> Vec<OsString> {
        let with_libraries = |flag: &&str| {
            let pieces: Vec<_> = flag.split("{libraries}").map(OsStr::new).collect();
            pieces.join(libraries.as_os_str())
        };
        let mut argv: Vec<_> = self.flags.iter().map(with_libraries).collect();
        let wavefront = |id: &TargetId| match id.gpu() {
            _ if args.has(Opt::Wavefront64) => 64,
            Some(gpu) => gpu.wavefront,
            // Every GPU that is newer than the table has 32 lanes, unless it is a gfx9.
            None if id.processor.starts_with("gfx9") => 64,
            None => 32,
        };
        let mut passes: Vec<_> = gpus.iter().map(|id| (id.to_string(), wavefront(id))).collect();
        if gpus.is_empty() {
            passes.push(("device".into(), DEFAULT_WAVEFRONT));
        }
        passes.push(("host".into(), DEFAULT_WAVEFRONT));
        for (pass, lanes) in passes {
            for flag in self.each_pass {
                argv.push(format!("-Xarch_{pass}").into());
                argv.push(flag.replace("{wavefront}", &lanes.to_string()).into());
            }
        }
        argv
    }
}
