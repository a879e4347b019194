//! The writers beside the real tools, and the readers under generated input.

mod properties;
mod scratch;
mod writers;
