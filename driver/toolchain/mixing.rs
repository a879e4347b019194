//! Keeps a command to one ROCm, and tells where it takes a part from another.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::layouts::{SYSTEM_HEADER_DIRS, SYSTEM_LIBRARY_DIRS};
use super::rocm::{RUNTIME, VERSION_HEADER, read_version};
use super::roots::{self, Source};
use super::{Clang, Rocm};
use crate::invocation::{Environment, Invocation, Language};
use crate::options::{Args, Opt};

/// The flags that put `rocm`'s headers ahead of another HIP's in the system's directories. Clang
/// itself searches ROCm's last. The user's `-isystem` directories still come first.
pub fn header_flags(rocm: &Rocm, args: &Args, language: Language) -> Vec<OsString> {
    // Ahead of the C++ library, the system's own directory would break `#include_next`.
    if rocm.is_system() || rocm.hip().is_err() || shadowing_headers(rocm, args).is_none() {
        return Vec::new();
    }
    let dir = rocm.root.join("include").into();
    match language {
        Language::Hip | Language::Cxx => vec!["-cxx-isystem".into(), dir],
        Language::C => vec!["-Xclang".into(), "-c-isystem".into(), "-Xclang".into(), dir],
        _ => Vec::new(),
    }
}

/// A directory that clang searches before `rocm`'s, and that has HIP's headers too.
fn shadowing_headers(rocm: &Rocm, args: &Args) -> Option<PathBuf> {
    let sysroot = Path::new(args.value(Opt::Sysroot).unwrap_or("/".as_ref()));
    let own = rocm.root.join("include");
    let dirs = SYSTEM_HEADER_DIRS.iter().map(|dir| sysroot.join(dir));
    dirs.take_while(|dir| *dir != own).find(|dir| dir.join(VERSION_HEADER).exists())
}

/// The runtime in a `-L` directory. A system's directory is named for many other reasons, so it
/// does not count as a choice.
pub fn runtime_of_user(args: &Args) -> Option<PathBuf> {
    let is_system = |dir: &Path| SYSTEM_LIBRARY_DIRS.iter().any(|system| dir.starts_with(system));
    let dirs = args.all(Opt::LibraryDir).map(|arg| Path::new(arg.value()));
    dirs.filter(|dir| !is_system(dir)).map(|dir| dir.join(RUNTIME)).find(|path| path.exists())
}

/// What a HIP compile takes from installs other than `rocm`, each with the next step.
pub fn in_compile(clang: &Clang, rocm: &Rocm, invocation: &Invocation) -> Vec<String> {
    let mut found = Vec::from_iter(foreign_clang(clang, rocm));
    if !invocation.args.has(Opt::NoHipHeaders) {
        found.extend(foreign_headers(rocm, &invocation.args));
        found.extend(incomplete_choice(rocm, &invocation.environment));
    }
    found
}

/// `ROCM_PATH` names a ROCm that lacks HIP's headers, so the build takes its other libraries from
/// there and fatcc takes another's.
fn incomplete_choice(rocm: &Rocm, environment: &Environment) -> Option<String> {
    let named = environment.path("ROCM_PATH").filter(|root| *root != rocm.root)?;
    // A flag or `HIP_PATH` outranks the variable on purpose.
    if matches!(rocm.source, Source::Flag(_) | Source::Variable("HIP_PATH")) {
        return None;
    }
    let named = Rocm::at(named, Source::Variable("ROCM_PATH"));
    let lack = named.hip().err().filter(|_| named.device_libraries().is_ok())?;
    Some(format!("this builds with {} in spite of ROCM_PATH: {lack}", described(rocm)))
}

fn foreign_clang(clang: &Clang, rocm: &Rocm) -> Option<String> {
    if clang.path.starts_with(&rocm.root) && !rocm.is_system() {
        return None;
    }
    let owners = roots::owners(&clang.path).into_iter();
    let mut owners = owners.map(|root| Rocm::at(root, Source::OwnerOfClang));
    // One install may have several roots, so it is known by its files.
    let library = |rocm: &Rocm| identity(&rocm.device_libraries().ok()?.join("ocml.bc"));
    let owner = owners.find(|owner| owner.device_libraries().is_ok())?;
    (library(&owner) != library(rocm)).then(|| {
        format!(
            "{} ({}) belongs to the ROCm in {}, but the headers and libraries are from {}; \
             choose both from one install",
            clang.path.display(),
            clang.reason,
            owner.root.display(),
            described(rocm)
        )
    })
}

fn foreign_headers(rocm: &Rocm, args: &Args) -> Option<String> {
    let (own, own_dir) = (rocm.hip().ok()?, rocm.root.join("include"));
    let named = args.all(Opt::IncludeDir).chain(args.all(Opt::SystemIncludeDir));
    let named = named.map(|arg| PathBuf::from(arg.value()));
    // Clang keeps a system's directory in its usual place, even if an option names it.
    let is_system =
        |dir: &Path| SYSTEM_HEADER_DIRS.iter().any(|own| Path::new("/").join(own) == dir);
    let named = named.filter(|dir| dir.ends_with("include") && !is_system(dir));
    // Of the usual places, the one that clang searches first is also tried first.
    let may_lose = rocm.is_system() && rocm.source != Source::Usual;
    let dirs = named.chain(may_lose.then(|| shadowing_headers(rocm, args)).flatten());
    let mut dirs = dirs.take_while(|dir| *dir != own_dir || rocm.is_system());
    let (other, dir) = dirs.find_map(|dir| Some((read_version(&dir)?, dir)))?;
    (other.build != own.build).then(|| {
        format!(
            "the headers of HIP {} in {} come before those of HIP {} in {}; \
             drop that directory, or name its ROCm with --rocm-path",
            other.full,
            dir.display(),
            own.full,
            described(rocm)
        )
    })
}

/// The same for a link of the HIP runtime.
pub fn in_link(rocm: &Rocm, invocation: &Invocation) -> Option<String> {
    // The variable exists to name another runtime.
    if rocm.is_system() || invocation.environment.get("HIP_LIB_PATH").is_some() {
        return None;
    }
    let is_runtime = |path: &PathBuf| {
        path.file_name().is_some_and(|name| name.as_bytes().starts_with(RUNTIME.as_bytes()))
    };
    let mut inputs = invocation.inputs.iter().map(|input| input.path.clone());
    let named = inputs.find(is_runtime).or_else(|| runtime_of_user(&invocation.args));
    match (rocm.runtime_library(), named) {
        (Ok(own), Some(named)) => (identity(&own) != identity(&named)).then(|| {
            format!(
                "{} is not the runtime of the ROCm in {}; leave it out, or name its ROCm with \
                 --rocm-path",
                named.display(),
                described(rocm)
            )
        }),
        (Err(lack), None) => Some(format!("the linker will look for another HIP runtime: {lack}")),
        (Ok(_), None) | (Err(_), Some(_)) => None,
    }
}

fn described(rocm: &Rocm) -> String {
    format!("{} ({})", rocm.root.display(), rocm.source)
}

fn identity(path: &Path) -> Option<(u64, u64)> {
    path.metadata().ok().map(|meta| (meta.dev(), meta.ino()))
}
