//! `fatctl diff`.

mod build;
mod changes;
mod disassembly;

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use serde_json::json;

use self::build::Build;
use self::changes::{Change, Comparison, Kind, Regression};
use super::fatbin::device::parse_target;
use super::fatbin::figures::HEADINGS;
use super::terminal::{aligned, count, is_broken_pipe, printable, write_json};
use crate::demangle::signature;
use crate::toolchain::TargetId;

/// The exit status for trouble, as that of diff(1).
pub const TROUBLE: u8 = 2;

const USUAL_TOP: usize = 50;

/// Show how the kernels of two builds differ, the worst change first
#[derive(clap::Args)]
pub struct Command {
    /// The earlier build: any file that inspect reads
    old: PathBuf,
    /// The later build
    new: PathBuf,
    /// Exit with 1 if a kernel got worse in one of these ways
    #[arg(long, value_name = "KIND", value_delimiter = ',')]
    fail_on: Vec<Regression>,
    /// By how much a kernel's code may grow before that counts as worse
    #[arg(long, value_name = "PERCENT", default_value_t = 0)]
    size_tolerance: u32,
    /// Compare only the code for these GPUs, such as gfx90a or gfx90a:xnack-
    #[arg(long = "target", value_name = "ID", value_delimiter = ',', value_parser = parse_target)]
    targets: Vec<TargetId>,
    /// List only the N worst changes [default: 50, and all in JSON]
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    /// Show how the instructions of the kernel called NAME differ
    #[arg(long, value_name = "NAME", conflicts_with_all = ["fail_on", "json", "top"])]
    disassemble: Option<String>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

impl Command {
    pub fn run(self) -> Result<ExitCode> {
        let mut out = BufWriter::new(io::stdout().lock());
        if let Some(name) = &self.disassemble {
            disassembly::print([&self.old, &self.new], &self.targets, name, &mut out)?;
            out.flush()?;
            return Ok(ExitCode::SUCCESS);
        }
        let [old, new] = Build::read_both([&self.old, &self.new], &self.targets)?;
        let mut comparison = Comparison::new(&old, &new, self.size_tolerance);
        // What fails the check must not lie below the last row that is shown.
        comparison.changes.sort_by_key(|change| !self.fails(change));
        let failures = comparison.changes.iter().filter(|change| self.fails(change)).count();
        let printed = match self.json {
            true => self.print_json(&comparison, &mut out),
            false => self.print(&comparison, &mut out),
        };
        // A reader that leaves early must not hide a regression.
        printed.and_then(|()| Ok(out.flush()?)).or_else(|error| match is_broken_pipe(&error) {
            true => Ok(()),
            false => Err(error),
        })?;
        if failures == 0 {
            return Ok(ExitCode::SUCCESS);
        }
        let failures = count(failures, "kernel");
        anstream::eprintln!("fatctl: {failures} got worse in a way that --fail-on names");
        Ok(ExitCode::FAILURE)
    }

    fn fails(&self, change: &Change) -> bool {
        change.regressions.iter().any(|kind| self.fail_on.contains(kind))
    }

    fn print_json(&self, comparison: &Comparison, out: &mut dyn Write) -> Result<()> {
        let [added, removed, changed] = comparison.counts();
        let counts = json!({
            "added": added, "removed": removed, "changed": changed, "same": comparison.same,
        });
        write!(out, "{{\"counts\":{counts},\"kernels\":[")?;
        let shown = comparison.changes.iter().take(self.top.unwrap_or(usize::MAX));
        for (index, change) in shown.enumerate() {
            out.write_all(if index == 0 { b"\n" } else { b",\n" })?;
            let mut kernel = serde_json::to_value(change)?;
            kernel["name"] = signature(change.symbol).into();
            write_json(out, &kernel)?;
        }
        Ok(out.write_all(b"\n]}\n")?)
    }

    fn print(&self, comparison: &Comparison, out: &mut dyn Write) -> Result<()> {
        let ([added, removed, changed], same) = (comparison.counts(), comparison.same);
        writeln!(
            out,
            "{} -> {}: {} changed, {added} added, {removed} removed, {same} the same",
            printable(&self.old),
            printable(&self.new),
            count(changed, "kernel"),
        )?;
        let (all, top) = (&comparison.changes, self.top.unwrap_or(USUAL_TOP));
        let heading = ["CHANGE", "GPU"].into_iter().chain(HEADINGS).chain(["LIMIT", "KERNEL"]);
        let heading = Vec::from_iter(heading.map(String::from));
        let rows = Vec::from_iter([heading].into_iter().chain(all.iter().take(top).map(cells)));
        for line in aligned(&rows, 2..2 + HEADINGS.len()).iter().filter(|_| rows.len() > 1) {
            writeln!(out, "  {line}")?;
        }
        if all.len() > top {
            writeln!(out, "  and {} more; --top N lists N", all.len() - top)?;
        }
        Ok(())
    }
}

fn cells(change: &Change) -> Vec<String> {
    let verdict = match change.kind {
        Kind::Added => "added",
        Kind::Removed => "removed",
        Kind::Changed if change.regressions.is_empty() => "changed",
        Kind::Changed => "worse",
    };
    let [old, new] =
        [change.old.or(change.new), change.new.or(change.old)].map(Option::unwrap_or_default);
    let cell = |(old, new)| if old == new { new } else { format!("{old} -> {new}") };
    let figures = old.cells().into_iter().zip(new.cells()).map(cell);
    let cells = [verdict.into(), printable(change.target)].into_iter().chain(figures);
    cells.chain([new.limit(), printable(signature(change.symbol))]).collect()
}
