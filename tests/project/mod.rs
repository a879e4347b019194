//! The project's own rules: its tables, its layers, its manual and its installation.

mod imports;
mod layers;
mod manual;
mod option_table;

use std::path::PathBuf;

fn in_project(name: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join(name)
}
