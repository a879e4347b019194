//! AMD's code object manager, which the HIP runtime asks: the best judge of a bundle without a GPU.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use crate::support::Sandbox;

/// The code object that comgr picks from a bundle.
#[derive(Debug, PartialEq, Eq)]
pub struct ComgrMatch {
    pub size: usize,
    /// From the code object itself, such as `amdgcn-amd-amdhsa--gfx90a:xnack-`.
    pub isa: String,
    /// The symbols of its kernels.
    pub kernels: Vec<String>,
}

/// What comgr finds for `target`, such as `gfx906:xnack-`, in the plain bundle in the file `bundle`.
#[track_caller]
pub fn comgr_lookup(
    sandbox: &Sandbox,
    bundle: impl AsRef<Path>,
    target: &str,
) -> Option<ComgrMatch> {
    let ran = sandbox.tool(checker(), "").arg(bundle.as_ref()).arg(target).ok();
    let values = |key| ran.stdout.lines().filter_map(move |line| line.strip_prefix(key));
    Some(ComgrMatch {
        size: values("size ").next()?.parse().unwrap(),
        isa: values("isa ").next()?.to_owned(),
        kernels: values("kernel ").map(str::to_owned).collect(),
    })
}

/// Builds the checker once for each run of the tests.
fn checker() -> &'static Path {
    static CHECKER: OnceLock<PathBuf> = OnceLock::new();
    CHECKER.get_or_init(|| {
        let dir = Path::new(env!("CARGO_TARGET_TMPDIR"));
        // Another run of the tests may be using the old one.
        let staging = tempfile::tempdir_in(dir).unwrap();
        let (built, checker) = (staging.path().join("comgr_check"), dir.join("comgr_check"));
        let sandbox = Sandbox::new();
        sandbox.write("check.c", include_str!("comgr_check.c"));
        sandbox.clang(19, "-Wall -Wextra -Werror check.c -lamd_comgr -o").arg(&built).ok();
        std::fs::rename(built, &checker).unwrap();
        checker
    })
}
