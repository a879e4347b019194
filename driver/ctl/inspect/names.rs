//! Picks the kernels that `--name` or `--kernel` asks for.

use anyhow::{Result, bail};

use crate::ctl::fatbin::code::Code;
use crate::ctl::fatbin::device::Device;
use crate::ctl::fatbin::input::{Found, Input};
use crate::ctl::terminal::{count, printable};
use crate::demangle::is_name_of;
use crate::formats::Kernel;

/// No name further than this from the one asked for is offered in its place.
const FURTHEST_TYPO: usize = 3;

pub struct NameFilter<'a> {
    part: Option<&'a str>,
    exact: Option<&'a str>,
    matched: bool,
    is_function: bool,
    /// The kernel whose name is most like `exact`, after its distance.
    nearest: Option<(usize, String)>,
}

/// The kernels of one entry that pass, and the line that heads them.
pub struct Picked<'d> {
    pub code: Code<'d>,
    pub title: String,
    pub kernels: Vec<Kernel>,
}

impl<'a> NameFilter<'a> {
    pub fn new(part: Option<&'a str>, exact: Option<&'a str>) -> Self {
        Self { part, exact, matched: false, is_function: false, nearest: None }
    }

    pub fn takes_all(&self) -> bool {
        self.part.is_none() && self.exact.is_none()
    }

    pub fn is_exact(&self) -> bool {
        self.exact.is_some()
    }

    /// The number of kernels in `code`, and those that pass. `None` if it has no list of them.
    pub fn pick(&mut self, code: &mut Code) -> Result<Option<(usize, Vec<Kernel>)>> {
        let Some(mut kernels) = code.take_kernels()? else { return Ok(None) };
        let total = kernels.len();
        if let Some(text) = self.part {
            kernels.retain(|kernel| kernel.symbol.contains(text) || kernel.name().contains(text));
        }
        if let Some(name) = self.exact {
            self.note_nearest(name, &kernels);
            kernels.retain(|kernel| is_name_of(&kernel.symbol, name));
            self.is_function |= kernels.is_empty() && !self.matched && code.has_function(name)?;
        }
        self.matched |= !kernels.is_empty();
        Ok(Some((total, kernels)))
    }

    /// `None` if the entry has none of those that were asked for.
    pub fn pick_with_title<'d>(
        &mut self,
        found: &Found,
        device: &'d Device<'d>,
    ) -> Result<Option<Picked<'d>>> {
        let mut code = Code::of(device, found.bundle.format)?;
        let picked = self.pick(&mut code)?;
        let total = picked.as_ref().map_or("no list of kernels".into(), |it| count(it.0, "kernel"));
        let (file, place, gpu) = (printable(found.path), found.place(), printable(&device.name));
        let title = format!("{file}, {place}, {gpu}: {}, {total}", code.kind);
        let kernels = picked.unwrap_or_default().1;
        Ok((!kernels.is_empty() || self.takes_all()).then_some(Picked { code, title, kernels }))
    }

    fn note_nearest(&mut self, name: &str, kernels: &[Kernel]) {
        let symbols = kernels.iter().map(|kernel| &kernel.symbol);
        let close = symbols.filter(|symbol| symbol.len().abs_diff(name.len()) <= FURTHEST_TYPO);
        let rated = close.map(|symbol| (strsim::damerau_levenshtein(symbol, name), symbol.clone()));
        let plausible =
            rated.filter(|(distance, _)| *distance <= FURTHEST_TYPO.min(name.len() / 2));
        self.nearest = plausible.chain(self.nearest.take()).min();
    }

    /// Refuses a name that no kernel of `input` had.
    pub fn check(&self, input: &Input) -> Result<()> {
        if self.matched {
            return Ok(());
        }
        let (file, all) = (input.name(), "--kernels lists them all");
        if let Some(text) = self.part {
            bail!("{file}: no kernel's name contains {text:?}; {all}");
        }
        let Some(name) = self.exact else { return Ok(()) };
        if self.is_function {
            bail!(
                "{file}: {name:?} is an ordinary function, not a kernel; --kernels lists the kernels"
            );
        }
        let suggest =
            |(_, nearest): &(_, String)| format!("did you mean \"{}\"?", printable(nearest));
        let advice = self.nearest.as_ref().map_or(all.into(), suggest);
        bail!("{file}: no kernel is called {name:?}; {advice}")
    }
}
