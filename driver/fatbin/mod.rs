//! Fat binary formats: bundles, their place in ELF files, and code object metadata.
