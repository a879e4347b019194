//! Finds the real clang, and its lld.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::layouts::{self, Layout};
use super::{Capability, DriverProbe, Rocm};
use crate::invocation::{Environment, Settings};
use crate::options::{Args, Opt, Version};

/// Searched after `PATH`, which may be unset.
const USUAL_FOLDERS: &[&str] = &["/usr/local/bin", "/usr/bin"];

#[derive(Clone, Debug)]
pub struct Clang {
    /// As found. Clang's own search for GCC starts from this spelling.
    pub path: PathBuf,
    pub version: Version,
    /// What led to this one.
    pub reason: &'static str,
    /// The folder of the real program, or `None` behind a wrapper, of which nothing is known.
    pub home: Option<PathBuf>,
}

impl Clang {
    /// The one that the user's settings name, if they name one.
    pub(super) fn named(
        settings: &Settings,
        environment: &Environment,
        probe: &dyn DriverProbe,
    ) -> Result<Option<Self>> {
        let Some(name) = &settings.clang else { return Ok(None) };
        let folders = search_folders(environment);
        let path = std::env::join_paths(&folders)?;
        let found = which::which_in_all(name, Some(path), &environment.cwd).into_iter().flatten();
        let found: Vec<_> = found.collect();
        let name = name.display();
        let Some(path) = found.iter().find(|path| !is_fatcc(path)) else {
            if found.is_empty() {
                bail!(
                    "FATCC_CLANG names '{name}', which is not a program here; install it or correct the name"
                );
            }
            bail!("FATCC_CLANG names '{name}', which is fatcc itself; name a real clang");
        };
        let reason = "FATCC_CLANG names it";
        let clang = Self::installed(path, reason).or_else(|| Self::wrapped(path, reason, probe));
        clang.map(Some).with_context(|| format!("FATCC_CLANG names '{name}', which is not a clang"))
    }

    /// The one in `HIP_CLANG_PATH`, else the one that belongs to `rocm`, else the newest that can
    /// read its device libraries.
    pub(super) fn find(
        rocm: Option<&Rocm>,
        args: &Args,
        environment: &Environment,
        probe: &dyn DriverProbe,
    ) -> Result<Self> {
        let oldest = rocm.map_or(layouts::llvm_for(None), |rocm| rocm.llvm);
        let own = || {
            let rocm = rocm?;
            let own = rocm.layout.clang.iter();
            let mut own = own.flat_map(|pattern| layouts::expand(&rocm.root, pattern, rocm.llvm));
            own.find_map(|path| Self::installed(&path, "it belongs to this ROCm"))
        };
        // FindHIP sets the variable whether or not the folder is there, so a miss is no error.
        let by_variable = || {
            let folder = environment.cwd.join(environment.path("HIP_CLANG_PATH")?);
            let names = [format!("clang-{oldest}"), "clang".into(), "clang++".into()];
            names
                .iter()
                .find_map(|name| Self::installed(&folder.join(name), "HIP_CLANG_PATH has it"))
        };
        let chosen = if args.has(Opt::RocmPath) {
            own().or_else(by_variable)
        } else {
            by_variable().or_else(own)
        };
        if let Some(clang) = chosen {
            return Ok(clang);
        }
        let reason = "it is the newest that works";
        let folders = search_folders(environment);
        let plain = || folders.iter().map(|folder| folder.join("clang"));
        let numbered = folders.iter().flat_map(|folder| layouts::numbered(folder, "clang-"));
        let paths = numbered.map(|(_, path)| path).chain(plain());
        let installed = paths.filter_map(|path| Self::installed(&path, reason));
        let usable = installed.filter(|clang| clang.version.0 >= oldest);
        // Of equals, `max_by_key` takes the last.
        let usable: Vec<_> = usable.collect();
        let newest =
            usable.into_iter().rev().max_by_key(|clang| (clang.own_lld().is_some(), clang.version));
        let wrapped = || {
            plain()
                .filter(|path| is_script(path))
                .find_map(|path| Self::wrapped(&path, reason, probe))
        };
        newest.or_else(wrapped).with_context(|| {
            let layout = rocm.map_or(Layout::system(), |rocm| rocm.layout);
            let packages = format!("{} {}", layout.packages.clang, layout.packages.lld);
            let folders: Vec<_> =
                folders.iter().map(|folder| folder.display().to_string()).collect();
            format!(
                "found no clang {oldest} or later in {}; run {}, or set FATCC_CLANG",
                folders.join(", "),
                layout.remedy(&packages, oldest)
            )
        })
    }

    /// Reads the version from the name of clang's resource folder, which starts no process.
    fn installed(path: &Path, reason: &'static str) -> Option<Self> {
        let real = path.canonicalize().ok()?;
        let name = real.file_name()?.to_str()?;
        if !(name.starts_with("clang") || name.starts_with("amd"))
            || is_script(&real)
            || is_fatcc(&real)
        {
            return None;
        }
        let home = real.parent()?;
        let resources = ["../lib/clang", "../lib64/clang"].iter();
        let mut resources = resources.flat_map(|folder| layouts::numbered(&home.join(folder), ""));
        // Several releases may share a prefix, and then each program has its number.
        let number = name.rsplit_once('-').and_then(|(_, number)| number.parse::<u32>().ok());
        let (version, _) =
            resources.find(|(version, _)| number.is_none_or(|own| own == version.0))?;
        Some(Self { path: path.to_owned(), version, reason, home: Some(home.to_owned()) })
    }

    fn wrapped(path: &Path, reason: &'static str, probe: &dyn DriverProbe) -> Option<Self> {
        let banner = probe.banner(path)?;
        let (_, rest) = banner.split_once("clang version ")?;
        let version = rest.split(|c: char| !c.is_ascii_digit() && c != '.').next()?.parse().ok()?;
        // A script may well run fatcc, which would then run the script.
        (!banner.contains("\nfatcc ")).then(|| Self {
            path: path.to_owned(),
            version,
            reason,
            home: None,
        })
    }

    pub fn has(&self, capability: Capability) -> bool {
        capability.is_in(self.version.0)
    }

    /// The folder in which scripts find clang and the other LLVM tools under their plain names.
    pub fn folder(&self) -> &Path {
        self.home.as_deref().or(self.path.parent()).unwrap_or(&self.path)
    }

    fn own_lld(&self) -> Option<PathBuf> {
        let beside = self.home.iter().map(|home| home.join("lld"));
        let numbered = self.path.with_file_name(format!("lld-{}", self.version.0));
        beside.chain([numbered]).find(|path| path.is_file())
    }

    /// The lld of this release, else the newest, which links finished objects just as well.
    pub fn lld(&self, environment: &Environment) -> Result<PathBuf> {
        let other = || {
            let folders = search_folders(environment);
            let numbered = folders.iter().flat_map(|folder| layouts::numbered(folder, "lld-"));
            let plain =
                || folders.iter().map(|folder| folder.join("lld")).find(|path| path.is_file());
            numbered.max().map(|(_, path)| path).or_else(plain)
        };
        self.own_lld().or_else(other).with_context(|| {
            let layout = Layout::of(self.path.ancestors().nth(2).unwrap_or(&self.path));
            let remedy = layout.remedy(layout.packages.lld, self.version.0);
            format!("found no lld beside {} or on PATH; run {remedy}", self.path.display())
        })
    }
}

pub(super) fn search_folders(environment: &Environment) -> Vec<PathBuf> {
    let path = std::env::split_paths(environment.get("PATH").unwrap_or_default());
    let mut folders = Vec::new();
    for folder in
        path.filter(|folder| folder.is_absolute()).chain(USUAL_FOLDERS.iter().map(PathBuf::from))
    {
        if !folders.contains(&folder) {
            folders.push(folder);
        }
    }
    folders
}

fn is_script(path: &Path) -> bool {
    let mut start = [0; 2];
    File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == *b"#!"
}

/// Whether `path` is this program under another name: a link to any fatcc, or a copy of this one.
fn is_fatcc(path: &Path) -> bool {
    let size = |path: &Path| path.metadata().map(|meta| meta.size()).ok();
    let real = path.canonicalize().unwrap_or_default();
    real.file_name() == Some(OsStr::new("fatcc"))
        || real.with_file_name("fatcc").is_file()
            && size(&real) == size(&real.with_file_name("fatcc"))
        || size(path).is_some() && size(path) == size(Path::new("/proc/self/exe"))
}
