//! The compiler that the launcher form names, and the install that it belongs to.

use std::path::{Path, PathBuf};

use super::layouts::{Layout, ROOTS};
use super::programs::is_script;
use super::rocm::{VERSION_HEADER, read_version};
use super::roots::Source;
use super::{Clang, Rocm, discovery, roots};
use crate::invocation::Environment;

/// From a root. It tells chipStar's hipcc from AMD's.
const CHIPSTAR_RUNTIME: &str = "lib/libCHIP.so";

const REASON: &str = "the command names it";

/// The clang that the program at `path` is, or that it only starts.
pub fn clang_behind(path: &Path) -> Option<Clang> {
    if !roots::is_amds_launcher(path) {
        return discovery::installed(path, REASON);
    }
    // Any script but a wheel's may add options.
    let roots = if is_script(path) { roots::wheels_of_script(path) } else { roots::owners(path) };
    let mut bundled =
        roots.iter().filter_map(|root| discovery::bundled(root, Layout::of(root), 0, REASON));
    bundled.next().or_else(|| discovery::installed(path, REASON))
}

/// The root of the ROCm whose hipcc is at `path`. A user's wrapper of that name has none.
pub fn rocm_of_hipcc(path: &Path) -> Option<PathBuf> {
    let real = path.canonicalize().ok()?;
    let mut roots = roots::wheels_of_script(&real);
    roots.extend(real.ancestors().nth(2).map(Path::to_owned));
    let root = roots.into_iter().find(|root| has_hip(root))?;
    let rocm = Rocm::at(root, Source::Usual);
    // Without a clang in the same root, only that hipcc knows which one it runs.
    discovery::bundled(&rocm.root, rocm.layout, rocm.llvm, REASON)?;
    (!rocm.root.join(CHIPSTAR_RUNTIME).exists()).then_some(rocm.root)
}

/// Makes `root` the ROCm, unless a flag or a variable that hipcc obeys names another.
pub fn prefer_rocm(root: &Path, environment: &mut Environment) {
    if !environment.path("ROCM_PATH").is_some_and(|other| has_hip(&other)) {
        environment.variables.insert("ROCM_PATH".into(), root.into());
    }
}

/// The files that appear or change when a ROCm is installed in `found` or in a usual place. A clang
/// that looks for ROCm by itself may then lower a command in another way.
pub fn signs_of_install<'a>(
    found: impl Iterator<Item = &'a Path>,
) -> impl Iterator<Item = PathBuf> {
    let usual = ROOTS.iter().filter(|root| !root.contains('*')).map(Path::new);
    found.chain(usual).map(|root| root.join("include").join(VERSION_HEADER))
}

fn has_hip(root: &Path) -> bool {
    read_version(&root.join("include")).is_some()
}
