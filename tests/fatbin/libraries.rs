//! A real library: Debian's librocrand1.

use std::path::PathBuf;

use super::comgr_lookup;
use super::samples::*;
use crate::support::Sandbox;

/// A sandbox in which `librocrand.so.1` is a link to the installed library.
fn rocrand() -> Sandbox {
    let sandbox = Sandbox::new();
    let found = sandbox.clang(19, "-print-file-name=librocrand.so.1").ok().stdout;
    let library = PathBuf::from(found.trim());
    assert!(library.is_absolute(), "librocrand1 is missing; `make test` installs it");
    std::os::unix::fs::symlink(library, sandbox.path("librocrand.so.1")).unwrap();
    sandbox
}

#[test]
fn rocrand_has_the_kernels_that_comgr_and_llvm_see() {
    let sandbox = rocrand();
    let table = sandbox.fatctl("inspect librocrand.so.1").silent().stdout;
    assert_eq!(table.lines().filter(|row| row.contains(" v4 ") && row.ends_with(" 80")).count(), 7);
    sandbox.fatctl("inspect librocrand.so.1 --runs-on gfx90a:sramecc+:xnack-").silent();
    sandbox.fatctl("inspect librocrand.so.1 --runs-on gfx908:sramecc+:xnack+").fails();

    sandbox.tool("objcopy", "-O binary -j .hip_fatbin librocrand.so.1 bundle").ok();
    let theirs = comgr_lookup(&sandbox, "bundle", "gfx1030").unwrap();
    let entry = &bundles(&sandbox, "librocrand.so.1 --target gfx1030")[0]["entries"][0];
    let column = |key| {
        Vec::from_iter(items(&entry["kernels"]).iter().map(|kernel| kernel[key].as_str().unwrap()))
    };
    assert_eq!((theirs.kernels.len(), &entry["size"]), (80, &theirs.size.into()));
    assert_eq!(column("symbol"), theirs.kernels);

    let demangled = sandbox.tool("llvm-cxxfilt-19", &theirs.kernels.join(" ")).ok().stdout;
    // The two spell a literal in different ways, as in `1u` and `(unsigned int)1`.
    let outline = |name: &str| {
        let words = name.split(|it: char| !it.is_alphanumeric() && !"_*".contains(it));
        words.filter(|word| word.contains(['_', '*'])).collect::<Vec<_>>().join(" ")
    };
    let names = column("name").into_iter().map(outline);
    assert_eq!(Vec::from_iter(names), Vec::from_iter(demangled.lines().map(outline)));
}

#[test]
fn rocrand_still_loads_when_thinned() {
    let sandbox = rocrand();
    sandbox.write("thin/keep", "").write(
        "version.c",
        "int rocrand_get_version(int*); int main() { int v = 0; return rocrand_get_version(&v) || !v; }",
    );
    sandbox.fatctl("thin librocrand.so.1 --target gfx90a -o thin/librocrand.so.1").ok();
    assert_eq!(targets(&sandbox, "thin/librocrand.so.1"), ["gfx90a:xnack+ gfx90a:xnack-"]);
    let size = |name| sandbox.path(name).metadata().unwrap().len();
    assert!(size("librocrand.so.1") - size("thin/librocrand.so.1") > 8 << 20);

    sandbox.clang(19, "version.c thin/librocrand.so.1 -Wl,-rpath,$ORIGIN/thin -o version").silent();
    sandbox.tool(sandbox.path("version"), "").ok();
    sandbox.fatctl("extract librocrand.so.1 --target gfx90a:xnack- -o before").silent();
    sandbox.fatctl("extract thin/librocrand.so.1 -o after").silent();
    assert!(sandbox.read("before/gfx90a_xnack-.1.co") == sandbox.read("after/gfx90a_xnack-.1.co"));
}
