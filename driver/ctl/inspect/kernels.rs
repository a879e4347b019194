//! The report of `--kernels` and `--name`.

use std::fmt::Display;
use std::io::Write;

use anyhow::{Result, bail};

use super::input::{Found, Input};
use super::words::{count, printable};
use super::{Report, summary};
use crate::fatbin::{Argument, Kernel};

/// Picks the kernels that `--name` asks for.
pub struct NameFilter<'a> {
    text: Option<&'a str>,
    matched: bool,
}

impl<'a> NameFilter<'a> {
    pub fn new(text: Option<&'a str>) -> Self {
        Self { text, matched: false }
    }

    /// The kernels that pass, each with its demangled name.
    pub fn apply<'k>(&mut self, kernels: &'k [Kernel]) -> Vec<(String, &'k Kernel)> {
        let text = self.text.unwrap_or_default();
        let named = kernels.iter().map(|kernel| (kernel.name(), kernel));
        let passed: Vec<_> = named
            .filter(|(name, kernel)| name.contains(text) || kernel.symbol.contains(text))
            .collect();
        self.matched |= !passed.is_empty();
        passed
    }

    /// Refuses a name that no kernel of `input` had.
    pub fn check(&self, input: &Input) -> Result<()> {
        if let Some(text) = self.text.filter(|_| !self.matched) {
            bail!("{}: no kernel's name contains {text:?}; --kernels lists them all", input.name());
        }
        Ok(())
    }
}

pub struct Listing<'a> {
    pub names: NameFilter<'a>,
}

impl Report for Listing<'_> {
    fn bundle(&mut self, out: &mut dyn Write, found: &Found) -> Result<()> {
        for device in &found.devices {
            let (kind, kernels) = device.ask(|payload| {
                Ok((summary::kind(&payload, found.bundle.format), payload.kernels()?))
            })?;
            let shown = self.names.apply(kernels.as_deref().unwrap_or_default());
            if shown.is_empty() && self.names.text.is_some() {
                continue;
            }
            let (file, place, gpu) =
                (printable(found.path), found.place(), printable(&device.name));
            let total = kernels
                .as_ref()
                .map_or("no list of kernels".into(), |all| count(all.len(), "kernel"));
            writeln!(out, "{file}, {place}, {gpu}: {kind}, {total}")?;
            for (name, kernel) in shown {
                writeln!(out, "  {}", printable(name))?;
                let arguments = kernel.args.iter().enumerate().map(argument);
                for line in [resources(kernel), launch(kernel)].into_iter().chain(arguments) {
                    if !line.is_empty() {
                        writeln!(out, "    {}", printable(line))?;
                    }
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
