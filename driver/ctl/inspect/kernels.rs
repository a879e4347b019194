//! The report of `--kernels`: one line for each.

use std::io::{self, Write};

use anyhow::Result;

use super::names::NameFilter;
use super::order::Order;
use super::report::Report;
use crate::ctl::fatbin::figures::{Figures, HEADINGS};
use crate::ctl::fatbin::input::{Found, Input};
use crate::ctl::terminal::{aligned, count, printable};
use crate::demangle::signature;

/// Without an order, each entry has a table of its own. With one, the file has a single table.
pub struct Listing<'a> {
    names: NameFilter<'a>,
    order: Option<Order>,
    rows: Vec<Row>,
    matches: usize,
}

struct Row {
    symbol: String,
    figures: Figures,
    /// The GPU and the bundle's number, in a table that has several.
    place: Option<(String, usize)>,
}

impl<'a> Listing<'a> {
    pub fn new(names: NameFilter<'a>, order: Option<Order>) -> Self {
        Self { names, order, rows: Vec::new(), matches: 0 }
    }

    fn keep_the_top(&mut self, order: Order) {
        order.apply(&mut self.rows, |row| (&row.symbol, &row.figures));
    }

    fn print_rows(&mut self, out: &mut dyn Write) -> io::Result<()> {
        /// So many rows share their columns' widths.
        const PAGE: usize = 10_000;
        let place = self.order.map(|_| ["GPU", "BUNDLE"]).into_iter().flatten();
        let heading = HEADINGS.into_iter().chain(["LIMIT"]).chain(place).chain(["KERNEL"]);
        let heading = Vec::from_iter(heading.map(String::from));
        for page in std::mem::take(&mut self.rows).chunks(PAGE) {
            let rows = Vec::from_iter([heading.clone()].into_iter().chain(page.iter().map(cells)));
            aligned(&rows, 0..HEADINGS.len()).iter().try_for_each(|it| writeln!(out, "  {it}"))?;
        }
        Ok(())
    }
}

fn cells(Row { symbol, figures, place }: &Row) -> Vec<String> {
    let place = place.iter().flat_map(|(gpu, bundle)| [printable(gpu), bundle.to_string()]);
    let cells = figures.cells().into_iter().chain([figures.limit()]).chain(place);
    cells.chain([printable(signature(symbol))]).collect()
}

impl Report for Listing<'_> {
    fn bundle(&mut self, out: &mut dyn Write, found: &Found) -> Result<()> {
        for device in &found.devices {
            let Some(picked) = self.names.pick_with_title(found, device)? else {
                continue;
            };
            self.matches += picked.kernels.len();
            for kernel in picked.kernels {
                let place = self.order.map(|_| (device.name.clone(), found.number));
                self.rows.push(Row {
                    figures: picked.code.figures(&kernel),
                    symbol: kernel.symbol,
                    place,
                });
            }
            match self.order {
                Some(order) if self.rows.len() / 2 > order.top => self.keep_the_top(order),
                Some(_) => {}
                None => {
                    writeln!(out, "{}", picked.title)?;
                    self.print_rows(out)?;
                }
            }
        }
        Ok(())
    }

    fn verdict(&mut self, out: &mut dyn Write, input: &Input) -> Result<bool> {
        self.names.check(input)?;
        if let Some(order) = self.order {
            self.keep_the_top(order);
            let all = count(self.matches, "kernel");
            writeln!(out, "{}: {} of {all}", input.name(), self.rows.len())?;
            self.print_rows(out)?;
        }
        Ok(true)
    }
}
