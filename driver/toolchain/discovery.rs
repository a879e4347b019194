//! Finds the real clang.

use std::path::Path;

use anyhow::{Context, Result, bail};

use super::layouts::{self, Layout};
use super::programs::{is_fatcc, is_script, search_dirs};
use super::{Clang, DriverProbe, Rocm, roots};
use crate::invocation::{Environment, Settings};
use crate::options::{Args, Opt};

/// In a directory where `clang` is fatcc, a link to the real one.
pub const PINNED_CLANG: &str = ".clang";

/// The clang that the user's settings name, if they name one.
pub fn named_clang(
    settings: &Settings,
    environment: &Environment,
    probe: &dyn DriverProbe,
) -> Result<Option<Clang>> {
    let Some(name) = &settings.clang else { return Ok(None) };
    let path = std::env::join_paths(search_dirs(environment))?;
    let found = which::which_in_all(name, Some(path), &environment.cwd).into_iter().flatten();
    let found: Vec<_> = found.collect();
    let which = format!("FATCC_CLANG names '{}', which", name.display());
    if found.is_empty() {
        bail!("{which} is not a program here; install it or correct the name");
    }
    let real = found.iter().find(|path| !is_fatcc(path));
    let real = real.with_context(|| format!("{which} is fatcc itself; name a real clang"))?;
    let reason = "FATCC_CLANG names it";
    let launched = || {
        let owners = roots::is_amds_launcher(real).then(|| roots::owners(real))?;
        owners.iter().find_map(|root| bundled(root, Layout::of(root), 0, reason))
    };
    let clang =
        launched().or_else(|| installed(real, reason)).or_else(|| wrapped(real, reason, probe));
    clang.map(Some).with_context(|| format!("{which} is not a clang"))
}

/// The clang in `HIP_CLANG_PATH`, else the one that belongs to `rocm`, else the newest that can
/// read its device libraries. `--rocm-path` swaps the first two.
pub fn find_clang(
    rocm: Option<&Rocm>,
    args: &Args,
    environment: &Environment,
    probe: &dyn DriverProbe,
) -> Result<Clang> {
    let oldest = rocm.map_or(layouts::llvm_for(None), |rocm| rocm.llvm);
    let own = || bundled(&rocm?.root, rocm?.layout, oldest, "it belongs to this ROCm");
    // FindHIP sets the variable whether or not the directory is there, so a miss is no error.
    let by_variable = || {
        let dir = environment.cwd.join(environment.path("HIP_CLANG_PATH")?);
        if let Ok(pinned) = dir.join(PINNED_CLANG).read_link() {
            let reason = "`hipconfig -l` chose it";
            return installed(&pinned, reason).or_else(|| wrapped(&pinned, reason, probe));
        }
        let names = [format!("clang-{oldest}"), "clang".into(), "clang++".into()];
        names.iter().find_map(|name| installed(&dir.join(name), "HIP_CLANG_PATH has it"))
    };
    let is_flagged = args.has(Opt::RocmPath);
    let chosen = if is_flagged { own().or_else(by_variable) } else { by_variable().or_else(own) };
    if let Some(clang) = chosen {
        return Ok(clang);
    }
    let reason = "it is the newest that works";
    let dirs = search_dirs(environment);
    let plain = || dirs.iter().map(|dir| dir.join("clang"));
    let numbered = dirs.iter().flat_map(|dir| layouts::numbered(dir, "clang-"));
    let paths = numbered.map(|(_, path)| path).chain(plain());
    let found = paths.filter_map(|path| installed(&path, reason));
    let usable = found.filter(|clang| clang.version.0 >= oldest);
    // Reversed, since of equals `max_by_key` takes the last.
    let newest = usable.rev().max_by_key(|clang| (clang.own_lld().is_some(), clang.version));
    let mut scripts = plain().filter(|path| is_script(path));
    newest.or_else(|| scripts.find_map(|path| wrapped(&path, reason, probe))).with_context(|| {
        let layout = rocm.map_or(Layout::system(), |rocm| rocm.layout);
        let packages = format!("{} {}", layout.packages.clang, layout.packages.lld);
        let (places, remedy) = (layouts::listed(&dirs), layout.remedy(&packages, oldest));
        format!("found no clang {oldest} or later in {places}; run {remedy}, or set FATCC_CLANG")
    })
}

/// The clang that comes with the ROCm in `root`.
pub(super) fn bundled(
    root: &Path,
    layout: &Layout,
    llvm: u32,
    reason: &'static str,
) -> Option<Clang> {
    let mut paths = layout.clang.iter().flat_map(|each| layouts::expand(root, each, llvm));
    paths.find_map(|path| installed(&path, reason))
}

/// The clang at `path`. Its version is in the name of its resource directory, so it need not be run.
pub(super) fn installed(path: &Path, reason: &'static str) -> Option<Clang> {
    let real = path.canonicalize().ok()?;
    let name = real.file_name()?.to_str()?;
    let has_clangs_name = name.starts_with("clang") || name.starts_with("amd");
    if !has_clangs_name || is_script(&real) || is_fatcc(&real) {
        return None;
    }
    let home = real.parent()?;
    let resources = ["../lib/clang", "../lib64/clang"].iter();
    let mut resources = resources.flat_map(|dir| layouts::numbered(&home.join(dir), ""));
    // Several releases may share a prefix, and then each program has its number.
    let number = name.rsplit_once('-').and_then(|(_, number)| number.parse::<u32>().ok());
    let (version, _) = resources.find(|(version, _)| number.is_none_or(|own| own == version.0))?;
    Some(Clang { path: path.to_owned(), version, reason, home: Some(home.to_owned()) })
}

/// The clang behind the wrapper at `path`, by what `--version` prints.
fn wrapped(path: &Path, reason: &'static str, probe: &dyn DriverProbe) -> Option<Clang> {
    // A script may well run fatcc, which would then run the script.
    let banner = probe.banner(path).filter(|banner| !banner.contains("\nfatcc "))?;
    let (_, rest) = banner.split_once("clang version ")?;
    let version = rest.split(|c: char| !c.is_ascii_digit() && c != '.').next()?.parse().ok()?;
    Some(Clang { path: path.to_owned(), version, reason, home: None })
}
