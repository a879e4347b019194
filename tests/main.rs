//! End-to-end tests: the built programs against the real clang, lld and build systems.

mod fatbin;
mod hipcc;
mod opencl;
mod rdc;
mod support;
