//! The table: a row for each commit that rebuilds something, and the totals.

use std::io::{Result, Write};
use std::ops::AddAssign;

use crate::git::Commit;
use crate::times::{HEADINGS, Times};

/// What one build cost, or several.
#[derive(Clone, Copy, Default)]
pub struct Cost {
    pub files: usize,
    pub ours: Times,
    pub theirs: Times,
    pub their_hits: usize,
}

impl AddAssign for Cost {
    fn add_assign(&mut self, other: Self) {
        self.files += other.files;
        self.ours += other.ours;
        self.theirs += other.theirs;
        self.their_hits += other.their_hits;
    }
}

pub struct Report<'a> {
    out: &'a mut dyn Write,
    builds: Vec<Cost>,
}

impl<'a> Report<'a> {
    /// Prints the headings, after whatever makes this run an unusual one.
    pub fn start(out: &'a mut dyn Write, is_alone: bool) -> Result<Self> {
        for (name, _) in std::env::vars_os() {
            if name.to_string_lossy().starts_with("FATCC_") {
                writeln!(out, "{} is set in the environment.", name.display())?;
            }
        }
        if is_alone {
            writeln!(out, "ccache's times and objects are those of an earlier run.")?;
        }
        writeln!(out, "\n| Commit | Files | ccache's hits | {HEADINGS} |\n|{}", "---|".repeat(9))?;
        Ok(Self { out, builds: Vec::new() })
    }

    pub fn add(&mut self, commit: &Commit, cost: Cost) -> Result<()> {
        self.builds.push(cost);
        let subject = commit.subject.replace('|', "/");
        self.row(&format!("{} {subject:.48}", commit.short_id()), cost)
    }

    /// Prints the totals. `later_commits` counts those that rebuilt nothing too.
    pub fn finish(mut self, later_commits: usize, unequal_objects: usize) -> Result<()> {
        let (mut all, mut later) = (self.builds[0], Cost::default());
        self.row("**The cold build**", all)?;
        for &cost in &self.builds[1..] {
            later += cost;
            all += cost;
        }
        let rebuilds = self.builds.len() - 1;
        if rebuilds > 0 {
            self.row("**The later commits**", later)?;
            self.row("**Both**", all)?;
        }
        writeln!(self.out, "\n{rebuilds} of {later_commits} later commits rebuilt something.")?;
        writeln!(self.out, "{} of {} objects were equal.", all.files - unequal_objects, all.files)
    }

    fn row(&mut self, name: &str, cost: Cost) -> Result<()> {
        let times = Times::cells(cost.theirs, cost.ours);
        writeln!(self.out, "| {name} | {} | {} | {times} |", cost.files, cost.their_hits)
    }
}
