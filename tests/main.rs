//! End-to-end tests: the built programs against the real clang, lld and build systems.

mod cache;
mod differential;
mod fatbin;
mod hip;
mod hipcc;
mod opencl;
mod project;
mod rdc;
mod remote;
mod report;
mod support;
mod warm;
