//! The shape of `driver/`: imports go one way, and a type's methods lie in one file.

use std::sync::LazyLock;

use super::imports::Graph;
use super::in_project;

/// The directories of `driver/`, and the two files that tie them together. Each may import those before it.
const LAYERS: &[&str] = &[
    "diagnostics",
    "formats",
    "options",
    "opencl",
    "invocation",
    "tools",
    "toolchain",
    "graph",
    "plan",
    "store",
    "deps",
    "reapi",
    "remote",
    "warm",
    "cache",
    "speedup",
    "exec",
    "session.rs",
    "personality",
    "fatcc.rs",
    "ctl",
    "fuzzing",
    "build",
];

static GRAPH: LazyLock<Graph> =
    LazyLock::new(|| Graph::read(&in_project("driver"), &["lib.rs", "build/main.rs"]));

/// A file's place in the flow. The other single files at the top of `driver/` come first.
fn rank(file: &str) -> usize {
    let (top, is_dir) = file.split_once('/').map_or((file, false), |(dir, _)| (dir, true));
    let place = LAYERS.iter().position(|layer| *layer == top);
    assert!(place.is_some() || !is_dir, "add `{top}` to the layers");
    place.map_or(0, |place| place + 1)
}

fn assert_none(faults: &[String], what: &str) {
    assert!(faults.is_empty(), "{} {what}:\n{}", faults.len(), faults.join("\n"));
}

#[test]
fn imports_go_one_way() {
    let mut faults = Vec::new();
    for (file, imports) in &GRAPH.imports {
        let later = imports.iter().filter(|(import, _)| rank(import) > rank(file));
        faults.extend(later.map(|(import, names)| format!("{file} -> {import} {names:?}")));
    }
    assert_none(&faults, "imports of a later layer");
    assert!(GRAPH.imports.values().flatten().count() > 100);
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let mut faults = Vec::new();
    for circle in GRAPH.circles() {
        let mut fault = format!("among {} files:", circle.len());
        for &file in &circle {
            let inside = GRAPH.imports[file].iter().filter(|(import, _)| circle.contains(import));
            fault.extend(inside.map(|(import, names)| format!("\n  {file} -> {import} {names:?}")));
        }
        faults.push(fault);
    }
    assert_none(&faults, "circles");
}

#[test]
fn no_type_has_impl_blocks_in_several_files() {
    let spread = GRAPH.impls.iter().filter(|(_, files)| files.len() > 1);
    let faults: Vec<_> = spread.map(|(name, files)| format!("{name}: {files:?}")).collect();
    assert_none(&faults, "types with `impl` blocks in several files");
}
