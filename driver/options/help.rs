//! The table as text for people.

use std::fmt::Write;

use super::table::{GROUPS, Group, Spec};

pub const SUMMARY: &str = "Compile HIP and OpenCL for many GPUs at once, with clang's options";

pub const LAUNCHER_USAGE: &str = " COMPILER [ARGUMENT]...";

pub const LAUNCHER: &str = "\
The second form works as with ccache. It compiles with the named clang, amdclang or hipcc and
that one's defaults. Links, queries and any other compiler run unchanged.";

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
pub fn overview(program: &str, is_launcher: bool) -> String {
    let launcher = match is_launcher {
        true => format!("       {program}{LAUNCHER_USAGE}\n\n{LAUNCHER}\n"),
        false => String::new(),
    };
    format!(
        "{SUMMARY}\n\nUsage: {program} [OPTION | FILE | @FILE]...\n{launcher}{}\n\
         Any other option of clang's works too; --help-hidden lists them.\n",
        listing(|_, _| true)
    )
}
