//! The report of `--sizes`: what fills a file, and what would shrink it.

mod breakdown;
mod census;
mod text;

use std::io::Write;

use anyhow::Result;

use self::breakdown::Breakdown;
use self::census::Census;
use super::json::Document;
use super::report::Report;
use crate::ctl::fatbin::input::{Found, Input};

pub struct Sizes<'a> {
    census: Census,
    /// The most rows of each list but that of the GPUs.
    top: usize,
    json: Option<&'a mut Document>,
}

impl<'a> Sizes<'a> {
    pub fn new(input: &Input, top: Option<usize>, json: Option<&'a mut Document>) -> Self {
        Self { census: Census::new(input.size), top: top.unwrap_or(10), json }
    }
}

impl Report for Sizes<'_> {
    fn bundle(&mut self, _out: &mut dyn Write, found: &Found) -> Result<()> {
        self.census.add(found)
    }

    fn verdict(&mut self, out: &mut dyn Write, input: &Input) -> Result<bool> {
        let breakdown = Breakdown::new(&self.census, input, self.top);
        match &mut self.json {
            Some(document) => document.push(out, "files", &breakdown)?,
            None => text::print(&breakdown, out)?,
        }
        Ok(true)
    }
}
