//! Names, numbers and tables as text for a terminal.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::ops::Range;

use serde::Serialize;

/// Whether a terminal would act on `character`, or reorder the text around it.
pub fn is_control(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `name`, which came from a file, with its control characters spelled out.
pub fn printable(name: impl AsRef<OsStr>) -> String {
    let name = name.as_ref().to_string_lossy();
    if !name.contains(is_control) {
        return name.into_owned();
    }
    let mut safe = String::new();
    for character in name.chars() {
        if is_control(character) {
            safe.extend(character.escape_default());
        } else {
            safe.push(character);
        }
    }
    safe
}

/// Such as "1 bundle" or "2 bundles".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The first few of `names`, for a message.
pub fn list(names: impl IntoIterator<Item = impl AsRef<OsStr>>) -> String {
    const MOST: usize = 32;
    let mut names: Vec<_> = names.into_iter().map(printable).collect();
    if names.len() > MOST {
        let rest = format!("and {} more", names.len() - MOST);
        names.splice(MOST.., [rest]);
    }
    if names.is_empty() { "no GPU".to_owned() } else { names.join(", ") }
}

/// A line for each row, with the cells of a column one below the other.
pub fn columns<const N: usize>(rows: &[[String; N]]) -> Vec<String> {
    aligned(rows, 0..0)
}

/// As [`columns`], but the columns of `numbers` are aligned on the right.
pub fn aligned(rows: &[impl AsRef<[String]>], numbers: Range<usize>) -> Vec<String> {
    /// A longer cell shifts the rest of its own row, and widens no other.
    const WIDEST: usize = 64;
    let width = |column: usize| {
        let widths = rows
            .iter()
            .map(|row| &row.as_ref()[column])
            .map(|cell: &String| cell.chars().take(WIDEST).count());
        widths.fold(0, usize::max)
    };
    let widths = Vec::from_iter((0..rows.first().map_or(0, |row| row.as_ref().len())).map(width));
    let pad = |(column, cell): (usize, &String)| {
        let width = widths[column];
        if numbers.contains(&column) {
            format!("{cell:>width$}")
        } else {
            format!("{cell:<width$}")
        }
    };
    let cells = rows.iter().map(|row| Vec::from_iter(row.as_ref().iter().enumerate().map(pad)));
    cells.map(|cells| cells.join("  ").trim_end().to_owned()).collect()
}

/// A name that fits a summary's line. Templates make some of several thousand characters.
pub fn shortened(name: &str) -> String {
    const LONGEST: usize = 160;
    name.char_indices().nth(LONGEST).map_or(name.into(), |(end, _)| format!("{}...", &name[..end]))
}

/// Escapes all control characters, where JSON itself asks only for the lowest.
pub fn write_json(out: &mut dyn Write, value: &impl Serialize) -> io::Result<()> {
    let (text, mut done) = (serde_json::to_string(value)?, 0);
    for (at, control) in text.char_indices().filter(|&(_, character)| is_control(character)) {
        write!(out, "{}\\u{:04x}", &text[done..at], u32::from(control))?;
        done = at + control.len_utf8();
    }
    out.write_all(&text.as_bytes()[done..])
}

/// Whether a reader of the output, such as `head`, left early. That is no fault.
pub fn is_broken_pipe(error: &anyhow::Error) -> bool {
    let mut causes = error.chain().filter_map(|cause| cause.downcast_ref::<io::Error>());
    causes.any(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
}
