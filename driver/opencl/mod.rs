//! OpenCL C versions, features and extensions: one model for every clang.
//!
//! [`Features::resolve`] decides what is on from the standard, the target and `-cl-ext`.
//! clang is then told that answer in full, so its own defaults never show.

mod clang;
mod complaint;
mod features;
mod gates;
pub mod nested;
mod pattern;
mod table;

pub use clang::Compilation;
pub use features::{Features, Reason};
pub use gates::annotate;
pub use table::{Id, Kind, Standard, Target};
