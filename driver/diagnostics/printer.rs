//! Prints fatcc's own diagnostics on standard error.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use bstr::ByteSlice;

use super::heading::{Heading, Level};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Diagnostic {
    pub level: Level,
    pub message: String,
}

/// Such as `warning: `.
pub fn label(level: Level, color: bool) -> String {
    let hue = match level {
        Level::Note => AnsiColor::Cyan,
        Level::Remark => AnsiColor::Blue,
        Level::Warning => AnsiColor::Magenta,
        Level::Error => AnsiColor::Red,
    };
    let style = if color { hue.on_default().bold() } else { Style::new() };
    format!("{style}{}: {style:#}", level.name())
}

pub struct DiagnosticPrinter {
    /// The program's name, which starts each line.
    pub name: String,
    pub color: bool,
}

impl DiagnosticPrinter {
    pub fn write(&self, bytes: &[u8]) {
        let _ = io::stderr().write_all(bytes);
    }

    pub fn line(&self, level: Level, message: &str) -> String {
        format!("{}: {}{message}\n", self.name, label(level, self.color))
    }

    pub fn say(&self, level: Level, message: &str) {
        self.write(self.line(level, message).as_bytes());
    }

    pub fn error(&self, error: &anyhow::Error) {
        self.say(Level::Error, &format!("{error:#}"));
    }

    /// Repeats in fatcc's name what clang's driver has said.
    pub fn relay(&self, messages: &[u8]) {
        for line in messages.lines_with_terminator() {
            match Heading::parse(line).filter(|heading| !heading.place.is_empty()) {
                Some(heading) => self.say(heading.level, &heading.message),
                None => self.write(line),
            }
        }
    }
}
