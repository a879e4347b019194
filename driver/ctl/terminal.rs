//! Names, numbers and tables as text for a terminal.

use std::ffi::OsStr;
use std::io;

/// Whether a terminal would act on `character`, or reorder the text around it.
pub fn is_control(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `name`, which came from a file, with its control characters spelled out.
pub fn printable(name: impl AsRef<OsStr>) -> String {
    let mut safe = String::new();
    for character in name.as_ref().to_string_lossy().chars() {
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
    columns_with_numbers(rows, N)
}

/// As [`columns`], but those from `first_number` on are aligned on the right.
pub fn columns_with_numbers<const N: usize>(
    rows: &[[String; N]],
    first_number: usize,
) -> Vec<String> {
    /// A longer cell shifts the rest of its own row, and widens no other.
    const WIDEST: usize = 64;
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter().map(|row| row[column].chars().count()).fold(0, usize::max).min(WIDEST)
    });
    let pad = |(column, cell): (usize, &String)| {
        let width = widths[column];
        if column < first_number { format!("{cell:<width$}") } else { format!("{cell:>width$}") }
    };
    let cells = rows.iter().map(|row| Vec::from_iter(row.iter().enumerate().map(pad)));
    cells.map(|cells| cells.join("  ").trim_end().to_owned()).collect()
}

/// Whether a reader of the output, such as `head`, left early. That is no fault.
pub fn is_broken_pipe(error: &anyhow::Error) -> bool {
    let mut causes = error.chain().filter_map(|cause| cause.downcast_ref::<io::Error>());
    causes.any(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
}
