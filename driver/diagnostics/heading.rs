//! Tells the lines of a tool's diagnostics apart.

use bstr::ByteSlice;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Level {
    Note,
    Remark,
    Warning,
    Error,
}

const LABELS: &[(&str, Level)] = &[
    ("note", Level::Note),
    ("remark", Level::Remark),
    ("warning", Level::Warning),
    ("error", Level::Error),
    ("fatal error", Level::Error),
];

/// The first line of a diagnostic or a note: `PLACE: LEVEL: MESSAGE`.
pub struct Heading {
    /// `FILE:LINE:COLUMN`, a tool's name, or nothing.
    pub place: String,
    pub level: Level,
    pub message: String,
}

impl Level {
    pub fn name(self) -> &'static str {
        LABELS.iter().find(|(_, level)| *level == self).map_or("", |(name, _)| name)
    }
}

impl Heading {
    /// `line` may be in colour.
    pub fn parse(line: &[u8]) -> Option<Self> {
        let line = anstream::adapter::strip_bytes(line).into_vec();
        let line = line.trim_ascii_end().to_str_lossy();
        let labelled = |(place, rest): (&str, &str)| {
            let (label, message) = rest.split_once(": ")?;
            let (_, level) = LABELS.iter().find(|(name, _)| *name == label)?;
            Some(Self { place: place.into(), level: *level, message: message.into() })
        };
        // An excerpt of the source is indented.
        if line.starts_with(' ') {
            return None;
        }
        labelled(("", &line)).or_else(|| labelled(line.split_once(": ")?))
    }
}

pub fn headings(text: &[u8]) -> impl Iterator<Item = Heading> {
    text.lines().filter_map(Heading::parse)
}

/// Whether a line without colour says where the next diagnostic's file was included.
pub fn is_include_stack(line: &[u8]) -> bool {
    line.starts_with(b"In file included from ")
}

/// Whether a line without colour is one such as `2 warnings and 1 error generated.`
pub fn is_tally(line: &[u8]) -> bool {
    let Some((counts, _)) = line.split_once_str(" generated") else { return false };
    counts.first().is_some_and(u8::is_ascii_digit)
        && counts.split_str(" ").all(|word| {
            word.iter().all(u8::is_ascii_digit)
                || matches!(word, b"and" | b"warning" | b"warnings" | b"error" | b"errors")
        })
}
