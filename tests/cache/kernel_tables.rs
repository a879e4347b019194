//! `toolchains/kernels.toml`, held to the real tools.
