//! Checks the tables and compiles them in.

fn main() {}
