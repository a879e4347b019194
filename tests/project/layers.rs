//! Data flows one way, so no module may import one that comes after it.

use std::fs;
use std::path::{Path, PathBuf};

use super::in_project;

/// These import no other module, and any may import them.
const LEAVES: &[&str] = &["formats", "opencl"];
const LAYERS: &[&str] =
    &["options", "invocation", "toolchain", "plan", "reapi", "cache", "run", "ctl"];

fn sources(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] }).collect()
}

#[test]
fn imports_go_one_way() {
    let mut imports = 0;
    for module in LEAVES.iter().chain(LAYERS) {
        let earlier = LAYERS
            .iter()
            .position(|layer| layer == module)
            .map(|at| [LEAVES, &LAYERS[..at]].concat());
        let allowed = [
            earlier.unwrap_or_default(),
            vec![*module, "demangle", "lexer", "locks", "procfs", "testing"],
        ]
        .concat();
        for path in sources(&in_project("driver").join(module)) {
            let text = String::from_utf8_lossy(&fs::read(&path).unwrap()).into_owned();
            for rest in text.split("crate::").skip(1) {
                let imported = rest.split(|c: char| !c.is_alphanumeric()).next().unwrap();
                assert!(allowed.contains(&imported), "{} imports `{imported}`", path.display());
                imports += 1;
            }
        }
    }
    assert!(imports > 100);
}
