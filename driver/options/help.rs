//! The table as text for people.

use std::fmt::Write;

use super::table::{GROUPS, Group, Kind, SPECS, Spec};

pub const SUMMARY: &str = "Compile HIP and OpenCL for many GPUs at once, with clang's options";

impl Spec {
    /// Each way to write the option, with its value named.
    pub fn usage(&self) -> String {
        let value = self.value;
        let suffix = match self.kind {
            Kind::Flag | Kind::Input | Kind::Unknown => String::new(),
            Kind::FlagOrEq => format!("[={value}]"),
            Kind::SeparateOrEq => format!("={value}"),
            Kind::Separate | Kind::JoinedOrSeparate | Kind::MultiArg(_) | Kind::RemainingArgs => {
                format!(" {value}")
            }
            _ => value.to_owned(),
        };
        let spellings = self.spellings.iter().chain(self.negations);
        spellings.map(|spelling| format!("{spelling}{suffix}")).collect::<Vec<_>>().join(", ")
    }

    /// Its line of help; an alias points to its target.
    pub fn description(&self) -> String {
        let target = self.target.spec();
        match self.help {
            Some(help) => help.to_owned(),
            None => format!("The same as {}", target.spellings.first().unwrap_or(&"")),
        }
    }
}

impl Group {
    /// The options listed directly in this group.
    pub fn options(&self) -> impl Iterator<Item = &'static Spec> {
        SPECS.iter().filter(|spec| spec.groups.contains(&self.name))
    }

    /// The title, after those of the groups around it.
    pub fn full_title(&self) -> String {
        match self.outer() {
            Some(parent) => format!("{}: {}", parent.full_title(), self.title),
            None => self.title.to_owned(),
        }
    }
}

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
