//! Finds a ROCm: the HIP headers, the runtime and the device libraries.

use std::fs;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::layouts::{self, Layout, ROOTS};
use crate::invocation::Environment;
use crate::options::{Args, Opt, Version};

const VERSION_HEADER: &str = "include/hip/hip_version.h";
const RUNTIME: &str = "libamdhip64.so";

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
    /// What led to this root.
    pub reason: String,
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
        let flags = [(Opt::HipPath, "--hip-path"), (Opt::RocmPath, "--rocm-path")].into_iter();
        let flags = flags.filter_map(|(option, name)| Some((args.value(option)?.into(), name)));
        let flagged: Vec<(PathBuf, _)> = flags.collect();
        let variables = ["HIP_PATH", "ROCM_PATH", "CONDA_PREFIX"].into_iter();
        let variables = variables.filter_map(|name| Some((environment.path(name)?, name)));
        let named = |(root, name)| (root, format!("{name} names it"));
        let beside = clang.into_iter().flat_map(|clang| clang.ancestors().skip(2).take(3));
        let beside = beside.map(|root| (root.to_owned(), "it holds the chosen clang".into()));
        let usual = ROOTS.iter().flat_map(|root| layouts::expand(Path::new(""), root, 0));
        let usual = usual.map(|root| (root, "it is a usual place".into()));
        let others = variables.map(named).chain(beside).chain(usual);
        let roots =
            flagged.iter().cloned().map(named).chain(others.take_while(|_| flagged.is_empty()));

        let (mut tried, mut without_headers) = (Vec::new(), None);
        for (root, reason) in roots {
            tried.push(root.clone());
            let mut rocm = Self::at(root, reason);
            if rocm.hip.is_some() {
                // HIP may be built on its own, beside a ROCm that has the rest.
                let rest = args.value(Opt::RocmPath).or(environment.get("ROCM_PATH"));
                let elsewhere = || Self::at(rest?.into(), String::new()).device_libraries;
                rocm.device_libraries = rocm.device_libraries.or_else(elsewhere);
                rocm.foreign_host = foreign_host(args);
                return Ok(rocm);
            }
            if rocm.device_libraries.is_some() {
                without_headers.get_or_insert(rocm);
            }
        }
        without_headers.ok_or_else(|| {
            let (layout, places) = (Layout::system(), layouts::listed(&tried));
            let packages = format!("{} {}", layout.packages.hip, layout.packages.device_libraries);
            let remedy = match flagged.first() {
                Some((_, flag)) => format!("correct {flag}, or leave it out"),
                None => format!("run {}, or set ROCM_PATH", layout.remedy(&packages, 0)),
            };
            format!("found no ROCm: there is no {VERSION_HEADER} in {places}; {remedy}")
        })
    }

    fn at(root: PathBuf, reason: String) -> Self {
        let layout = Layout::of(&root);
        let hip = read_version(&root.join(VERSION_HEADER));
        let llvm = layouts::llvm_for(hip.as_ref().map(|hip| hip.short));
        let patterns = layout.device_libraries.iter();
        let mut dirs = patterns.flat_map(|pattern| layouts::expand(&root, pattern, llvm));
        let device_libraries = dirs.find(|dir| dir.join("ocml.bc").exists());
        Self { root, reason, layout, llvm, hip, device_libraries, foreign_host: None }
    }

    fn lacks(&self, what: &str, places: &[&str], package: &str) -> String {
        let (root, places) = (self.root.display(), places.join(", "));
        let remedy = self.layout.remedy(package, self.llvm);
        format!("the ROCm in {root} has no {what} (looked in {places}); run {remedy}")
    }

    pub fn hip(&self) -> Result<&HipVersion> {
        let lack = || self.lacks("HIP headers", &[VERSION_HEADER], self.layout.packages.hip);
        self.hip.as_ref().with_context(lack)
    }

    pub fn device_libraries(&self) -> Result<&Path> {
        let (places, packages) = (self.layout.device_libraries, &self.layout.packages);
        let lack = || self.lacks("device libraries", places, packages.device_libraries);
        self.device_libraries.as_deref().with_context(lack)
    }

    /// The directory of the HIP runtime for the machine that the program is built for.
    pub fn runtime(&self) -> Result<PathBuf> {
        let host = self.foreign_host.as_deref().unwrap_or(std::env::consts::ARCH);
        let multiarch = format!("{host}-linux-gnu");
        let patterns = self.layout.runtime.iter();
        let mut dirs = patterns.map(|each| self.root.join(each.replace("{multiarch}", &multiarch)));
        let suits = |dir: &PathBuf| match self.foreign_host {
            None => dir.join(RUNTIME).exists(),
            Some(_) => elf_machine(&dir.join(RUNTIME))
                .is_some_and(|machine| Some(machine) != elf_machine("/proc/self/exe".as_ref())),
        };
        let what = format!("{RUNTIME} for {host}");
        let lack = || self.lacks(&what, self.layout.runtime, self.layout.packages.hip);
        dirs.find(suits).with_context(lack)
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

fn read_version(header: &Path) -> Option<HipVersion> {
    let text = fs::read_to_string(header).ok()?;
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
