//! Diagnostics in clang's manner: reading the tools', merging the passes', and printing fatcc's own.

mod heading;
mod merge;
mod printer;

pub use heading::{Heading, Level, headings, is_include_stack, is_tally};
pub use merge::merge;
pub use printer::{Diagnostic, DiagnosticPrinter, label};
