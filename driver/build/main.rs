//! Checks the tables and compiles them in.

mod opencl;

fn main() {
    println!("cargo::rerun-if-changed=toolchains");
    let out = std::path::PathBuf::from(std::env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    match opencl::generate() {
        Ok(source) => std::fs::write(out.join("opencl.rs"), source).expect("OUT_DIR is writable"),
        Err(fault) => println!("cargo::error={fault}"),
    }
}
