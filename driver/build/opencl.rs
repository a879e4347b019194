//! The OpenCL feature table.

/// Returns the Rust source of `$OUT_DIR/opencl.rs`.
pub fn generate() -> Result<String, String> {
    Ok(String::new())
}
