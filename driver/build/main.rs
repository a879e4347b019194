//! Checks the tables and compiles them in, so that nothing parses TOML at start-up. Also builds the shim.

#[path = "../options/condition.rs"]
mod condition;
mod opencl;
mod options;
mod shim;
mod table;
mod toolchains;

use std::path::PathBuf;
use std::{env, fs};

use table::Table;

fn main() {
    println!("cargo::rerun-if-changed=options.td.toml");
    println!("cargo::rerun-if-changed=toolchains");
    let from =
        |path, generate: fn(&Table) -> _| Table::read(path).and_then(|table| generate(&table));
    let sources = [
        ("options.rs", from("options.td.toml", options::generate)),
        ("gpus.rs", from("toolchains/gpus.toml", toolchains::gpus)),
        ("layouts.rs", from("toolchains/layouts.toml", toolchains::layouts)),
        ("quirks.rs", from("toolchains/quirks.toml", toolchains::quirks)),
        ("releases.rs", from("toolchains/releases.toml", toolchains::releases)),
        ("frontend.rs", from("toolchains/frontend.toml", toolchains::frontend)),
        ("backend.rs", from("toolchains/backend.toml", toolchains::constants)),
        ("preamble.rs", from("toolchains/preamble.toml", toolchains::constants)),
        ("kernels.rs", from("toolchains/kernels.toml", toolchains::constants)),
        ("hipcc.rs", from("toolchains/hipcc.toml", toolchains::constants)),
        ("launcher.rs", from("toolchains/launcher.toml", toolchains::constants)),
        ("nvcc.rs", from("toolchains/nvcc.toml", toolchains::constants)),
        ("setup.rs", from("toolchains/setup.toml", toolchains::constants)),
        ("opencl.rs", from("toolchains/opencl.toml", opencl::generate)),
    ];
    let dir = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    println!("cargo::rerun-if-changed={}", shim::SOURCE);
    if let Err(fault) = shim::compile(&dir.join("shim.so")) {
        println!("cargo::error={fault}");
    }
    for (name, source) in sources {
        match source {
            Ok(source) => fs::write(dir.join(name), source).expect("OUT_DIR is writable"),
            Err(fault) => println!("cargo::error={fault}"),
        }
    }
}
