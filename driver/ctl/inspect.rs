//! `fatctl inspect`.

mod arg_table;
mod details;
mod json;
mod kernels;
mod names;
mod order;
mod report;
mod runs_on;
mod sizes;
mod summary;

use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;

use self::names::NameFilter;
use self::order::{Order, SortKey};
use self::report::Report;
use super::fatbin::device::{parse_gpu, parse_target};
use super::fatbin::input::Input;
use super::terminal::is_broken_pipe;
use crate::toolchain::TargetId;

/// Show which GPUs and kernels a file holds
#[derive(clap::Args)]
pub struct Command {
    /// Programs, libraries, objects, archives, kpack archives, bundles, code objects, SPIR, SPIR-V or PTX
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// List the kernels, one to a line, with their size, registers, memory and occupancy
    #[arg(long)]
    kernels: bool,
    /// List all that the file says of each kernel, with its arguments
    #[arg(long, conflicts_with_all = ["sort", "top"])]
    args: bool,
    /// List the kernels of all bundles and GPUs together, the worst first
    #[arg(long, value_name = "KEY", conflicts_with = "kernel")]
    sort: Option<SortKey>,
    /// List only the first N kernels, by size unless --sort is given; with --sizes, N of each list
    #[arg(long, value_name = "N", conflicts_with = "kernel")]
    top: Option<usize>,
    /// Divide the bytes among GPUs, sections, kernels, templates and duplicates
    #[arg(long, conflicts_with_all = ["kernels", "args", "sort", "name", "kernel", "runs_on"])]
    sizes: bool,
    /// List only the kernels whose name or symbol contains TEXT
    #[arg(long, value_name = "TEXT")]
    name: Option<String>,
    /// Look up the one kernel called NAME, and describe its arguments as OpenCL does
    #[arg(long, value_name = "NAME", conflicts_with = "name")]
    kernel: Option<String>,
    /// Show only the code for these GPUs, such as gfx90a or gfx90a:xnack-
    #[arg(long = "target", value_name = "ID", value_delimiter = ',', value_parser = parse_target)]
    targets: Vec<TargetId>,
    /// Say whether every bundle has code that this GPU runs, and exit with 1 if not
    #[arg(long, value_name = "ID", value_parser = parse_gpu, conflicts_with_all = ["kernels", "args", "sort", "top", "name", "kernel", "targets"])]
    runs_on: Option<TargetId>,
    /// Print everything, kernels included, as one JSON document
    #[arg(long)]
    json: bool,
}

impl Command {
    pub fn run(self) -> Result<ExitCode> {
        let mut out = BufWriter::new(io::stdout().lock());
        let mut document = json::Document::default();
        let mut all_good = true;
        for file in &self.files {
            match self.inspect(file, &mut out, &mut document) {
                Ok(good) => all_good &= good,
                Err(error) if is_broken_pipe(&error) => return Err(error),
                Err(error) => {
                    out.flush()?;
                    anstream::eprintln!("fatctl: error: {error:#}");
                    all_good = false;
                }
            }
        }
        document.close(&mut out)?;
        out.flush()?;
        Ok(if all_good { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    fn inspect(
        &self,
        file: &Path,
        out: &mut dyn Write,
        document: &mut json::Document,
    ) -> Result<bool> {
        let names = NameFilter::new(self.name.as_deref(), self.kernel.as_deref());
        let question = self.runs_on.as_ref().map(runs_on::Question::new).transpose()?;
        let order = (self.sort.is_some() || self.top.is_some()).then(|| Order {
            key: self.sort.unwrap_or(SortKey::Size),
            top: self.top.unwrap_or(usize::MAX),
        });
        let lists_kernels = self.kernels || self.args || order.is_some() || !names.takes_all();
        let mut input = Input::open(file)?;
        let mut report: Box<dyn Report> = match question {
            _ if self.sizes => {
                Box::new(sizes::Sizes::new(&input, self.top, self.json.then_some(document)))
            }
            _ if self.json => Box::new(json::Listing { document, names, question, order }),
            Some(question) => Box::new(question),
            None if self.args || names.is_exact() => Box::new(details::Listing { names }),
            None if lists_kernels => Box::new(kernels::Listing::new(names, order)),
            None => Box::new(summary::Summary::default()),
        };

        if !(lists_kernels || self.json || self.sizes) {
            input.contents.expect_skips();
        }
        // A progress bar would garble a list that goes to the same terminal.
        let prints_early = !self.sizes && (self.json || lists_kernels && order.is_none());
        let activity = (!prints_early || !io::stdout().is_terminal()).then_some("Reading");
        input.walk(&self.targets, activity, &mut |found| report.bundle(out, found))?;
        report.verdict(out, &input)
    }
}
