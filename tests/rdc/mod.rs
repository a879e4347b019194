//! `-fgpu-rdc` and the device link.
