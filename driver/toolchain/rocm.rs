//! Finds a ROCm: the HIP headers, the runtime and the device libraries.

use std::fs;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::layouts::{self, Layout};
use super::roots::{ORDER, Source};
use crate::invocation::Environment;
use crate::options::{Args, Opt, Version};

/// Below a directory of headers.
pub const VERSION_HEADER: &str = "hip/hip_version.h";
pub const RUNTIME: &str = "libamdhip64.so";

#[derive(Debug)]
pub struct HipVersion {
    pub short: Version,
    /// With the patch number, such as `5.2.21153`.
    pub full: String,
    /// With the commit too, as hipcc prints it.
    pub build: String,
}

#[derive(Debug)]
pub struct Rocm {
    pub root: PathBuf,
    pub source: Source,
    pub layout: &'static Layout,
    /// The LLVM release that goes with it.
    pub llvm: u32,
    hip: Option<HipVersion>,
    device_libraries: Option<PathBuf>,
    /// The first part of `--target`, if that is not this machine's processor.
    foreign_host: Option<String>,
}

impl Rocm {
    /// Takes the first root with HIP headers, or else the first with device libraries, which is
    /// all that OpenCL needs. A root named by a flag is the only one tried.
    pub fn find(
        args: &Args,
        environment: &Environment,
        clang: Option<&Path>,
    ) -> Result<Self, String> {
        Self::find_among(ORDER, args, environment, clang)
    }

    pub(super) fn find_among(
        sources: &[Source],
        args: &Args,
        environment: &Environment,
        clang: Option<&Path>,
    ) -> Result<Self, String> {
        let flags = [(Opt::HipPath, "--hip-path"), (Opt::RocmPath, "--rocm-path")].into_iter();
        let flags = flags.filter_map(|(option, name)| Some((args.value(option)?.into(), name)));
        let flagged: Vec<(PathBuf, _)> = flags.collect();
        let others = if flagged.is_empty() { sources } else { &[] }.iter().flat_map(|&source| {
            source.roots(environment, clang).into_iter().map(move |root| (root, source))
        });
        let named = flagged.iter().map(|(root, name)| (root.clone(), Source::Flag(name)));

        let mut tried = Vec::new();
        for (root, source) in named.chain(others) {
            let Some(hip) = read_version(&root.join("include")) else {
                tried.push((root, source));
                continue;
            };
            let mut rocm = Self::with(root, source, Some(hip));
            // HIP may be built on its own, beside a ROCm that has the rest.
            let rest = args.value(Opt::RocmPath).or(environment.get("ROCM_PATH"));
            let elsewhere = || Self::at(rest?.into(), source).device_libraries;
            rocm.device_libraries = rocm.device_libraries.or_else(elsewhere);
            rocm.foreign_host = foreign_host(args);
            return Ok(rocm);
        }
        let mut partial =
            tried.iter().map(|(root, source)| Self::with(root.clone(), *source, None));
        partial.find(|rocm| rocm.device_libraries.is_some()).ok_or_else(|| {
            let roots: Vec<_> = tried.iter().map(|(root, _)| root.clone()).collect();
            let (layout, places) = (Layout::system(), layouts::listed(&roots));
            let packages = format!("{} {}", layout.packages.hip, layout.packages.device_libraries);
            let remedy = match flagged.first() {
                Some((_, flag)) => format!("correct {flag}, or leave it out"),
                None => format!("run {}, or set ROCM_PATH", layout.remedy(&packages, 0)),
            };
            format!("found no ROCm: there is no include/{VERSION_HEADER} in {places}; {remedy}")
        })
    }

    /// The other roots that the environment leads to, which `doctor` shows.
    pub fn passed_over(&self, environment: &Environment) -> Vec<Self> {
        let real = |root: &Path| root.join("include").canonicalize().ok();
        let (mut seen, mut others) = (vec![real(&self.root)], Vec::new());
        for &source in ORDER {
            let found = source.roots(environment, None).into_iter();
            let mut found = found.map(|root| Self::at(root, source));
            let is_named =
                matches!(source, Source::Variable("HIP_PATH" | "ROCM_PATH" | "ROCM_HOME"));
            let is_rocm = |other: &Self| other.hip.is_some() || other.device_libraries.is_some();
            let other = found.find(|other| is_named || is_rocm(other));
            if let Some(other) = other.filter(|other| !seen.contains(&real(&other.root))) {
                seen.push(real(&other.root));
                others.push(other);
            }
        }
        others
    }

    pub(super) fn at(root: PathBuf, source: Source) -> Self {
        let hip = read_version(&root.join("include"));
        Self::with(root, source, hip)
    }

    fn with(root: PathBuf, source: Source, hip: Option<HipVersion>) -> Self {
        let layout = Layout::of(&root);
        let paired = layouts::llvm_for(hip.as_ref().map(|hip| hip.short));
        let libraries_of = |llvm| {
            let patterns = layout.device_libraries.iter();
            let mut dirs = patterns.flat_map(|pattern| layouts::expand(&root, pattern, llvm));
            Some((llvm, dirs.find(|dir| dir.join("ocml.bc").exists())?))
        };
        let of_another_llvm = || {
            let installed = layouts::numbered(&root.join("lib"), "llvm-");
            installed.iter().find_map(|(version, _)| libraries_of(version.0))
        };
        let (llvm, device_libraries) = libraries_of(paired).or_else(of_another_llvm).unzip();
        let llvm = llvm.unwrap_or(paired);
        Self { root, source, layout, llvm, hip, device_libraries, foreign_host: None }
    }

    fn lacks(&self, what: &str, places: &[&str], package: &str) -> String {
        let (root, places) = (self.root.display(), places.join(", "));
        let remedy = self.layout.remedy(package, self.llvm);
        format!("the ROCm in {root} has no {what} (looked in {places}); run {remedy}")
    }

    pub fn hip(&self) -> Result<&HipVersion> {
        let place = || format!("include/{VERSION_HEADER}");
        let lack = || self.lacks("HIP headers", &[&place()], self.layout.packages.hip);
        self.hip.as_ref().with_context(lack)
    }

    pub fn device_libraries(&self) -> Result<&Path> {
        let (places, packages) = (self.layout.device_libraries, &self.layout.packages);
        let lack = || self.lacks("device libraries", places, packages.device_libraries);
        self.device_libraries.as_deref().with_context(lack)
    }

    /// The directory of the HIP runtime for the machine that the program is built for.
    pub fn runtime(&self) -> Result<PathBuf> {
        Ok(self.runtime_library()?.parent().unwrap_or(&self.root).to_owned())
    }

    /// That runtime itself. A wheel has it only under a name with a version.
    pub fn runtime_library(&self) -> Result<PathBuf> {
        let host = self.foreign_host.as_deref().unwrap_or(std::env::consts::ARCH);
        let multiarch = format!("{host}-linux-gnu");
        let patterns = self.layout.runtime.iter();
        let dirs = patterns.map(|each| self.root.join(each.replace("{multiarch}", &multiarch)));
        let plain = dirs.clone().map(|dir| dir.join(RUNTIME));
        // The system's runtime is linked by name, so it needs the plain one.
        let dirs = dirs.filter(|_| !self.is_system());
        let versioned = dirs.flat_map(|dir| layouts::numbered(&dir, &format!("{RUNTIME}.")));
        let suits = |library: &PathBuf| match self.foreign_host {
            None => library.exists(),
            Some(_) => elf_machine(library)
                .is_some_and(|machine| Some(machine) != elf_machine("/proc/self/exe".as_ref())),
        };
        let what = format!("{RUNTIME} for {host}");
        let lack = || self.lacks(&what, self.layout.runtime, self.layout.packages.hip);
        plain.chain(versioned.map(|(_, library)| library)).find(suits).with_context(lack)
    }

    /// Whether the linker and the loader find its libraries without being told.
    pub fn is_system(&self) -> bool {
        self.root == Path::new("/usr")
    }
}

fn foreign_host(args: &Args) -> Option<String> {
    let triple = args.value(Opt::Target)?.to_str().filter(|triple| triple.contains("-linux"))?;
    let processor = triple.split('-').next()?;
    (!processor.starts_with(std::env::consts::ARCH)).then(|| processor.to_owned())
}

/// The bytes of `e_machine`.
fn elf_machine(path: &Path) -> Option<[u8; 2]> {
    let mut machine = [0; 2];
    fs::File::open(path).ok()?.read_exact_at(&mut machine, 18).ok()?;
    Some(machine)
}

/// The version of the HIP whose headers are in `dir`.
pub fn read_version(dir: &Path) -> Option<HipVersion> {
    let text = fs::read_to_string(dir.join(VERSION_HEADER)).ok()?;
    let number = |part: &str| -> Option<u32> {
        let (_, rest) = text.split_once(&format!("#define HIP_VERSION_{part} "))?;
        rest.split_whitespace().next()?.parse().ok()
    };
    let short = Version(number("MAJOR")?, number("MINOR")?);
    let full = format!("{short}.{}", number("PATCH").unwrap_or(0));
    let commit = text.split_once("#define HIP_VERSION_GITHASH \"");
    let commit = commit.and_then(|(_, rest)| rest.split('"').next()).filter(|id| !id.is_empty());
    Some(HipVersion { short, build: format!("{full}-{}", commit.unwrap_or("0")), full })
}
