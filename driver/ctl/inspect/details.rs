//! The report of `--args` and `--kernel`: all that a file says of each kernel.

use std::fmt::Display;
use std::io::Write;

use anyhow::Result;

use super::arg_table;
use super::names::NameFilter;
use super::report::Report;
use crate::ctl::fatbin::figures::Figures;
use crate::ctl::fatbin::input::{Found, Input};
use crate::ctl::terminal::printable;
use crate::formats::{Argument, Kernel};

pub struct Listing<'a> {
    pub names: NameFilter<'a>,
}

impl Report for Listing<'_> {
    fn bundle(&mut self, out: &mut dyn Write, found: &Found) -> Result<()> {
        for device in &found.devices {
            let Some(picked) = self.names.pick_with_title(found, device)? else {
                continue;
            };
            writeln!(out, "{}", picked.title)?;
            for kernel in picked.kernels {
                writeln!(out, "  {}", printable(kernel.name()))?;
                let table = self.names.is_exact().then(|| arg_table::rows(&kernel)).flatten();
                let arguments =
                    table.unwrap_or_else(|| kernel.args.iter().enumerate().map(argument).collect());
                let lines =
                    [resources(&kernel), launch(&kernel), code_line(&picked.code.figures(&kernel))]
                        .into_iter()
                        .chain(arguments);
                for line in
                    lines.chain(gaps(&kernel, &picked.code.kind)).filter(|line| !line.is_empty())
                {
                    writeln!(out, "    {}", printable(line))?;
                }
            }
        }
        Ok(())
    }

    fn verdict(&mut self, _out: &mut dyn Write, input: &Input) -> Result<bool> {
        self.names.check(input).map(|()| true)
    }
}

/// `value` between two phrases, if it is known.
fn fact(before: &str, value: Option<impl Display>, after: &str) -> Option<String> {
    value.map(|value| format!("{before}{value}{after}"))
}

fn join(facts: impl IntoIterator<Item = Option<String>>, separator: &str) -> String {
    Vec::from_iter(facts.into_iter().flatten()).join(separator)
}

fn resources(kernel: &Kernel) -> String {
    let stack = if kernel.dynamic_stack == Some(true) { " B and a dynamic stack" } else { " B" };
    let facts = [
        fact("SGPRs ", kernel.sgprs, ""),
        fact("VGPRs ", kernel.vgprs, ""),
        fact("AGPRs ", kernel.agprs, ""),
        fact("SGPR spills ", kernel.sgpr_spills, ""),
        fact("VGPR spills ", kernel.vgpr_spills, ""),
        fact("LDS ", kernel.lds_size, " B"),
        fact("scratch ", kernel.scratch_size, stack),
    ];
    join(facts, ", ")
}

fn code_line(figures: &Figures) -> String {
    let facts = [
        fact("code ", figures.code_size, " B"),
        fact("occupancy ", figures.occupancy, ""),
        fact("limited by ", figures.occupancy_limit.map(|limit| limit.in_words()), ""),
    ];
    join(facts, ", ")
}

fn launch(kernel: &Kernel) -> String {
    let shape = |sizes: Option<[u32; 3]>| sizes.map(|[x, y, z]| format!("{x}x{y}x{z}"));
    let facts = [
        fact("wavefront ", kernel.wavefront_size, ""),
        fact("workgroup up to ", kernel.max_workgroup_size, ""),
        fact("required workgroup ", shape(kernel.reqd_workgroup_size), ""),
        fact("workgroup hint ", shape(kernel.workgroup_size_hint), ""),
        fact("vector type hint ", kernel.vec_type_hint.as_ref(), ""),
        fact("arguments ", kernel.args_size, " B"),
    ];
    join(facts, ", ")
}

/// What the file does not tell of `kernel`, and why.
fn gaps(kernel: &Kernel, format: &str) -> impl Iterator<Item = String> {
    let lost: Vec<_> = kernel.lost.iter().map(|fact| fact.in_words()).collect();
    let lost = (!lost.is_empty()).then(|| format!("lost in this {format}: {}", lost.join(", ")));
    let advice = "names were not kept; compile with -cl-kernel-arg-info";
    lost.into_iter().chain(kernel.lacks_only_the_flag().then(|| advice.into()))
}

/// Such as `arg 0: global const float* restrict data (global_buffer, offset 0, size 8)`.
fn argument((number, arg): (usize, &Argument)) -> String {
    let word = |is_set: bool, word: &str| is_set.then(|| word.to_owned());
    let declaration = [
        arg.address_space.clone(),
        arg.access.clone(),
        word(arg.is_const, "const"),
        word(arg.is_volatile, "volatile"),
        word(arg.is_pipe, "pipe"),
        arg.type_name.clone().or_else(|| arg.value_type.clone()),
        word(arg.is_restrict, "restrict"),
        arg.name.clone(),
    ];
    let details = [
        Some(arg.kind.clone()),
        fact("offset ", arg.offset, ""),
        fact("size ", arg.size, ""),
        fact("aligned to ", arg.pointee_align, ""),
        fact("used ", arg.actual_access.as_ref(), ""),
    ];
    let details = format!("({})", join(details, ", "));
    format!("arg {number}: {}", join(declaration.into_iter().chain([Some(details)]), " "))
}
