//! The compiled form of `toolchains/kernels.toml`.

include!(concat!(env!("OUT_DIR"), "/kernels.rs"));

pub fn lists(patterns: &[&str], name: &str) -> bool {
    patterns.iter().any(|pattern| match pattern.strip_suffix('*') {
        Some(start) => name.starts_with(start),
        None => name == *pattern,
    })
}

/// The key of `"key"` or of `"key"="value"`.
pub fn key_of(attribute: &str) -> &str {
    attribute.split('"').nth(1).unwrap_or_default()
}
