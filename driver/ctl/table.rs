//! A table with a title, for a terminal or a page.

use std::io::{self, Write};

use super::terminal::{aligned, printable};

/// Numbers come first, since a name may have any length.
pub struct Table {
    pub title: String,
    pub headings: Vec<&'static str>,
    /// How many of the columns hold numbers.
    pub numbers: usize,
    pub rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new<const N: usize>(
        title: impl Into<String>,
        (headings, numbers): ([&'static str; N], usize),
        rows: impl IntoIterator<Item = [String; N]>,
    ) -> Self {
        let rows = rows.into_iter().map(|row| row.map(printable).into()).collect();
        Self { title: title.into(), headings: headings.into(), numbers, rows }
    }

    /// Prints nothing if it has no rows.
    pub fn print(&self, out: &mut dyn Write) -> io::Result<()> {
        if self.rows.is_empty() {
            return Ok(());
        }
        writeln!(out, "\n{}", self.title)?;
        let heading = self.headings.iter().map(|heading| heading.to_uppercase()).collect();
        let rows = [&[heading], &self.rows[..]].concat();
        aligned(&rows, 0..self.numbers).iter().try_for_each(|line| writeln!(out, "  {line}"))
    }
}

/// Such as `12%`.
pub fn share(part: u64, whole: u64) -> String {
    format!("{:.0}%", 100.0 * part as f64 / whole.max(1) as f64)
}
