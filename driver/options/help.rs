//! The table as text for people.

use std::fmt::Write;

use super::table::{GROUPS, Group, Spec};

pub const SUMMARY: &str = "Compile HIP and OpenCL for many GPUs at once, with clang's options";

/// The options that `wanted` picks in each group, under the group's title.
pub fn listing(wanted: impl Fn(&Group, &Spec) -> bool) -> String {
    const COLUMN: usize = 28;
    let mut text = String::new();
    for group in GROUPS {
        for (index, spec) in group.options().filter(|spec| wanted(group, spec)).enumerate() {
            if index == 0 {
                let _ = writeln!(text, "\n{}", group.full_title());
            }
            let usage = spec.usage();
            let gap = if usage.len() < COLUMN { "" } else { &format!("\n  {:COLUMN$}", "") };
            let _ = writeln!(text, "  {usage:COLUMN$}{gap}{}", spec.description());
        }
    }
    text
}

/// What `--help` prints.
pub fn overview(program: &str) -> String {
    format!(
        "{SUMMARY}\n\nUsage: {program} [OPTION | FILE | @FILE]...\n{}\n\
         Any other option of clang's works too; --help-hidden lists them.\n",
        listing(|_, _| true)
    )
}
