//! A TOML table whose faults are reported by line.

use std::cell::Cell;
use std::fmt::Display;
use std::ops::Range;

use serde::de::DeserializeOwned;
use toml::Spanned;

use super::condition::Condition;

pub struct Table {
    pub path: &'static str,
    pub text: String,
}

impl Table {
    pub fn read(path: &'static str) -> Result<Self, String> {
        let text = std::fs::read_to_string(path).map_err(|error| format!("{path}: {error}"))?;
        Ok(Self { path, text })
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, String> {
        toml::from_str(&self.text)
            .map_err(|error| self.fault(error.span().unwrap_or(0..0), error.message()))
    }

    /// Writes each entry as Rust, and gives a fault its entry's line.
    pub fn rows<T>(
        &self,
        entries: &[Spanned<T>],
        write: impl Fn(&T) -> Result<String, String>,
    ) -> Result<Vec<String>, String> {
        let row = |entry: &Spanned<T>| {
            write(entry.get_ref()).map_err(|fault| self.fault(entry.span(), fault))
        };
        entries.iter().map(row).collect()
    }

    pub fn fault(&self, span: Range<usize>, message: impl Display) -> String {
        let line = self.text[..span.start].matches('\n').count() + 1;
        format!("{}:{line}: {message}", self.path)
    }
}

/// A static slice of `rows`.
pub fn declare(name: &str, row_type: &str, rows: impl IntoIterator<Item = String>) -> String {
    let rows: String = rows.into_iter().map(|row| row + ",\n").collect();
    format!("pub static {name}: &[{row_type}] = &[\n{rows}];\n")
}

/// Checks that `text` is a condition over `names` alone.
pub fn check_condition(text: &str, names: &[&str]) -> Result<(), String> {
    let stranger = Cell::new(None);
    Condition::parse(text)?.holds(&|name| {
        if !names.contains(&name) {
            stranger.set(Some(name.to_owned()));
        }
        None
    });
    match stranger.take() {
        Some(name) => Err(format!("`{name}` is not one of {}", names.join(", "))),
        None => Ok(()),
    }
}

/// `kernel-arg-info` as `KernelArgInfo`.
pub fn camel_case(name: &str) -> String {
    let capital = |word: &str| word[..1].to_uppercase() + &word[1..];
    name.split('-').filter(|word| !word.is_empty()).map(capital).collect()
}
