//! Fuzzes the readers of fat binaries.
